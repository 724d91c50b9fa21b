//! The host's side of `weir profile`: samples for as long as a request says, and answers in the request's topic.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::link::ControlLink;
use super::member::ClusterMember;
use super::records::{self, Key, ProfileAnswer, ProfileRequest, StoredFile};
use crate::sandbox::Profiling;
use crate::telemetry::clock;

pub const MAX_PROFILE_TIME: Duration = Duration::from_secs(300);
/// How long the leader leaves a request or an answer in its topic.
pub(super) const KEPT_TIME: Duration = Duration::from_secs(600);
/// A request that is older when a host first sees it has nobody waiting for it.
const MAX_REQUEST_AGE_MILLIS: i64 = 10_000;
const MAX_PROFILES_PER_TOPIC: usize = 2;

/// The profiles that this host takes.
pub(super) struct Profiler {
    /// The id of each request that is in a topic, by team and application.
    seen: BTreeMap<(Option<String>, String), String>,
    running: Vec<Running>,
}

struct Running {
    link: Arc<ControlLink>,
    application: String,
    request_id: String,
    profiling: Profiling,
    ends_at: Instant,
}

impl Profiler {
    pub fn new() -> Self {
        Self { seen: BTreeMap::new(), running: Vec::new() }
    }

    pub fn poll(&mut self, member: &ClusterMember) {
        let (config, now) = (member.config(), clock::millis());
        let seen_before = std::mem::take(&mut self.seen);
        for link in member.links() {
            let requests = link.state.lock().as_ref().map(|state| state.profile_requests.clone());
            for (application, request) in requests.unwrap_or_default() {
                let key = (link.team.clone(), application);
                let is_new = seen_before.get(&key) != Some(&request.value.id);
                if is_new && now.saturating_sub(request.at) < MAX_REQUEST_AGE_MILLIS && link.sees(&config, &key.1) {
                    self.start(member, &link, &key.1, &request.value);
                }
                self.seen.insert(key, request.value.id);
            }
        }

        for running in self.running.extract_if(.., |running| Instant::now() >= running.ends_at) {
            let (guests, file) = running.profiling.finish();
            let answer = ProfileAnswer { request_id: running.request_id, guests, ..ProfileAnswer::default() };
            send_answer(member, &running.link, &running.application, answer, &file);
        }
    }

    fn start(&mut self, member: &ClusterMember, link: &Arc<ControlLink>, application: &str, request: &ProfileRequest) {
        let Some(status) = member.supervisor.status(application) else { return };
        let parts = status.revision.compiled.manifest.parts.iter();
        let mut with_guests: Vec<_> =
            parts.filter(|part| !part.kind.guests().is_empty()).map(|part| part.written_name()).collect();
        with_guests.dedup();

        // A new request for an application takes the place of the one before, whose answer it would replace.
        self.running.retain(|running| !(Arc::ptr_eq(&running.link, link) && running.application == application));
        let refusal = if with_guests.is_empty() {
            Some(format!("{application} has no guest; `weir top` shows the time in its parts"))
        } else if request.part.as_ref().is_some_and(|part| !with_guests.contains(&part.as_str())) {
            Some(format!("{application} has no such part with a guest; write one of {}", with_guests.join(", ")))
        } else if self.running.iter().filter(|running| Arc::ptr_eq(&running.link, link)).count()
            >= MAX_PROFILES_PER_TOPIC
        {
            Some(format!("{MAX_PROFILES_PER_TOPIC} other profiles are being taken; try again later"))
        } else {
            None
        };
        if refusal.is_some() {
            let answer = ProfileAnswer { request_id: request.id.clone(), refusal, ..ProfileAnswer::default() };
            return send_answer(member, link, application, answer, &[]);
        }

        self.running.push(Running {
            link: link.clone(),
            application: application.into(),
            request_id: request.id.clone(),
            profiling: member.services().sandbox.profiles.start(application, request.part.as_deref()),
            ends_at: Instant::now() + Duration::from_millis(request.millis).min(MAX_PROFILE_TIME),
        });
    }
}

fn send_answer(member: &ClusterMember, link: &ControlLink, application: &str, mut answer: ProfileAnswer, file: &[u8]) {
    let mut outbox = link.outbox.lock();
    // While an earlier file waits to be written this one is left out, so that the outbox stays bounded.
    if !file.is_empty() && !outbox.keys().any(|key| matches!(key, Key::Chunk(_))) {
        let stored = answer.file.insert(StoredFile::of(file));
        outbox.extend(stored.chunks(file).map(|(key, content)| (Key::Chunk(key), records::encode_chunk(content))));
    }
    let key = Key::Profiled { application: application.into(), instance: member.id.clone() };
    outbox.insert(key, records::encode(&answer));
}
