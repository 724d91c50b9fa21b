//! librdkafka's three kinds of client, each wrapped so that it fails in time and closes in time.
//!
//! `config` makes their settings, and `factory` makes them, with tokens from `token_supply`. `error_log`, `liveness` and
//! `close` serve all three.

mod admin;
mod batching;
mod close;
pub mod config;
mod consumer;
mod delete_records;
mod error_log;
mod factory;
mod group_requests;
mod liveness;
pub mod offsets;
mod producer;
mod rebalance;
mod shared_admin;
mod token_supply;

pub use admin::{Admin, Bound};
pub use close::close_in_background;
pub use config::check_settings;
pub use consumer::KafkaConsumer;
pub use delete_records::RecordDeletion;
pub use factory::ClientFactory;
pub use producer::KafkaProducer;
pub use shared_admin::{AdminLease, SharedAdmin};

#[cfg(test)]
pub use rebalance::GroupConsumer;
