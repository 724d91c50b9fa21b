//! How a command speaks to the person who runs it, and how it ends.

use std::fmt::Display;
use std::io::Write;

use crate::telemetry::stderr;

/// The status with which the process ends.
pub enum ExitStatus {
    Success = 0,
    Failure = 1,
    /// The config or a manifest is wrong. clap gives the same status for wrong usage.
    InvalidInput = 2,
}

/// Writes a line for a person to standard error. Standard output is for a command's result.
pub fn print_notice(text: impl Display) {
    stderr::write(format!("{text}\n"));
}

/// Flushes the output, and skips the exit handlers, in which OpenSSL would be torn down under Kafka's threads.
#[allow(unsafe_code)]
pub fn exit(status: ExitStatus) -> ! {
    stderr::flush();
    let _ = std::io::stdout().flush();
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status as i32) }
}
