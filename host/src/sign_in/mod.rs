//! What a client signs in with, be it to Kafka or to a schema registry: tokens, certificates and keys.
//!
//! - `tokens` fetches bearer tokens, and decides when to renew them.
//! - `stores` reads trust stores and key stores.
//! - `https` makes HTTP clients that use those stores, and `check` tries a config's settings for all of that.
//!
//! No error of this module quotes a token, a password or a key.

mod check;
mod https;
mod stores;
mod tokens;

pub use check::{check_kafka, check_registry};
pub use https::{client_builder, without_secrets};
pub use stores::Pems;
pub use tokens::Tokens;
