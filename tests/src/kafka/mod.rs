//! Kafka as any other client meets it, with none of weir's code.
//!
//! `client` has [`Kafka`] and its methods for topics. `producer`, `consumer`, `groups` and `acls` each add further
//! methods to it. `record` has what is sent and read.

mod acls;
mod client;
mod consumer;
mod groups;
mod producer;
mod record;

pub use client::Kafka;
pub use producer::{AssertDelivery, Sender};
pub use record::Record;
