//! The arguments of the commands for whoever is on call. Most doc comments here are the help text, and so are public.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use serde::Serialize;

use super::process::print_json;
use super::values::{parse_duration, parse_error_text, parse_past_time, parse_target, parse_topic_partition};
use crate::message::FieldPath;
use crate::operations::reset::{StateChoice, Target};

/// The flags of the commands that wait for the cluster.
#[derive(Args)]
pub struct WaitOptions {
    /// How long to wait for every instance
    #[arg(long, default_value = "2m", value_parser = parse_duration)]
    pub timeout: Duration,
}

/// The flag of the commands that have a result for programs.
#[derive(Args, Clone, Copy)]
pub struct OutputOptions {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// The arguments of `weir diff`.
#[derive(Args)]
pub struct DiffOptions {
    /// The new version's manifest, or its folder
    #[arg(value_name = "PATH")]
    pub path: PathBuf,
    /// Which application is meant, if there are several
    #[arg(long, value_name = "NAME")]
    pub application: Option<String>,
    /// Take the last N records of each topic [default: 10000, unless --since is given]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub last: Option<u64>,
    /// Take the records from so long ago, such as 1h, or from a time
    #[arg(long, value_name = "TIME", value_parser = parse_past_time)]
    pub since: Option<i64>,
    /// Another version's manifest or folder, in place of the deployed one
    #[arg(long, value_name = "PATH")]
    pub against: Option<PathBuf>,
    /// A field that may differ, as _timestamp always may; may be repeated
    #[arg(long, value_name = "$FIELD", value_parser = FieldPath::parse)]
    pub ignore: Vec<FieldPath>,
    /// Write the first inputs that differ to this new folder, as a test case
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Exit with 1 if anything differs
    #[arg(long)]
    pub exit_code: bool,
    #[command(flatten)]
    pub output: OutputOptions,
}

/// The arguments of `weir pause` and `weir resume`.
#[derive(Args)]
pub struct PauseOptions {
    /// The application's name
    #[arg(value_name = "APP")]
    pub application: String,
    #[command(flatten)]
    pub wait: WaitOptions,
    #[command(flatten)]
    pub output: OutputOptions,
}

/// The arguments of `weir reset`.
#[derive(Args)]
pub struct ResetOptions {
    /// The application's name
    #[arg(value_name = "APP")]
    pub application: String,
    /// earliest, latest, how long ago such as 2h, or a time such as 2027-01-01T08:00:00Z
    #[arg(long, value_name = "WHERE", value_parser = parse_target)]
    pub to: Target,
    /// What becomes of its state; needed if it has any
    #[arg(long)]
    pub state: Option<StateChoice>,
    /// Move only this input, or one of its partitions; may be repeated
    #[arg(long = "topic", value_name = "TOPIC[:PARTITION]", value_parser = parse_topic_partition)]
    pub topics: Vec<(String, Option<i32>)>,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub wait: WaitOptions,
    #[command(flatten)]
    pub output: OutputOptions,
}

/// The arguments of `weir delete`.
#[derive(Args)]
pub struct DeleteOptions {
    /// The application's name
    #[arg(value_name = "APP")]
    pub application: String,
    /// Also delete its own topics, its groups and its local state
    #[arg(long)]
    pub purge: bool,
    /// Do not ask before a purge
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub wait: WaitOptions,
    #[command(flatten)]
    pub output: OutputOptions,
}

/// The arguments of `weir state`.
#[derive(Args)]
pub struct StateOptions {
    /// The application's name
    #[arg(value_name = "APP")]
    pub application: String,
    /// A part with state, or a table
    pub part: String,
    /// An instance's id, a row's or a window's key, a join's `on` value, or a guest's key [default: all]
    #[arg(allow_negative_numbers = true)]
    pub key: Option<String>,
    /// Print no more than this many
    #[arg(long, default_value = "100", value_name = "N")]
    pub limit: usize,
    /// The application's manifest or folder, for a table that a host reads by its own schema file
    #[arg(long, value_name = "PATH")]
    pub manifest: Option<PathBuf>,
    #[command(flatten)]
    pub output: OutputOptions,
}

/// The flags that pick some dead letters.
#[derive(Args)]
#[command(next_help_heading = "Filter")]
pub struct FilterOptions {
    /// Only those of this part
    #[arg(long)]
    pub part: Option<String>,
    /// Only those whose error has this text in it
    #[arg(long, value_name = "TEXT", value_parser = parse_error_text, allow_hyphen_values = true)]
    pub error: Option<String>,
    /// Only those that failed so long ago at most, such as 2h, or from a time on
    #[arg(long, value_name = "TIME", value_parser = parse_past_time)]
    pub since: Option<i64>,
}

/// The arguments of `weir dead-letters`.
#[derive(Args)]
pub struct DeadLetterOptions {
    /// The application's name
    #[arg(value_name = "APP")]
    pub application: String,
    /// Print each as a line of JSON
    #[arg(long, conflicts_with = "drop")]
    pub show: bool,
    /// Close them without a replay
    #[arg(long)]
    pub drop: bool,
    /// Do not ask before dropping
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub output: OutputOptions,
    #[command(flatten)]
    pub filter: FilterOptions,
}

/// The arguments of `weir replay`.
#[derive(Args)]
pub struct ReplayOptions {
    /// The application's name
    #[arg(value_name = "APP")]
    pub application: String,
    /// Say what would be sent, and send nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub output: OutputOptions,
    #[command(flatten)]
    pub filter: FilterOptions,
}

impl OutputOptions {
    /// Prints a result if JSON is asked for. Otherwise the notices have said it all.
    pub fn print(self, result: &impl Serialize) -> anyhow::Result<()> {
        if self.json { print_json(result) } else { Ok(()) }
    }
}
