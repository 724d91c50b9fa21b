//! A worker: the loop that polls, processes, sends and commits for some partitions of one application.
//!
//! The worker decides. A [`Broker`](crate::kafka::Broker) does the I/O and tells the time, so that the same worker runs
//! on Kafka and on the simulation's model of it.
//!
//! **Start in `run_loop/mod.rs`.** That folder has everything that a worker does, one step to a file. The files here
//! have what the steps work on:
//!
//! - `state` defines the [`Worker`], which owns all of the following, and `context` what it is given from outside.
//! - `stage` is the parts between two topics, and `task` one partition of a stage.
//! - `task_store` is the state of a task. `restore` reads it from its changelog, and `bootstrap` begins a new one.
//! - `pending_commit` is the work since the last commit, and `transaction_budget` limits its size. Its `local_queues`
//!   have the records that may skip their repartition topics.
//! - `refused_record_search` finds the input whose output the broker refuses, and `refused_due_search` such a
//!   window or timer.
//! - `failure_backoff` slows the worker down when nearly every record fails, and `throttle` when its team has had
//!   its share of the CPU.
//! - `watchdog` notices a partition that has records and is not read.
//! - `drain` is the progress of a drain, and `table_wait` the work that waits for a table.
//! - `housekeeping`, `timekeeping`, `trimmer` and `failure_log` keep track of the periodic work.

mod bootstrap;
mod context;
mod drain;
mod failure_backoff;
mod failure_log;
mod housekeeping;
mod local_queues;
mod pending_commit;
mod refused_due_search;
mod refused_record_search;
mod restore;
mod run_loop;
mod stage;
mod state;
mod table_wait;
mod task;
mod task_store;
mod throttle;
mod timekeeping;
mod transaction_budget;
mod trimmer;
mod watchdog;

pub use context::WorkerContext;
pub use state::{RetainedState, Worker};
