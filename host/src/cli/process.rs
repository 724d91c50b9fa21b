//! How a command speaks to the person who runs it, and how it ends.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::telemetry::{printable, printable_json, stderr};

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

/// Writes a command's result for a program.
pub fn print_json(result: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(result)?;
    let mut out = BufWriter::new(io::stdout().lock());
    text.lines().try_for_each(|line| writeln!(out, "{}", printable_json(line)))?;
    Ok(out.flush()?)
}

/// A bar on standard error, if that is a terminal. It goes when it is dropped.
pub fn progress_bar(message: impl Into<Cow<'static, str>>) -> ProgressBar {
    const TICK: Duration = Duration::from_millis(150);
    let style = ProgressStyle::with_template("{spinner} {bar:24} {elapsed:>3} {wide_msg}");
    let bar = ProgressBar::no_length()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(message);
    bar.enable_steady_tick(TICK);
    bar
}

/// Says what a command is about to destroy, and fails unless the person agrees or has given `--yes`.
pub fn confirm(description: &str, is_confirmed: bool) -> Result<()> {
    description.lines().for_each(|line| print_notice(printable(line)));
    if is_confirmed {
        return Ok(());
    }
    ensure!(
        io::stdin().is_terminal(),
        "nothing has changed; there is no terminal to ask on, so give --yes to go ahead"
    );

    stderr::write("Go ahead? [y/N] ".to_owned());
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing has changed");
    Ok(())
}

/// Such as `1 dead letter` or `1,200 dead letters`.
pub fn count_of(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{} {noun}s", HumanCount(count)),
    }
}

/// Flushes the output, and skips the exit handlers, in which OpenSSL would be torn down under Kafka's threads.
#[allow(unsafe_code)]
pub fn exit(status: ExitStatus) -> ! {
    stderr::flush();
    let _ = io::stdout().flush();
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status as i32) }
}
