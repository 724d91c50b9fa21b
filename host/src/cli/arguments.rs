//! The commands and their flags. Most doc comments here are the help text, and so are public.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand};
use reqwest::Url;

use super::on_call_arguments::{
    DeadLetterOptions, DeleteOptions, DiffOptions, OutputOptions, PauseOptions, ReplayOptions, ResetOptions,
    StateOptions, WaitOptions,
};
use super::topic_flags::{FormatFlags, WriteFlags};
use super::values::{
    parse_duration, parse_header, parse_level, parse_registry, parse_team, parse_time_up_to, parse_topic,
};
use crate::admin::traces::TraceQuery;
use crate::cluster::{MAX_DEBUG_TIME, MAX_PROFILE_TIME};
use crate::config::Level;
use crate::message::FieldPath;
use crate::project::{PartKind, Template};

/// Runs WebAssembly stream parts on Kafka, with counters, traces and logs that they cannot forge.
#[derive(Parser)]
#[command(name = "weir", version, after_help = "Example:\n  weir dev    # a demo that needs no broker")]
pub struct Arguments {
    /// The config file [default: conf/application.conf, if it exists]
    #[arg(short = 'C', long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Kafka's address, in place of kafka.bootstrap.servers
    #[arg(long, global = true, value_name = "HOST:PORT")]
    pub broker: Option<String>,
    /// The schema registry's address, in place of kafka.schema.registry.url
    #[arg(long, global = true, value_name = "URL", value_parser = parse_registry)]
    pub registry: Option<Url>,
    /// The team to act for, in place of the config's `team`
    #[arg(long, global = true, value_name = "TEAM", value_parser = parse_team)]
    pub team: Option<String>,

    #[command(subcommand)]
    pub command: Command,
}

/// A command with its own arguments.
#[derive(Subcommand)]
pub enum Command {
    /// Run applications, and swap them when their files change; with no PATH, run what is deployed
    #[command(after_help = "Example:\n  weir run -C weir.conf applications/")]
    Run {
        /// Manifests, or folders that hold some
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Run applications on an embedded broker, registry and collector; with no PATH, run a demo
    #[command(after_help = "Example:\n  weir dev orders/")]
    Dev(DevOptions),
    /// Make a small application, with a part and a test case
    #[command(after_help = "Example:\n  weir new orders --lang rust")]
    New {
        /// A folder that is new or empty; its name becomes the application's
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The part's language
        #[arg(long)]
        lang: Template,
        /// The kind of part
        #[arg(long, default_value = "stream")]
        kind: PartKind,
    },
    /// Compile applications' guests to components
    #[command(after_help = "Example:\n  weir build orders/")]
    Build {
        /// Manifests, or folders that hold some
        #[arg(value_name = "PATH", default_value = ".")]
        paths: Vec<PathBuf>,
    },
    /// Run applications' test cases under the production limits, without a broker
    #[command(after_help = "A case is a folder under test/, with messages in topics/from and topics/to, or with a \
                            script.yaml of the steps send, advance and expect.\n\n\
                            Example:\n  weir test orders/\n  weir test --case refund --update")]
    Test(TestOptions),
    /// Check manifests, components and the config, without a broker
    #[command(after_help = "Example:\n  weir check --topics orders/\n  weir check --topics --team payments payments/")]
    Check {
        /// Manifests, or folders that hold some
        #[arg(value_name = "PATH", default_value = ".")]
        paths: Vec<PathBuf>,
        /// List the topics, groups and transactional ids, for whoever writes ACLs
        #[arg(long)]
        topics: bool,
    },
    /// Run a version and the deployed one on the same recent records, write nothing, and say what changes
    #[command(
        after_help = "Example:\n  weir diff orders/\n  weir diff orders/ --since 1h --ignore '$requestId' --exit-code"
    )]
    Diff(DiffOptions),
    /// Have the cluster run these applications
    #[command(after_help = "Example:\n  weir deploy -C weir.conf orders/\n  weir deploy --team payments payments/")]
    Deploy {
        /// Manifests, or folders that hold some
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        wait: WaitOptions,
        #[command(flatten)]
        output: OutputOptions,
    },
    /// List a deployed application's revisions, with who made each and when
    #[command(after_help = "Example:\n  weir history orders")]
    History {
        /// The application's name
        #[arg(value_name = "APP")]
        application: String,
        #[command(flatten)]
        output: OutputOptions,
    },
    /// Have the cluster go back to an earlier version of an application, or undo its deletion
    #[command(after_help = "Example:\n  weir rollback orders\n  weir rollback orders --to 12")]
    Rollback {
        /// The application's name
        #[arg(value_name = "APP")]
        application: String,
        /// One of the last twenty revisions, as `weir history` lists them [default: the version before this one]
        #[arg(long, value_name = "REVISION")]
        to: Option<u64>,
        #[command(flatten)]
        wait: WaitOptions,
        #[command(flatten)]
        output: OutputOptions,
    },
    /// Have the cluster stop an application; without --purge, its topics and offsets stay
    #[command(after_help = "Example:\n  weir delete orders\n  weir delete orders --purge")]
    Delete(DeleteOptions),
    /// Have an application commit and stop reading, until it is resumed
    #[command(after_help = "Example:\n  weir pause orders")]
    Pause(PauseOptions),
    /// Have a paused application go on
    #[command(after_help = "Example:\n  weir resume orders")]
    Resume(PauseOptions),
    /// Move a paused application's inputs to another offset, and clear or keep its state
    #[command(after_help = "Example:\n  weir reset orders --to 2h\n  weir reset orders --to earliest --state clear")]
    Reset(ResetOptions),
    /// Show what a part has stored: instances, rows, open windows, a join's sides, or a guest's values and timers
    #[command(after_help = "Example:\n  weir state shop cart\n  weir state shop cart c-17 --json")]
    State(StateOptions),
    /// Show the cluster's instances, leader and applications
    #[command(after_help = "Example:\n  weir status --json")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show rates, lag, CPU, memory and state by team, application and part, for the whole cluster
    #[command(after_help = "Example:\n  weir top --once")]
    Top(TopOptions),

    /// Log and trace one application more closely on every instance, for a while
    #[command(
        after_help = "Example:\n  weir debug orders --log FINE --sample 100 --for 10m\n  weir debug orders --off"
    )]
    Debug(DebugOptions),

    /// Sample an application's running guests, and print the functions that take the most time
    #[command(after_help = "Example:\n  weir profile orders priced --for 10s -o profile.json")]
    Profile(ProfileOptions),

    /// Write JSON from standard input to a topic: lines, indented objects or an array
    #[command(after_help = "Example:\n  echo '{\"_id\": \"1\", \"price\": 10}' | weir produce orders\n  \
                            weir produce orders --format avro --schema order.avsc < orders.jsonl")]
    Produce(ProduceOptions),
    /// Print a topic's committed records as JSON lines; it recognises those that a schema registry describes
    #[command(after_help = "Example:\n  weir consume --follow priced-orders")]
    Consume(ConsumeOptions),
    /// Group an application's open dead letters by part and cause, or print or drop them
    #[command(
        after_help = "Example:\n  weir dead-letters orders\n  weir dead-letters orders --part priced --error 'no price' --show"
    )]
    DeadLetters(DeadLetterOptions),
    /// Send an application's open dead letters back to the parts at which they failed, once each
    #[command(after_help = "Example:\n  weir replay orders\n  weir replay orders --part priced --since 2h --dry-run")]
    Replay(ReplayOptions),
    /// Print a trace from tracesTopic, as a tree on a timeline
    #[command(after_help = "Example:\n  weir trace 93024f6a-2124-4819-953a-997cf941256f --since 2d\n  \
                            weir trace --key order-17")]
    Trace(TraceOptions),
    /// Print the completions for a shell
    #[command(after_help = "Example:\n  source <(weir completions bash)")]
    Completions {
        /// The shell's name
        shell: clap_complete::Shell,
    },
}

/// The arguments of `weir dev`.
#[derive(Args)]
pub struct DevOptions {
    /// Manifests, or folders that hold some
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The embedded broker's port; 0 takes a free one [default: 9092, or else a free one]
    #[arg(long)]
    pub port: Option<u16>,
    /// The embedded schema registry's port; 0 takes a free one [default: 8081, or else a free one]
    #[arg(long)]
    pub registry_port: Option<u16>,
    /// The console's port, on loopback; 0 takes a free one [default: 9347, or else a free one]
    #[arg(long)]
    pub console_port: Option<u16>,
}

/// The arguments of `weir test`.
#[derive(Args)]
pub struct TestOptions {
    /// Manifests, or folders that hold some
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// Run only this case, named by its folder under test/
    #[arg(long, value_name = "NAME")]
    pub case: Option<PathBuf>,
    /// Write topics/to and expected.yaml from what comes out; what still matches stays as it is written
    #[arg(long)]
    pub update: bool,
}

/// The arguments of `weir top`.
#[derive(Args)]
pub struct TopOptions {
    /// Print once and end, as it does when the output is no terminal
    #[arg(long)]
    pub once: bool,
    /// Print JSON, once
    #[arg(long)]
    pub json: bool,
}

/// The arguments of `weir debug`.
#[derive(Args)]
#[command(group(ArgGroup::new("change").required(true).multiple(true).args(["log", "sample", "off"])))]
pub struct DebugOptions {
    /// The application's name
    #[arg(value_name = "APP")]
    pub application: String,
    /// Its log level, such as FINE
    #[arg(long, value_name = "LEVEL", value_parser = parse_level)]
    pub log: Option<Level>,
    /// The share of its messages to trace, in place of traceSamplePercentage
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=100))]
    pub sample: Option<u8>,
    /// When it ends by itself; at most 1d
    #[arg(long = "for", default_value = "10m", value_parser = |text: &str| parse_time_up_to(text, MAX_DEBUG_TIME))]
    pub time: Duration,
    /// End it now
    #[arg(long, conflicts_with_all = ["log", "sample", "time"])]
    pub off: bool,
    #[command(flatten)]
    pub wait: WaitOptions,
}

/// The arguments of `weir profile`.
#[derive(Args)]
pub struct ProfileOptions {
    /// The application's name
    #[arg(value_name = "APP")]
    pub application: String,
    /// Sample only this part
    pub part: Option<String>,
    /// How long to sample; at most 5m
    #[arg(long = "for", default_value = "10s", value_parser = |text: &str| parse_time_up_to(text, MAX_PROFILE_TIME))]
    pub time: Duration,
    /// Write the busiest guest's profile to this file, for the Firefox Profiler
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub wait: WaitOptions,
}

/// The arguments of `weir produce`.
#[derive(Args)]
pub struct ProduceOptions {
    /// The topic's name
    #[arg(value_parser = parse_topic)]
    pub topic: String,
    /// The field that gives a record its key
    #[arg(long, default_value = "_id", value_name = "FIELD", value_parser = FieldPath::parse)]
    pub key: FieldPath,
    /// Each line has a record's key, value and headers, as consume --envelope prints them; a null value is a tombstone
    #[arg(long, conflicts_with = "key")]
    pub envelope: bool,
    /// A header for every record, such as a traceparent; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE", value_parser = parse_header)]
    pub headers: Vec<(String, String)>,
    #[command(flatten)]
    pub format: FormatFlags,
    #[command(flatten)]
    pub writing: WriteFlags,
}

/// The arguments of `weir consume`.
#[derive(Args)]
pub struct ConsumeOptions {
    /// The topic's name
    #[arg(value_parser = parse_topic)]
    pub topic: String,
    /// Wait for more at the topic's end
    #[arg(short, long)]
    pub follow: bool,
    /// Wait for this many records, and then end
    #[arg(short = 'n', long, value_name = "N")]
    pub count: Option<usize>,
    /// Print each record's partition, offset, timestamp, key and headers around its value
    #[arg(long)]
    pub envelope: bool,
    #[command(flatten)]
    pub format: FormatFlags,
}

/// The arguments of `weir trace`.
#[derive(Args)]
pub struct TraceOptions {
    /// A UUID such as a `_corr`, 32 hex digits, a whole traceparent, or a correlation value
    #[arg(value_parser = TraceQuery::parse, required_unless_present = "key", allow_negative_numbers = true)]
    pub trace: Option<TraceQuery>,
    /// Print the traces of the source records with this key; needs traceDetail = full
    #[arg(long, conflicts_with = "trace", allow_negative_numbers = true)]
    pub key: Option<String>,
    /// How many of the latest traces --key prints
    #[arg(long, default_value = "10", value_name = "N", conflicts_with = "trace")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub limit: u16,
    /// How far back to look
    #[arg(long, default_value = "1d", value_parser = parse_duration)]
    pub since: Duration,
    /// Print the event traces as JSON lines
    #[arg(long)]
    pub json: bool,
}
