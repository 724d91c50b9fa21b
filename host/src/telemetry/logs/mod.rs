//! The log.
//!
//! A [`Logger`] drops what its `filter` and its `rate_limit` do not pass, masks secrets, and makes a [`LogRecord`].
//! That goes to the `sinks`: to standard error as a line (`format`), and into a bounded `queue` for OTLP and
//! another for the console. [`Logs`] makes the loggers and owns the sinks.

mod filter;
mod format;
mod logger;
mod queue;
mod rate_limit;
mod record;
mod sinks;
mod size_limit;

pub use logger::{Logger, Logs};
pub use record::{LogRecord, LogSource};
