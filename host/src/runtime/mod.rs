//! Starts, swaps and stops applications, each on threads of its own.
//!
//! From the outside in:
//!
//! - `watcher` follows the files of a host that is not in a cluster, and gives each change to the supervisor.
//! - `refresher` does the same with the applications that a new config touches.
//! - `supervisor` has all `applications` of the process, and makes every change to them. It admits each by its
//!   `footprint`, and can ask Kafka about its `rights`. `on_call` has its part in pauses and purges.
//! - `runner` has the threads of one application, for as long as its graph stays the same.
//! - `connector` is what each of those threads does: it asks for `admission` to the consumer group, connects to Kafka,
//!   runs a worker, and after a failure waits as `reconnect_backoff` says.
//! - `worker` is the loop that polls, processes, sends and commits.
//! - `active_revision` runs the parts for a worker. It swaps revisions, and rolls back one that fails its `probation`.
//! - `tables` follows the topics of `table` parts, for all of an application's workers.
//!
//! What they pass to each other:
//!
//! - `worker_handle` is how a runner and a worker talk. Orders and a `prepared_revision` go in. The worker's `health`
//!   and its rollbacks come out.
//! - `admission_history` is what one runner of an application leaves to the next.
//! - `services` is what the whole process shares, `revision` one deployed version, and `standby` whether the host may
//!   work at all. `pauses` says the same of one application.
//! - `clients` has each team's way to Kafka, and `budgeted_tables` holds its state to its budget.
//!
//! Besides, `table_cleaner` deletes unused local state, and `simulation` tests workers on a failing model of Kafka.

mod active_revision;
mod admission;
mod admission_history;
mod applications;
mod budgeted_tables;
mod clients;
mod connector;
mod footprint;
mod health;
mod on_call;
mod pauses;
mod prepared_revision;
mod probation;
mod reconnect_backoff;
mod refresher;
mod revision;
mod rights;
mod runner;
mod services;
#[cfg(test)]
mod simulation;
mod standby;
mod supervisor;
mod table_cleaner;
mod tables;
mod watcher;
mod worker;
mod worker_handle;

pub use admission::find_topic_with_backlog;
pub use applications::Status;
pub use clients::{Clients, ConfigInForce};
pub use health::{Health, State, Stop};
pub use pauses::{PauseOrder, PauseOrders};
pub use refresher::Refresher;
pub use revision::{Revision, RevisionFiles, Rollback};
pub use services::Services;
pub use standby::Standby;
pub use supervisor::Supervisor;
pub use tables::HostTables;
pub use watcher::Watcher;
