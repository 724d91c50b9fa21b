//! What the control topic says, as far as it has been read.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::records::{self, CHUNK_BYTES, Deployment, File, Heartbeat, Key};
use crate::message::Incoming;

/// An instance is silent once it has missed this many heartbeats.
const MISSED_BEATS: i64 = 3;
/// The least that a busy machine is given.
const SHORTEST_SILENCE_MILLIS: i64 = 3000;

/// For how many milliseconds after a heartbeat its instance is live.
pub(super) fn longest_silence(interval_millis: u64) -> i64 {
    i64::try_from(interval_millis).unwrap_or(i64::MAX).saturating_mul(MISSED_BEATS).max(SHORTEST_SILENCE_MILLIS)
}

#[derive(Clone, Default)]
pub struct Board {
    /// Each with when it was heard, in milliseconds since the epoch.
    pub(super) instances: BTreeMap<String, (Heartbeat, i64)>,
    pub(super) deployments: BTreeMap<Key, Deployment>,
    /// Only where they lie, by digest and number.
    pub(super) chunks: BTreeMap<(String, usize), i64>,
    /// The keys of records that this release cannot read.
    pub(super) unreadable: BTreeSet<Bytes>,
}

impl Board {
    /// `heard` is now for a record that has just arrived, so that the writer's clock does not matter.
    pub(super) fn apply(&mut self, Incoming { offset, record }: Incoming, heard: Option<i64>) {
        let Some(key) = record.key else { return };
        let (parsed, value) = (Key::parse(&key), record.value.as_deref());
        let is_read = match parsed {
            Some(Key::Instance(id)) => {
                let heard = heard.or(record.timestamp).unwrap_or(0);
                put(&mut self.instances, id, value.and_then(records::decode).map(|heartbeat| (heartbeat, heard)))
            }
            Some(Key::Chunk { digest, number }) => put(&mut self.chunks, (digest, number), value.map(|_| offset)),
            Some(key) => put(&mut self.deployments, key, value.and_then(records::decode)),
            None => false,
        };
        if is_read || value.is_none() {
            self.unreadable.remove(&key);
        } else {
            self.unreadable.insert(Bytes::copy_from_slice(&key));
        }
    }

    /// A time from a clock that was ahead would keep a dead instance live.
    pub(super) fn limit_times(&mut self, now: i64) {
        self.instances.values_mut().for_each(|(_, heard)| *heard = now.min(*heard));
    }

    pub(super) fn live(&self, now: i64) -> impl Iterator<Item = (&String, &Heartbeat)> + Clone {
        let is_live = move |(heartbeat, heard): &(Heartbeat, i64)| {
            now.saturating_sub(*heard) <= longest_silence(heartbeat.interval_millis)
        };
        self.instances.iter().filter(move |(_, entry)| is_live(entry)).map(|(id, (heartbeat, _))| (id, heartbeat))
    }

    /// A leader that died is live for a while, so of two that claim it, the one heard last.
    pub(super) fn leader(&self, now: i64) -> Option<(&String, &Heartbeat)> {
        self.live(now).filter(|(_, heartbeat)| heartbeat.is_leader).max_by_key(|(id, _)| self.instances[*id].1)
    }

    /// Each application's deployment in force, with its revision.
    pub(super) fn current(&self) -> BTreeMap<&str, (u64, &Deployment)> {
        let entries = self.deployments.iter().filter_map(|(key, deployment)| match key {
            Key::Deployment { application, revision, .. } => Some((application.as_str(), (*revision, deployment))),
            _ => None,
        });
        // Of equal names, the last stays.
        entries.collect()
    }

    /// Where a file's chunks lie, in their order.
    pub(super) fn chunks_of(&self, file: &File) -> Vec<i64> {
        let numbers = 0..file.size.div_ceil(CHUNK_BYTES);
        numbers.filter_map(|number| self.chunks.get(&(file.digest.clone(), number)).copied()).collect()
    }

    /// The digests of the files that some deployment in force needs, now or for a rollback.
    pub(super) fn referenced(&self) -> BTreeSet<&str> {
        let versions = self.current().into_values().flat_map(|(_, deployment)| deployment.kept());
        versions.flat_map(|version| version.files.values()).map(|file| file.digest.as_str()).collect()
    }
}

/// Says whether there was a value.
fn put<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) -> bool {
    let is_some = value.is_some();
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
    is_some
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Record;

    fn board(records: &[(&'static str, &'static str)]) -> Board {
        let mut board = Board::default();
        for (offset, &(key, value)) in (0..).zip(records) {
            let record =
                Record { key: Some(key.into()), value: Some(value.into()), timestamp: Some(1000), ..Record::default() };
            board.apply(Incoming { offset, record }, None);
        }
        board
    }

    #[test]
    fn a_deploy_beats_a_rollback_to_its_revision_in_either_order() {
        let mut records = [
            ("deployment/a/10/deploy", r#"{"format":1,"id":"wanted","versions":[]}"#),
            ("deployment/a/10/rollback", r#"{"format":1,"id":"late","versions":[]}"#),
            ("deployment/a/9/deploy", r#"{"format":1,"id":"old","versions":[]}"#),
        ];
        for _ in 0..2 {
            assert_eq!(board(&records).current()["a"].1.id, "wanted");
            records.reverse();
        }
    }

    #[test]
    fn format_1_is_read_and_a_later_one_is_set_aside() {
        let heartbeat = r#"{"format":1,"version":"0.1.0","intervalMillis":5000,"followsDeployments":true,"isLeader":true,
            "applications":{"a":{"version":"2","revision":3,"state":"running","detail":null,"lastError":null,"group":"a","inputs":["in"]}},
            "answers":{"a":{"to":"x","refusal":null}},"lag":{"a":7},"addedLater":1}"#;
        let deployment = r#"{"format":1,"id":"x","cause":null,"versions":[{"version":"2","bundle":"b","manifest":"application.yaml",
            "files":{"application.yaml":{"digest":"d","size":9}}}]}"#;
        let board = board(&[
            ("instance/i", heartbeat),
            ("deployment/a/3/deploy", deployment),
            ("deployment/b/1/deploy", r#"{"format":2}"#),
        ]);
        assert_eq!(board.leader(16_000).unwrap().1.lag["a"], 7);
        assert_eq!(board.live(16_001).count(), 0);
        assert_eq!(board.referenced(), ["d"].into());
        assert_eq!(board.unreadable, ["deployment/b/1/deploy".into()].into());
    }
}
