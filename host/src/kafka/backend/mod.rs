//! All that differs between a real Kafka cluster and the embedded broker of `weir dev`.
//!
//! Other processes connect to that broker too, so a flag cannot say which is there. [`detect`] asks once, and from then
//! on the driver calls a [`Backend`] without knowing which.

mod embedded;
mod interface;
mod real;

pub use embedded::DEV_TRACES_TOPIC;
pub use interface::Backend;

use super::client::Admin;
use super::failure::Result;
use crate::config::KafkaSettings;

/// Fails while no broker answers.
pub fn detect(admin: &Admin, settings: &KafkaSettings) -> Result<Box<dyn Backend>> {
    match embedded::EmbeddedBroker::recognise(&admin.cluster_id()?, settings) {
        Some(embedded) => Ok(Box::new(embedded)),
        None => Ok(Box::new(real::RealCluster)),
    }
}
