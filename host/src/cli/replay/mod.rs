//! `weir replay`: copies dead letters to the replay topics of their parts.
//!
//! The copies commit together with the replay's progress, so each is sent once. A group has a copy of its offset.

mod progress;
mod report;
mod routing;
mod sender;
mod start;

use anyhow::{Context, Result, ensure};

use self::report::Report;
use self::routing::Router;
use self::sender::Sender;
use crate::config::{Config, is_topic_name};
use crate::kafka::{Inspect, Inspector};
use crate::layout::{self, PositionsLog};
use crate::parts::dead_letter;

/// Hosts wait for the transaction of a replay that was killed.
const TRANSACTION_TIMEOUT: (&str, &str) = ("transaction.timeout.ms", "10000");
/// How often it reads on in the positions topic while a transaction there is undecided. Each try waits a second.
const CATCH_UP_TRIES: usize = 30;

struct Names {
    /// What the application's own topics start with, before a dot.
    prefix: String,
    dead_letters: String,
    positions: String,
    /// Also the transactional id.
    group: String,
}

impl Names {
    fn new(config: &Config, application: &str) -> Self {
        let prefix = format!("{}.{application}", config.prefix());
        Self {
            dead_letters: dead_letter::topic(config, application),
            positions: format!("{prefix}.{}", layout::POSITIONS),
            group: format!("{prefix}.replay"),
            prefix,
        }
    }

    fn own(&self, ending: &str) -> String {
        format!("{}.{ending}", self.prefix)
    }
}

pub fn run(mut config: Config, application: &str) -> Result<()> {
    config.kafka.common.entry(TRANSACTION_TIMEOUT.0.into()).or_insert_with(|| TRANSACTION_TIMEOUT.1.into());
    let (kafka, names) = (super::connect(&config)?, Names::new(&config, application));
    let mut inspector = Inspector::new(&kafka, &names.prefix);
    let absent =
        || format!("there is no topic {}; check the application's name and the config's namespace", names.dead_letters);
    ensure!(is_topic_name(&names.dead_letters), absent());
    let found = inspector.describe(&[&names.dead_letters, &names.positions])?;
    let letters = *found.get(&names.dead_letters).with_context(absent)?;
    let unstarted =
        || format!("no host of this release has started {application}, so its parts are not known; start one");
    ensure!(found.contains_key(&names.positions), unstarted());

    let replay_topics = kafka.topics_between(&names.own(""), ".replay")?;
    let topics: Vec<_> = [&names.positions].into_iter().chain(&replay_topics).map(String::as_str).collect();
    let largest = config.limits_of(application)?.message_size + (1 << 20);
    let open_sink = || kafka.sink(&topics, largest, Some(&names.group));
    // The id fences any other replay of this application, so its progress is read after this.
    let sink = open_sink()?;
    let stored = read_stored(&names, &mut inspector)?;
    let layout = stored.layout.clone().with_context(unstarted)?;

    let mut report = Report::default();
    let starts = start::find(&names, (letters, &layout), &mut inspector, &mut report)?;
    let router = Router::new(&kafka, &names, &layout, &topics);
    let mut sender = Sender {
        kafka: &kafka,
        names: &names,
        sink,
        open_sink: &open_sink,
        inspector: &mut inspector,
        stored,
        report: &mut report,
    };
    let outcome = starts.iter().try_for_each(|start| sender.send_partition(start, &router));
    if outcome.is_err() {
        // The failure is the one to report. Kafka ends the transaction by itself if this does not.
        let _ = sender.sink.abort();
    }
    report.sum_up(application);
    outcome.and_then(|()| report.verdict(&names.dead_letters))
}

fn read_stored(names: &Names, inspector: &mut dyn Inspect) -> Result<PositionsLog> {
    let (mut stored, mut tries) = (PositionsLog::default(), 1..CATCH_UP_TRIES);
    while !inspector.catch_up(&mut stored)? {
        ensure!(tries.next().is_some(), "a transaction in {} stays undecided; try again", names.positions);
    }
    Ok(stored)
}
