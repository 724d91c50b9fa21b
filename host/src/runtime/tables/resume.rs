//! Decides whether a table can go on from where it was, or must be loaded anew.

use crate::kafka::{DEFAULT_TOMBSTONE_MILLIS, TopicSurvey};
use crate::tables::TablePosition;

/// Why reading on from a position would not give the rows that the topic has.
pub fn find_reason_to_reload(position: &TablePosition, topic: &TopicSurvey, now: i64) -> Option<&'static str> {
    if position.topic_id != topic.id || position.offsets.len() > topic.offsets.len() {
        return Some("its topic was deleted and made again");
    }
    let partitions = || position.offsets.iter().zip(&topic.offsets);
    if partitions().any(|(&offset, range)| offset < range.start) {
        return Some("Kafka has deleted records that it had not read");
    }
    if partitions().any(|(&offset, range)| offset > range.end) {
        return Some("its topic has lost records that it had read");
    }

    let is_behind = partitions().any(|(&offset, range)| offset < range.end);
    let is_old = now.saturating_sub(position.complete_at) >= topic.tombstone_millis.unwrap_or(DEFAULT_TOMBSTONE_MILLIS);
    if is_behind && is_old && topic.is_compacted != Some(false) {
        return Some("compaction may have removed tombstones that it had not read (delete.retention.ms)");
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_goes_on_only_if_it_can_have_missed_nothing() {
        let reason = |topic_id, offsets: &[i64], is_compacted, now| {
            let position = TablePosition { topic_id, offsets: offsets.into(), complete_at: 0 };
            let topic = TopicSurvey { id: 1, offsets: vec![5..9, 0..3], is_compacted, tombstone_millis: Some(1000) };
            find_reason_to_reload(&position, &topic, now).unwrap_or("it goes on")
        };
        for (found, expected) in [
            (reason(1, &[5, 3], Some(true), 999), "it goes on"),
            (reason(1, &[7], Some(true), 999), "it goes on"),
            (reason(1, &[9, 3], Some(true), 1000), "it goes on"),
            (reason(1, &[5, 3], Some(false), 1000), "it goes on"),
            (reason(1, &[5, 3], Some(true), 1000), "tombstones"),
            (reason(1, &[5, 3], None, 1000), "tombstones"),
            (reason(2, &[5, 3], Some(true), 0), "made again"),
            (reason(1, &[5, 3, 0], Some(true), 0), "made again"),
            (reason(1, &[4, 3], Some(true), 0), "has deleted"),
            (reason(1, &[5, 4], Some(true), 0), "has lost"),
        ] {
            assert!(found.contains(expected), "{found}, and not {expected}");
        }
    }
}
