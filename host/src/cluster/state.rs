//! What a control topic says, as far as it has been read. Times are milliseconds since the epoch.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::records::{
    self, ApplicationStatus, CHUNK_BYTES, ChunkKey, DebugRequest, Deployment, DeploymentAck, DeploymentKey, Heartbeat,
    Key, PauseRequest, ProfileAnswer, ProfileRequest, StoredFile,
};
use super::state_limit::StateLimit;
use crate::message::Record;

/// An instance is no longer live once it has missed this many heartbeats.
const MISSED_HEARTBEATS: i64 = 3;
/// The least time that a busy machine is given.
const MIN_TIMEOUT_MILLIS: i64 = 3000;

/// For how many milliseconds after a heartbeat its instance is live.
pub(super) fn heartbeat_timeout(interval_millis: u64) -> i64 {
    let interval = i64::try_from(interval_millis).unwrap_or(i64::MAX);
    interval.saturating_mul(MISSED_HEARTBEATS).max(MIN_TIMEOUT_MILLIS)
}

/// A record that was read from the control topic.
pub(super) struct ControlRecord {
    pub offset: i64,
    pub record: Record,
    /// When it arrived, if it was written after the reader began. Then the writer's clock does not matter.
    pub received_at: Option<i64>,
}

/// A host, as its latest heartbeat shows it.
#[derive(Clone)]
pub(super) struct Instance {
    pub id: String,
    pub heartbeat: Heartbeat,
    pub last_seen: i64,
}

impl Instance {
    pub fn is_live(&self, now: i64) -> bool {
        now.saturating_sub(self.last_seen) <= heartbeat_timeout(self.heartbeat.interval_millis)
    }
}

/// The deployment of an application that is in force.
#[derive(Clone, Copy)]
pub(super) struct CurrentDeployment<'a> {
    pub key: &'a DeploymentKey,
    pub deployment: &'a Deployment,
}

/// The latest value of each key in the control topic.
#[derive(Clone, Default)]
pub struct ClusterState {
    /// By id. Those that are no longer live stay until the leader removes them.
    pub(super) instances: BTreeMap<String, Instance>,
    pub(super) deployments: BTreeMap<DeploymentKey, Deployment>,
    /// A chunk's content is read only when it is needed.
    pub(super) chunk_offsets: BTreeMap<ChunkKey, i64>,
    /// The keys of the records that this release cannot read.
    pub(super) unreadable_keys: BTreeSet<Bytes>,
    /// These three are by application.
    pub(super) pause_requests: BTreeMap<String, PauseRequest>,
    pub(super) debug_requests: BTreeMap<String, DebugRequest>,
    pub(super) profile_requests: BTreeMap<String, Written<ProfileRequest>>,
    /// By application and instance.
    pub(super) profile_answers: BTreeMap<(String, String), Written<ProfileAnswer>>,
    /// A host has this for a team's topic.
    pub(super) limit: Option<StateLimit>,
}

/// A value, and when it was written.
#[derive(Clone)]
pub(super) struct Written<T> {
    pub value: T,
    pub at: i64,
}

impl ClusterState {
    pub(super) fn with_limit() -> Self {
        Self { limit: Some(StateLimit::default()), ..Self::default() }
    }

    pub(super) fn apply(&mut self, ControlRecord { offset, record, received_at }: ControlRecord) {
        let Some(raw_key) = record.key else { return };
        let key = Key::parse(&raw_key);

        // A value that cannot be read replaces the earlier one too, as a tombstone does.
        self.unreadable_keys.remove(&raw_key);
        if let Some(key) = &key {
            self.remove(key);
        }
        let has_room =
            self.limit.as_mut().is_none_or(|limit| limit.admit(&raw_key, key.as_ref(), record.value.as_ref()));
        let Some(value) = record.value.filter(|_| has_room) else { return };

        let written_at = received_at.or(record.timestamp).unwrap_or(0);
        let is_readable = match key {
            Some(key) => self.insert(key, &value, offset, written_at),
            None => false,
        };
        if !is_readable {
            // A copy does not keep the whole fetched batch in memory.
            self.unreadable_keys.insert(Bytes::copy_from_slice(&raw_key));
        }
    }

    fn remove(&mut self, key: &Key) {
        match key {
            Key::Instance(id) => _ = self.instances.remove(id),
            Key::Deployment(key) => _ = self.deployments.remove(key),
            Key::Chunk(key) => _ = self.chunk_offsets.remove(key),
            Key::Pause(application) => _ = self.pause_requests.remove(application),
            Key::Debug(application) => _ = self.debug_requests.remove(application),
            Key::Profile(application) => _ = self.profile_requests.remove(application),
            Key::Profiled { application, instance } => {
                self.profile_answers.remove(&(application.clone(), instance.clone()));
            }
        }
    }

    /// Says whether the value could be read.
    fn insert(&mut self, key: Key, value: &[u8], offset: i64, written_at: i64) -> bool {
        match key {
            Key::Instance(id) => {
                let Some(heartbeat) = records::decode(value) else { return false };
                self.instances.insert(id.clone(), Instance { id, heartbeat, last_seen: written_at });
            }
            Key::Deployment(key) => {
                let Some(mut deployment) = records::decode::<Deployment>(value) else { return false };
                if deployment.signature.time == 0 {
                    deployment.signature.time = written_at;
                }
                self.deployments.insert(key, deployment);
            }
            Key::Chunk(key) => {
                self.chunk_offsets.insert(key, offset);
            }
            Key::Pause(application) => {
                let Some(request) = records::decode(value) else { return false };
                self.pause_requests.insert(application, request);
            }
            Key::Debug(application) => {
                let Some(request) = records::decode(value) else { return false };
                self.debug_requests.insert(application, request);
            }
            Key::Profile(application) => {
                let Some(value) = records::decode(value) else { return false };
                self.profile_requests.insert(application, Written { value, at: written_at });
            }
            Key::Profiled { application, instance } => {
                let Some(value) = records::decode(value) else { return false };
                self.profile_answers.insert((application, instance), Written { value, at: written_at });
            }
        }
        true
    }

    /// Puts times in the future back to `now`. One from a clock that was ahead would keep a dead instance live.
    pub(super) fn clamp_last_seen(&mut self, now: i64) {
        for instance in self.instances.values_mut() {
            instance.last_seen = instance.last_seen.min(now);
        }
    }

    pub(super) fn live_instances(&self, now: i64) -> impl Iterator<Item = &Instance> {
        self.instances.values().filter(move |instance| instance.is_live(now))
    }

    /// The live instances that have an application, each with what it says of it.
    pub(super) fn statuses_of(&self, application: &str, now: i64) -> Vec<(&Instance, &ApplicationStatus)> {
        let live = self.live_instances(now);
        live.filter_map(|instance| Some((instance, instance.heartbeat.applications.get(application)?))).collect()
    }

    /// The names of the applications that are or were deployed, are paused, or run on a live instance.
    pub fn application_names(&self, now: i64) -> BTreeSet<&str> {
        let running = self.live_instances(now).flat_map(|instance| instance.heartbeat.applications.keys());
        let deployed = self.deployments.keys().map(|key| &key.application);
        running.chain(deployed).chain(self.pause_requests.keys()).map(String::as_str).collect()
    }

    /// A leader that died is live for a while. So of two that claim to lead, this gives the one that was seen last.
    pub(super) fn leader(&self, now: i64) -> Option<&Instance> {
        self.live_instances(now)
            .filter(|instance| instance.heartbeat.is_leader)
            .max_by_key(|instance| instance.last_seen)
    }

    /// Every instance's latest answer about an application, whether the instance is live or not.
    pub(super) fn acks_for(&self, application: &str) -> impl Iterator<Item = &DeploymentAck> {
        self.instances.values().filter_map(move |instance| instance.heartbeat.acks.get(application))
    }

    /// The deployments in force, by application. Some may be deletions.
    pub(super) fn current_deployments(&self) -> BTreeMap<&str, CurrentDeployment<'_>> {
        let mut current = BTreeMap::new();
        // The keys come in ascending order, so an application's greatest stays.
        for (key, deployment) in &self.deployments {
            current.insert(key.application.as_str(), CurrentDeployment { key, deployment });
        }
        current
    }

    pub(super) fn current_deployment(&self, application: &str) -> Option<CurrentDeployment<'_>> {
        self.current_deployments().get(application).copied()
    }

    /// The offsets of those of a file's chunks that are there, in the file's order.
    pub(super) fn chunk_offsets_of(&self, file: &StoredFile) -> Vec<i64> {
        let keys = (0..file.size.div_ceil(CHUNK_BYTES)).map(|number| ChunkKey { digest: file.digest.clone(), number });
        keys.filter_map(|key| self.chunk_offsets.get(&key).copied()).collect()
    }

    /// The digests of the files that some deployment in force needs, now or for a rollback, and of profiles.
    pub(super) fn referenced_digests(&self) -> BTreeSet<&str> {
        let versions = self.current_deployments().into_values().flat_map(|current| current.deployment.kept_versions());
        let profiles = self.profile_answers.values().flat_map(|answer| &answer.value.file);
        versions.flat_map(|version| version.files.values()).chain(profiles).map(|file| file.digest.as_str()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state_of(records: &[(&'static str, &'static str)]) -> ClusterState {
        let mut state = ClusterState::default();
        for (offset, &(key, value)) in (0..).zip(records) {
            let record =
                Record { key: Some(key.into()), value: Some(value.into()), timestamp: Some(1000), ..Record::default() };
            state.apply(ControlRecord { offset, record, received_at: None });
        }
        state
    }

    #[test]
    fn a_deploy_beats_a_rollback_to_its_revision_in_either_order() {
        let mut records = [
            ("deployment/a/10/deploy", r#"{"format":1,"id":"wanted","versions":[]}"#),
            ("deployment/a/10/rollback", r#"{"format":1,"id":"late","versions":[]}"#),
            ("deployment/a/9/deploy", r#"{"format":1,"id":"old","versions":[]}"#),
        ];
        for _ in 0..2 {
            assert_eq!(state_of(&records).current_deployments()["a"].deployment.id, "wanted");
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
        let state = state_of(&[
            ("instance/i", heartbeat),
            ("deployment/a/3/deploy", deployment),
            ("deployment/b/1/deploy", r#"{"format":2}"#),
        ]);
        assert_eq!(state.leader(16_000).unwrap().heartbeat.lag["a"], 7);
        assert_eq!(state.instances["i"].heartbeat.acks["a"].deployment_id, "x");
        assert_eq!(state.live_instances(16_001).count(), 0);
        assert_eq!(state.referenced_digests(), ["d"].into());
        assert_eq!(state.unreadable_keys, ["deployment/b/1/deploy".into()].into());
    }
}
