//! What a store holds in any format, and why it may not open.

/// Certificates and a key, as DER.
#[derive(Default)]
pub struct Contents {
    /// The certificates that belong to no key.
    pub trusted: Vec<Vec<u8>>,
    /// The first key, as PKCS#8.
    pub key: Option<Vec<u8>>,
    /// The key's certificate, and then its issuers.
    pub chain: Vec<Vec<u8>>,
}

/// What a store is opened with.
#[derive(Clone, Copy)]
pub struct Passwords<'a> {
    pub store: Option<&'a str>,
    /// With none, the key stays shut, as it does in a trust store.
    pub key: Option<&'a str>,
}

/// The variant says which setting is at fault.
#[derive(Debug, PartialEq)]
pub enum Unopened {
    StorePassword,
    KeyPassword,
    Malformed,
}
