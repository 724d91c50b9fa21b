//! A producer with a bounded buffer, and transactions whose every step ends in time.
//!
//! `kafka_producer` sends and flushes, `deliveries` keeps track of the broker's reports, and `transaction` commits.

mod batch_limits;
mod deliveries;
mod kafka_producer;
mod transaction;
mod transaction_state;

pub use kafka_producer::KafkaProducer;
