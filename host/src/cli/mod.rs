//! The `weir` command.

mod arguments;
mod check;
mod cluster;
mod dev;
mod json_lines;
mod project;
mod records;
mod replay;
mod serve;
mod trace;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command};
use crate::config::{Config, Secrets};
use crate::document::{Invalid, Location};
use crate::kafka::Kafka;
use crate::telemetry::{Telemetry, printable, stderr};

/// Wrong usage, config or manifest.
const WRONG: i32 = 2;

pub fn main() -> ! {
    let arguments = Arguments::parse();
    let mut secrets = Secrets::default();
    let outcome = Config::load(arguments.config.as_deref()).map_err(Into::into).and_then(|config| {
        secrets = config.secrets.clone();
        run(arguments, config)
    });
    let Err(error) = outcome else { exit(0) };
    // Whoever read the output has seen enough.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        exit(0);
    }
    let text = format!("{error:#}");
    tell(format_args!("weir: {}", secrets.mask(&text).lines().map(printable).collect::<Vec<_>>().join("\n  ")));
    exit(if error.is::<Invalid>() { WRONG } else { 1 })
}

fn run(Arguments { config: file, broker, command }: Arguments, mut config: Config) -> Result<()> {
    if let Some(address) = broker {
        config.kafka.common.insert("bootstrap.servers".into(), address);
    }
    match command {
        Command::Run { paths } => serve::run(config, file, paths),
        Command::Dev(options) => dev::run(config, file, options),
        Command::New { folder, lang, kind } => project::new(&folder, lang, kind),
        Command::Build { paths } => project::build(&config, &paths),
        Command::Test { paths } => project::test(config, &paths),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "weir", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        Command::Check { paths, topics } => check::run(&config, &paths, topics),
        Command::Deploy { paths, wait } => cluster::deploy(config, &paths, wait.timeout),
        Command::Rollback { application, wait } => cluster::roll_back(config, &application, wait.timeout),
        Command::Delete { application, wait } => cluster::delete(&config, &application, wait.timeout),
        Command::Status { json } => cluster::status(&config, json),
        Command::Produce(options) => records::produce(&config, options),
        Command::Consume(options) => records::consume(&config, options),
        Command::Replay { application } => replay::run(config, &application),
        Command::Trace { corr, since, json } => trace::run(&config, corr, since, json),
    }
}

/// Skips the exit handlers, in which OpenSSL would be torn down under Kafka's threads.
#[allow(unsafe_code)]
fn exit(status: i32) -> ! {
    stderr::flush();
    let _ = std::io::stdout().flush();
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Writes a line for a person to standard error.
fn tell(text: impl std::fmt::Display) {
    stderr::write(format!("{text}\n"));
}

/// Makes the telemetry, and logs what the config had to say.
fn telemetry(config: &Config) -> Telemetry {
    let telemetry = Telemetry::new(config);
    config.warnings.iter().for_each(|warning| telemetry.runtime_logger().warning(warning));
    telemetry.logs.own("config").finest(config.describe());
    telemetry
}

fn kafka(config: &Config, telemetry: &Telemetry) -> Result<Arc<Kafka>> {
    Ok(Kafka::new(config, telemetry.runtime_logger()).map_err(|failure| config.location("kafka").invalid(failure))?)
}

/// Kafka for a command that ends, and so fails if no broker answers.
fn connect(config: &Config) -> Result<Arc<Kafka>> {
    let kafka = kafka(config, &telemetry(config))?;
    kafka.connect().map_err(|failure| anyhow::anyhow!("{failure}\nStart it, or name another with --broker or -C."))?;
    Ok(kafka)
}

/// The manifests under `paths`, of which there must be one.
fn manifests(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Invalid> {
    let found = crate::manifest::find(paths)?;
    match paths.first().filter(|_| found.is_empty()) {
        Some(path) => Err(Location::whole(path).invalid("there is no application.yaml here; `weir new` makes one")),
        None => Ok(found),
    }
}
