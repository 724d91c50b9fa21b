//! Runs real workers, admissions and parts on a model of Kafka, through failures and changes that come from a seed.
//!
//! Each input must have its outputs once, or a dead letter, or a stop that names it.
//! `WEIR_SEEDS=5000..6000 cargo test --lib simulation` runs other seeds than the usual ones.
//!
//! - `tests` has the scenarios and their checks. Those of windows and joins are in `time_tests`, beside a `time_model`.
//! - `world` is one seed's run. It feeds two hosts, and makes each `event` happen.
//! - `host` does for one worker, a step at a time, what a runner and its connector do on threads.
//! - `client` and `inspector` are that worker's Kafka clients, and `collector` takes its spans.
//! - `kafka_model` is the cluster that they talk to, with a `log` for each partition.

mod client;
mod collector;
mod event;
mod host;
mod inspector;
mod kafka_model;
mod log;
mod tests;
mod time_model;
mod time_tests;
mod world;
