//! The `weir` command.
//!
//! - `arguments` and `on_call_arguments` define the commands and their flags, and `values` reads the flags' values. This
//!   file calls the chosen command, and reports its error.
//! - Most commands have a file of their name. `project` has `new`, `build` and `test`; `deploy` has `rollback` and
//!   `delete` too; `pause` has `resume`; and `dead_letters` has `replay`.
//! - `host` is the life of a host, which `run` and `dev` share. `resources` is the list of `check --topics`, and
//!   `json_input` reads the input of `produce`. `record_text` decodes for `consume`, and both have `topic_flags`.
//! - `setup` makes what several commands need, and `process` has their standard error and their exit.
//!   `addresses` finds their broker and their registry.

mod addresses;
mod arguments;
mod check;
mod consume;
mod dead_letters;
mod debug;
mod deploy;
mod dev;
mod diff;
mod history;
mod host;
mod json_input;
mod on_call_arguments;
mod pause;
mod process;
mod produce;
mod profile;
mod project;
mod record_text;
mod reset;
mod state;
mod values;

mod resources;
mod run;
mod setup;
mod status;
mod top;
mod topic_flags;
mod trace;

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command};
use self::process::{ExitStatus, exit, print_notice};
use crate::config::{Config, Secrets};
use crate::document::Invalid;
use crate::sandbox;
use crate::telemetry::printable;

pub fn main() -> ! {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == sandbox::COMPILER_ARGUMENT) {
        std::process::exit(sandbox::run_compiler().unwrap_or(ExitStatus::Failure as i32));
    }
    sandbox::compile_in_child_processes();

    let arguments = Arguments::parse();
    let config = match Config::load(arguments.config.as_deref()) {
        Ok(config) => config,
        // The config has masked its own error.
        Err(invalid) => exit_with_error(&invalid.into(), &Secrets::default()),
    };

    let secrets = config.secrets.clone();
    match run_command(arguments, config) {
        Ok(()) => exit(ExitStatus::Success),
        Err(error) => exit_with_error(&error, &secrets),
    }
}

fn run_command(arguments: Arguments, mut config: Config) -> Result<()> {
    addresses::apply(&arguments, &mut config)?;
    let Arguments { config: config_file, command, team, .. } = arguments;
    config.team = team.or(config.team);
    match command {
        Command::Run { paths } => run::run(config, config_file, paths),
        Command::Dev(options) => dev::run(config, config_file, options),
        Command::New { folder, lang, kind } => project::new(&folder, lang, kind),
        Command::Build { paths } => project::build(&config, &paths),
        Command::Test(options) => project::test(config, &options),
        Command::Completions { shell } => print_completions(shell),
        Command::Check { paths, topics } => check::run(&config, &paths, topics),
        Command::Diff(options) => diff::run(config, &options),
        Command::Deploy { paths, wait, output } => deploy::deploy(config, &paths, wait.timeout, output),
        Command::History { application, output } => history::run(&config, &application, output),
        Command::Rollback { application, to, wait, output } => {
            deploy::roll_back(config, &application, to, wait.timeout, output)
        }
        Command::Delete(options) => deploy::delete(&config, &options),
        Command::Pause(options) => pause::pause(&config, &options),
        Command::Resume(options) => pause::resume(&config, &options),
        Command::Reset(options) => reset::run(config, options),
        Command::State(options) => state::run(config, &options),
        Command::Status { json } => status::run(&config, json),
        Command::Top(options) => top::run(&config, &options),
        Command::Debug(options) => debug::run(&config, &options),
        Command::Profile(options) => profile::run(&config, options),
        Command::Produce(options) => produce::run(&config, options),
        Command::Consume(options) => consume::run(&config, options),
        Command::DeadLetters(options) => dead_letters::run(config, &options),
        Command::Replay(options) => dead_letters::replay(config, &options),
        Command::Trace(options) => trace::run(&config, options),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if it cannot write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "weir", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

fn exit_with_error(error: &anyhow::Error, secrets: &Secrets) -> ! {
    // Whoever read the output has seen enough.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        exit(ExitStatus::Success);
    }

    let text = format!("{error:#}");
    let masked = secrets.mask(&text);
    let lines: Vec<_> = masked.lines().map(printable).collect();
    print_notice(format_args!("weir: {}", lines.join("\n  ")));

    if error.is::<Invalid>() { exit(ExitStatus::InvalidInput) } else { exit(ExitStatus::Failure) }
}
