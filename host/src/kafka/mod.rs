//! The Kafka driver. It carries out what a worker decides, and says what kind of [`Failure`] came of it.
//!
//! From the top down:
//!
//! - `broker` has the two traits through which a worker and its admission see Kafka. [`KafkaBroker`] and [`Inspector`]
//!   implement them with librdkafka, and the simulation with a model.
//! - [`Kafka`] is what one user's clients share. `topics`, `reader` and `standalone_producer` give it the methods that
//!   the commands and the cluster use, and `table_reader` those for tables. `authorization` asks about ACLs.
//! - `backend` holds all that differs between a real cluster and the embedded broker of `weir dev`.
//! - `client` wraps one consumer, producer or admin client.
//! - `ffi` makes the calls into C.
//!
//! A comment that starts with "Quirk" names a heading of docs/librdkafka.md, which lists every workaround and its test.

mod authorization;
mod backend;
mod broker;
mod client;
mod connection;
mod election;
mod failure;
mod ffi;
mod groups;
mod inspector;
mod kafka_broker;
mod lag;
mod own_topics;
#[cfg(test)]
mod quirk_tests;
mod reader;
mod standalone_producer;
mod table_reader;
mod topic_creation;
mod topics;
mod worker_clients;
mod worker_producer;

pub use authorization::{NeededRights, TopicUse};
pub use backend::DEV_TRACES_TOPIC;
pub use broker::{Batch, Broker, Commit, GroupOffsets, Inspect, Now, Polled, Rebalance};
pub use client::{KafkaProducer, check_settings};
pub use connection::Kafka;
pub use election::{LeaderElection, Leadership};
pub use failure::{Failure, Result};
pub use ffi::{GroupMember, TopicDescription};
pub use groups::GroupAdmin;
pub use inspector::Inspector;
pub use kafka_broker::KafkaBroker;
pub use lag::{GroupLag, LagMeter};
pub use own_topics::wanted_settings;
pub use reader::PartitionReader;
pub use table_reader::{TableReader, TopicSurvey};
pub use topic_creation::TopicSpec;
pub use topics::{DEFAULT_TOMBSTONE_MILLIS, describe_missing};
pub use worker_clients::ClientOptions;

/// How long a broker may take over a simple request. Slower operations get a multiple of it.
const REQUEST_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);
