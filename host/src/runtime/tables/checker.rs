//! The thread that asks Kafka where a table's topic ends. One answer serves all the workers that wait for it.

use std::time::{Duration, Instant};

use super::freshness::Check;
use super::shared::SharedTable;
use crate::kafka::{Kafka, Result, TopicDescription};

/// How often it asks while no lookup needs it, so that new partitions are loaded before one does.
const IDLE_INTERVAL: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_millis(500);
/// How long the topic's id and its number of partitions are taken to stay the same.
const TRUST_TIME: Duration = Duration::from_millis(100);

/// A topic's description, and when that was asked for.
type Described = Option<(TopicDescription, Instant)>;

/// Runs until the table is closed.
pub fn keep_checking(table: &SharedTable, kafka: &Kafka) {
    let topic = table.lock().source.topic.clone();
    let mut described = None;
    while table.sleep_until(IDLE_INTERVAL, |state| state.is_check_wanted || state.check_problem.is_some()) {
        let asked_at = table.update(|state| {
            state.is_check_wanted = false;
            *state.checking_since.insert(Instant::now())
        });
        let answer = check(kafka, &topic, asked_at, &mut described);
        let has_failed = answer.is_err();

        table.update(|state| {
            state.checking_since = None;
            state.check_problem = answer.map(|check| state.freshness.add(check)).err();
        });
        if has_failed {
            table.sleep(RETRY_DELAY);
        }
    }
}

fn check(kafka: &Kafka, topic: &str, asked_at: Instant, described: &mut Described) -> Result<Check> {
    let TopicDescription { id, partitions } = match *described {
        Some((description, since)) if asked_at < since + TRUST_TIME => description,
        _ => described.insert((kafka.describe_topic(topic)?, asked_at)).0,
    };
    Ok(Check { asked_at, topic_id: id, ends: kafka.end_offsets(topic, partitions)? })
}
