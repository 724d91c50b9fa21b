//! `weir replay`: copies dead letters to the replay topics of their parts.
//!
//! The copies commit together with the replay's progress, so each is sent once. A group has a copy of its offset.
//!
//! `start` finds where to go on in each partition, from the stored `progress`. `routing` gives each dead letter its
//! `disposition`, `sender` carries that out in transactions, and `report` tells the operator. `names` names the topics.

mod disposition;
mod names;
mod progress;
mod report;
mod routing;
mod sender;
mod start;

use anyhow::{Context, Result, bail, ensure};

use self::names::{REPLAY_TOPIC_SUFFIX, ReplayNames};
use self::report::Report;
use self::routing::Router;
use self::sender::Sender;
use super::setup::{self, RECORD_OVERHEAD};
use crate::config::{Config, is_topic_name};
use crate::kafka::{Inspect, Inspector, TopicDescription};
use crate::layout::PositionsLog;

/// It is short, since hosts wait for the transaction of a replay that was killed.
const DEFAULT_TRANSACTION_TIMEOUT_MILLIS: &str = "10000";
/// How often it reads on in the positions topic while a transaction there is undecided. Each try waits a second.
const CATCH_UP_TRIES: usize = 30;

pub fn run(mut config: Config, application: &str) -> Result<()> {
    config.kafka.common.entry("transaction.timeout.ms".into()).or_insert(DEFAULT_TRANSACTION_TIMEOUT_MILLIS.into());
    let kafka = setup::connect(&config)?;
    let names = ReplayNames::new(&config, application);
    let mut inspector = Inspector::new(&kafka, &names.prefix);
    let dead_letter_topic = check_topics(&names, application, &mut inspector)?;

    // The sender counts on the positions topic being the producer's first.
    let replay_topics = kafka.part_topics(&format!("{}.", names.prefix), REPLAY_TOPIC_SUFFIX)?;
    let mut topics = vec![names.positions_topic.as_str()];
    topics.extend(replay_topics.iter().map(String::as_str));
    let max_record_bytes = config.limits_of(application)?.message_size + RECORD_OVERHEAD;
    let open_producer = || kafka.transactional_producer(&topics, max_record_bytes, &names.group);

    // The transactional id fences any other replay of this application, so the progress is read only after this.
    let producer = open_producer()?;
    let positions = read_positions(&names, &mut inspector)?;
    let layout = positions.layout.clone().with_context(|| never_started(application))?;

    let mut report = Report::default();
    let starts = start::find(&names, dead_letter_topic, &layout, &mut inspector, &mut report)?;
    let router = Router::new(&kafka, &names, &layout, &topics);
    let mut sender = Sender {
        kafka: &kafka,
        names: &names,
        producer,
        open_producer: &open_producer,
        inspector: &mut inspector,
        positions,
        report: &mut report,
    };
    let sent = sender.send_all(&starts, &router);

    // What was sent before a failure is reported too.
    report.print_summary(application);
    sent?;
    report.check_all_sent(&names.dead_letter_topic)
}

/// Fails unless the dead-letter topic and the positions topic exist. Gives the description of the former.
fn check_topics(names: &ReplayNames, application: &str, inspector: &mut dyn Inspect) -> Result<TopicDescription> {
    let topic = &names.dead_letter_topic;
    let no_such_topic =
        || format!("there is no topic {topic}; check the application's name and the config's namespace");
    ensure!(is_topic_name(topic), no_such_topic());

    let existing = inspector.describe(&[topic, &names.positions_topic])?;
    let description = *existing.get(topic).with_context(no_such_topic)?;
    ensure!(existing.contains_key(&names.positions_topic), never_started(application));
    Ok(description)
}

fn never_started(application: &str) -> String {
    format!("no host of this release has started {application}, so its parts are not known; start one")
}

fn read_positions(names: &ReplayNames, inspector: &mut dyn Inspect) -> Result<PositionsLog> {
    let mut positions = PositionsLog::default();
    for _ in 0..CATCH_UP_TRIES {
        let is_caught_up = inspector.catch_up(&mut positions)?;
        if is_caught_up {
            return Ok(positions);
        }
    }
    bail!("a transaction in {} stays undecided; try again", names.positions_topic)
}
