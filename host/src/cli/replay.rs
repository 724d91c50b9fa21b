//! `weir replay`: copies dead letters to the replay topics of their parts.
//!
//! The copies commit together with a group's place in the dead letters, so each is sent once.

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};

use crate::config::Config;
use crate::message::{Outgoing, Record, TopicId};
use crate::parts::dead_letter::{self, Letter};
use crate::telemetry::printable;

/// So many offsets go in one transaction.
const STEP: i64 = 5000;

pub fn run(config: &Config, application: &str) -> Result<()> {
    let (kafka, topic) = (super::connect(config)?, dead_letter::topic(config, application));
    let partitions = crate::config::is_topic_name(&topic).then(|| kafka.partition_count(&topic)).transpose()?.flatten();
    let partitions = partitions.with_context(|| {
        format!("there is no topic {topic}; check the application's name and the config's namespace")
    })?;
    let prefix = format!("{}.{application}", config.prefix());
    let names = kafka.topics_between(&format!("{prefix}."), ".replay")?;
    // The id fences any other replay of this application, so the bookmarks are read after it.
    let group = format!("{prefix}.replay");
    let mut sink = kafka.sink(
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
        config.limits_of(application)?.message_size + (1 << 20),
        Some(&group),
    )?;
    let bookmarks = kafka.bookmarks(&group, &topic, partitions)?;

    let (mut sent, mut left_out) = (0, 0);
    for ((partition, extent), bookmark) in (0..).zip(kafka.extents(&topic, 0..partitions, None)?).zip(bookmarks) {
        for start in (extent.start.max(bookmark)..extent.end).step_by(STEP as usize) {
            let (end, mut outcome) = (extent.end.min(start + STEP), Ok(()));
            kafka.scan(&topic, &[(partition, start..end)], |_, incoming| {
                match destination(&incoming.record, &prefix, &names) {
                    Ok(topic) => {
                        outcome = sink.send(&Outgoing {
                            topic,
                            partition: Some(0),
                            record: Record { timestamp: None, ..incoming.record },
                        });
                        sent += 1;
                    }
                    Err(reason) => {
                        super::tell(format_args!(
                            "weir: the dead letter at offset {} is left out: {}",
                            incoming.offset,
                            printable(&reason)
                        ));
                        left_out += 1;
                    }
                }
                if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            outcome.and_then(|()| kafka.set_bookmark(&mut sink, &group, &topic, partition, end))?;
        }
    }
    super::tell(format_args!("{sent} dead letters of {application} are sent back."));
    ensure!(left_out == 0, "{left_out} were left out, and stay in {topic}");
    Ok(())
}

fn destination(record: &Record, prefix: &str, topics: &[String]) -> Result<TopicId, String> {
    let letter = Letter::read(record).ok_or("it is in a format that this release does not know")?;
    if let Some(origin) = letter.fact("omitted").and(letter.origin()) {
        return Err(format!("its record was too large to keep; that is at {origin}"));
    }
    let part = letter.fact("part").unwrap_or_default();
    let place = topics.iter().position(|topic| *topic == format!("{prefix}.{part}.replay"));
    place.map(TopicId).ok_or_else(|| format!("the part `{part}` has no replay topic"))
}
