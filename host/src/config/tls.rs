//! Where a client's trusted certificates and its own key are, under the `ssl.*` names of Java's Kafka client.
//!
//! The files are only named here. `sign_in` reads them when a client is made, so that renewed ones are picked up, and
//! so that a command that connects to nothing does not need them.

use super::options::{Options, Setting};
use crate::document::Result;

/// The names that [`TlsSettings::read`] takes, without `ssl.`.
pub(super) const NAMES: &[&str] = &[
    "ca.location",
    "ca.pem",
    "certificate.location",
    "enabled.protocols",
    "endpoint.identification.algorithm",
    "key.location",
    "key.password",
    "keystore.certificate.chain",
    "keystore.key",
    "keystore.location",
    "keystore.password",
    "keystore.type",
    "protocol",
    "truststore.certificates",
    "truststore.location",
    "truststore.password",
    "truststore.type",
];

const STORE_TYPES: [&str; 3] = ["JKS", "PKCS12", "PEM"];

/// What one client trusts, and what it shows of itself.
#[derive(Clone, Default)]
pub struct TlsSettings {
    /// With none, the system's authorities are trusted.
    pub trust_store: Option<Store>,
    pub key_store: Option<Store>,
    /// The key's certificates, if they are not in the key store.
    pub certificates: Option<Store>,
    /// The key's own password. With none, it is that of the store.
    pub key_password: Option<Setting>,
    pub ignores_host_name: bool,
}

/// Certificates, a key or both.
#[derive(Clone)]
pub enum Store {
    /// JKS, PKCS#12 or PEM. Its content says which, since `keytool` writes PKCS#12 even to a name that ends in `.jks`.
    File {
        location: Setting,
        password: Option<Setting>,
    },
    Pem(Setting),
}

impl TlsSettings {
    /// For an HTTP client. `ssl` has the settings without that prefix.
    pub(super) fn read(ssl: &Options) -> Result<Self> {
        for store_type in ["truststore.type", "keystore.type"].into_iter().filter_map(|name| ssl.get(name)) {
            check_store_type(&store_type.value).map_err(|problem| store_type.invalid(problem))?;
        }
        if let Some(versions) = ssl.get("enabled.protocols") {
            check_versions(&versions.value).map_err(|problem| versions.invalid(problem))?;
        }

        let text = |names: &[&str]| ssl.first(names).cloned().map(Store::Pem);
        let file = |name| Some(Store::File { location: ssl.get(name)?.clone(), password: None });
        let identification = "endpoint.identification.algorithm";
        let settings = Self {
            trust_store: store_file(ssl, "truststore")
                .or(file("ca.location"))
                .or(text(&["truststore.certificates", "ca.pem"])),
            key_store: store_file(ssl, "keystore").or(file("key.location")).or(text(&["keystore.key"])),
            certificates: file("certificate.location").or(text(&["keystore.certificate.chain"])),
            key_password: ssl.get("key.password").cloned(),
            ignores_host_name: ssl.is_blank(identification)
                || ssl.get(identification).is_some_and(|algorithm| algorithm.value == "none"),
        };
        if let (Some(certificates), None) = (&settings.certificates, &settings.key_store) {
            return Err(certificates.setting().invalid("a client's certificate needs its key too"));
        }
        Ok(settings)
    }

    /// For a Kafka client. It leaves out all that is said to be PEM, since librdkafka reads that itself.
    pub(super) fn read_java_stores(ssl: &Options) -> Self {
        let unless_pem = |store| store_file(ssl, store).filter(|_| !is_pem(ssl, store));
        Self {
            trust_store: unless_pem("truststore"),
            key_store: unless_pem("keystore"),
            key_password: ssl.get("key.password").cloned(),
            ..Self::default()
        }
    }
}

impl Store {
    /// The setting that names the file or has the text.
    pub fn setting(&self) -> &Setting {
        match self {
            Self::File { location, .. } => location,
            Self::Pem(text) => text,
        }
    }

    pub fn password(&self) -> Option<&Setting> {
        match self {
            Self::File { password, .. } => password.as_ref(),
            Self::Pem(_) => None,
        }
    }
}

/// `store` is `truststore` or `keystore`.
fn store_file(ssl: &Options, store: &str) -> Option<Store> {
    let location = ssl.get(&format!("{store}.location"))?.clone();
    Some(Store::File { location, password: ssl.get(&format!("{store}.password")).cloned() })
}

pub(super) fn is_pem(ssl: &Options, store: &str) -> bool {
    ssl.get(&format!("{store}.type")).is_some_and(|given| given.value.eq_ignore_ascii_case("PEM"))
}

pub(super) fn check_store_type(given: &str) -> std::result::Result<(), &'static str> {
    let is_known = given.is_empty() || STORE_TYPES.iter().any(|known| given.eq_ignore_ascii_case(known));
    if is_known { Ok(()) } else { Err("use JKS, PKCS12 or PEM; `keytool -importkeystore` converts") }
}

pub(super) fn check_versions(versions: &str) -> std::result::Result<(), &'static str> {
    let has_both = versions.contains("TLSv1.2") && versions.contains("TLSv1.3");
    if has_both { Ok(()) } else { Err("TLS 1.2 and 1.3 are always on; restrict them on the broker or server") }
}
