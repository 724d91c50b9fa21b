//! PKCS#12 and PEM, which the OpenSSL in librdkafka can open.

use std::sync::OnceLock;

use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::provider::Provider;

use super::contents::{Contents, Passwords, Unopened};

/// `ERR_LIB_PKCS12` and `PKCS12_R_MAC_VERIFY_FAILURE`.
const WRONG_PASSWORD: (i32, i32) = (35, 113);

/// Anything that OpenSSL refuses, but for a password.
impl From<ErrorStack> for Unopened {
    fn from(errors: ErrorStack) -> Self {
        let mut codes = errors.errors().iter().map(|error| (error.library_code(), error.reason_code()));
        if codes.any(|code| code == WRONG_PASSWORD) { Self::StorePassword } else { Self::Malformed }
    }
}

/// A key has the store's password, as `keytool` and `openssl` write it.
pub fn open_pkcs12(file: &[u8], passwords: Passwords) -> Result<Contents, Unopened> {
    // Java 8 and OpenSSL 1 encrypt certificates with RC2, which only this provider has. The default one stays in use.
    static LEGACY_CIPHERS: OnceLock<Option<Provider>> = OnceLock::new();
    LEGACY_CIPHERS.get_or_init(|| Provider::try_load(None, "legacy", true).ok());

    let password = passwords.store.unwrap_or_default();
    // The binding would panic.
    if password.contains('\0') {
        return Err(Unopened::StorePassword);
    }
    let store = Pkcs12::from_der(file)?.parse2(password)?;
    let others = store.ca.iter().flatten().map(|certificate| certificate.to_der()).collect::<Result<Vec<_>, _>>()?;
    let (Some(key), Some(own)) = (store.pkey, store.cert) else {
        return Ok(Contents { trusted: others, ..Contents::default() });
    };
    let chain = [vec![own.to_der()?], others].concat();
    Ok(Contents { trusted: Vec::new(), key: Some(key.private_key_to_pkcs8()?), chain })
}

/// The text may have any white space in place of its line ends, as Java's client allows.
pub fn open_pem(text: &[u8], passwords: Passwords) -> Result<Contents, Unopened> {
    let blocks = pem::parse_many(text).map_err(|_| Unopened::Malformed)?;
    if blocks.is_empty() {
        return Err(Unopened::Malformed);
    }
    let certificates = blocks.iter().filter(|block| block.tag() == "CERTIFICATE");
    let certificates = certificates.map(|block| block.contents().to_vec()).collect();

    let key = blocks.iter().find(|block| block.tag().ends_with("PRIVATE KEY"));
    let (Some(key), Some(password)) = (key, passwords.key) else {
        return Ok(Contents { trusted: certificates, ..Contents::default() });
    };
    let key = PKey::private_key_from_pem_callback(pem::encode(key).as_bytes(), |buffer| {
        let length = password.len().min(buffer.len());
        buffer[..length].copy_from_slice(&password.as_bytes()[..length]);
        Ok(length)
    })
    .map_err(|_| if is_encrypted(key) { Unopened::KeyPassword } else { Unopened::Malformed })?;
    Ok(Contents { trusted: Vec::new(), key: Some(key.private_key_to_pkcs8()?), chain: certificates })
}

fn is_encrypted(key: &pem::Pem) -> bool {
    key.tag().starts_with("ENCRYPTED") || key.headers().get("DEK-Info").is_some()
}
