//! Trust stores and key stores, which become the PEM that both librdkafka and rustls take.
//!
//! `read` tells the formats apart, and `jks` and `openssl_formats` each give a store's `contents`.

mod contents;
mod jks;
mod openssl_formats;
mod read;

pub use read::Pems;
