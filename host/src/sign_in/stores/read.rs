//! Reads the stores that a client's settings name, with errors that point to the setting at fault.

use std::path::Path;

use super::contents::{Contents, Passwords, Unopened};
use super::{jks, openssl_formats};
use crate::config::{Setting, Store, TlsSettings};
use crate::document::{Invalid, Result, read_bytes};

/// Java's own trust store has a fiftieth of this.
const MAX_STORE_BYTES: usize = 8 << 20;
/// What every PKCS#12 file starts with.
const DER_SEQUENCE: u8 = 0x30;

/// What a client's stores hold now.
pub struct Pems {
    /// The certificates to trust.
    pub authorities: Option<String>,
    pub identity: Option<Identity>,
}

/// What a client shows of itself.
pub struct Identity {
    /// Its own comes first.
    pub certificates: String,
    /// It is not encrypted.
    pub key: String,
}

impl Pems {
    pub fn read(tls: &TlsSettings) -> Result<Self> {
        Ok(Self {
            authorities: tls.trust_store.as_ref().map(read_certificates).transpose()?,
            identity: tls.key_store.as_ref().map(|store| read_identity(store, tls)).transpose()?,
        })
    }
}

fn read_certificates(store: &Store) -> Result<String> {
    let passwords = Passwords { store: value_of(store.password()), key: None };
    let Contents { trusted, chain, .. } = open(store, passwords, None)?;
    // A key store may serve as a trust store too. Its chain counts only if it has nothing else.
    let certificates = if trusted.is_empty() { chain } else { trusted };
    if certificates.is_empty() {
        return Err(fault_in(store, "has no certificate"));
    }
    Ok(to_pem("CERTIFICATE", certificates))
}

fn read_identity(store: &Store, tls: &TlsSettings) -> Result<Identity> {
    let key_password = tls.key_password.as_ref().or(store.password());
    let passwords = Passwords { store: value_of(store.password()), key: value_of(key_password).or(Some("")) };
    let contents = open(store, passwords, key_password)?;

    let key = contents.key.ok_or_else(|| fault_in(store, "has no private key"))?;
    let certificates = match &tls.certificates {
        Some(apart) => read_certificates(apart)?,
        None if contents.chain.is_empty() => return Err(fault_in(store, "has no certificate for its key")),
        None => to_pem("CERTIFICATE", contents.chain),
    };
    Ok(Identity { certificates, key: to_pem("PRIVATE KEY", vec![key]) })
}

/// `key_password` is the setting that `passwords.key` comes from.
fn open(store: &Store, passwords: Passwords, key_password: Option<&Setting>) -> Result<Contents> {
    let opened = match store {
        Store::Pem(text) => openssl_formats::open_pem(text.value.as_bytes(), passwords),
        Store::File { location, .. } => {
            let file = read_bytes(Path::new(&location.value), MAX_STORE_BYTES, "the limit for a store")
                .map_err(|error| location.invalid(format_args!("cannot read {}: {error}", location.value)))?;
            open_any_format(&file, passwords)
        }
    };

    let wrong = |password: Option<&Setting>, what: &str| match password {
        Some(password) => password.invalid(format_args!("it is not the password of {what}{}", name_of(store))),
        None => store.setting().invalid(format_args!("{what}{} needs a password", name_of(store))),
    };
    opened.map_err(|unopened| match (unopened, store) {
        (Unopened::StorePassword, _) => wrong(store.password(), ""),
        (Unopened::KeyPassword, _) => wrong(key_password, "the key in "),
        (Unopened::Malformed, Store::Pem(_)) => fault_in(store, "is not in the PEM format"),
        (Unopened::Malformed, Store::File { .. }) => fault_in(store, "is damaged, or is not JKS, PKCS#12 or PEM"),
    })
}

fn open_any_format(file: &[u8], passwords: Passwords) -> std::result::Result<Contents, Unopened> {
    if file.starts_with(&jks::MAGIC) {
        jks::open(file, passwords)
    } else if file.starts_with(&[DER_SEQUENCE]) {
        openssl_formats::open_pkcs12(file, passwords)
    } else {
        openssl_formats::open_pem(file, passwords)
    }
}

fn value_of(setting: Option<&Setting>) -> Option<&str> {
    setting.map(|setting| setting.value.as_str())
}

fn name_of(store: &Store) -> &str {
    match store {
        Store::File { location, .. } => &location.value,
        Store::Pem(_) => "the text",
    }
}

fn fault_in(store: &Store, problem: &str) -> Invalid {
    store.setting().invalid(format_args!("{} {problem}", name_of(store)))
}

fn to_pem(tag: &str, blocks: Vec<Vec<u8>>) -> String {
    let blocks: Vec<_> = blocks.into_iter().map(|der| pem::Pem::new(tag, der)).collect();
    pem::encode_many_config(&blocks, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}
