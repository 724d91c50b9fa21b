//! The commands' side of `weir debug` and `weir profile`: asks every instance, and waits for them all.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};

use super::chunks::read_file;
use super::client::ControlClient;
use super::records::{DebugRequest, Key, ProfileAnswer, ProfileRequest};
use crate::sandbox::GuestProfile;
use crate::telemetry::clock;

/// No instance writes a larger profile.
const MAX_FILE_BYTES: usize = 256 << 20;

/// What the instances have sampled.
pub struct ClusterProfile {
    /// Those of all instances. One guest may be here once for each.
    pub guests: Vec<GuestProfile>,
    pub instances: usize,
    /// That of the guest with the most samples, if any guest ran.
    pub file: Option<ProfileFile>,
}

/// A profile for the Firefox Profiler.
pub struct ProfileFile {
    pub instance: String,
    pub part: String,
    pub content: Vec<u8>,
}

impl ControlClient {
    /// Waits until each instance that runs the application has put the request in force. Says how many they are.
    pub fn debug(&mut self, application: &str, request: &DebugRequest, timeout: Duration) -> Result<usize> {
        self.instances_with(application)?;
        self.put(&Key::Debug(application.into()), request)?;

        self.await_instances(application, timeout, |status| {
            status.debug.as_ref() == Some(request).filter(|request| clock::millis() < request.until)
        })
    }

    /// `timeout` is how long the instances may take to answer once the time is over.
    pub fn profile(
        &mut self,
        application: &str,
        part: Option<String>,
        time: Duration,
        timeout: Duration,
    ) -> Result<ClusterProfile> {
        let instances = self.instances_with(application)?;
        let request = ProfileRequest { id: uuid::Uuid::new_v4().to_string(), part, millis: time.as_millis() as u64 };
        self.put(&Key::Profile(application.into()), &request)?;

        let deadline = Instant::now() + time + timeout;
        let mut answers = Vec::new();
        for instance in instances {
            answers.extend(self.await_answer(application, &instance, &request, deadline)?.map(|it| (instance, it)));
        }

        let busiest =
            answers.iter().filter_map(|(instance, it)| Some((instance, it.guests.first()?, it.file.as_ref()?)));
        let mut file = None;
        if let Some((instance, guest, stored)) = busiest.max_by_key(|(_, guest, _)| guest.samples) {
            ensure!(stored.size <= MAX_FILE_BYTES, "the profile of instance {instance} is too large");
            let content = read_file(&self.topic, stored, &self.state.chunk_offsets_of(stored))?;
            let content =
                content.map_err(|problem| anyhow!("the profile of instance {instance} is lost: {problem}"))?;
            file = Some(ProfileFile { instance: instance.clone(), part: guest.part.clone(), content });
        }
        Ok(ClusterProfile {
            instances: answers.len(),
            guests: answers.into_iter().flat_map(|(_, it)| it.guests).collect(),
            file,
        })
    }

    /// Gives none if the instance no longer has the application.
    fn await_answer(
        &mut self,
        application: &str,
        instance: &str,
        request: &ProfileRequest,
        deadline: Instant,
    ) -> Result<Option<ProfileAnswer>> {
        let key = (application.to_owned(), instance.to_owned());
        loop {
            if let Some(answer) = self.state.profile_answers.get(&key).filter(|it| it.value.request_id == request.id) {
                match &answer.value.refusal {
                    Some(refusal) => bail!("instance {instance} takes no profile: {refusal}"),
                    None => return Ok(Some(answer.value.clone())),
                }
            }
            if self.state.statuses_of(application, clock::millis()).iter().all(|(other, _)| other.id != instance) {
                return Ok(None);
            }
            ensure!(Instant::now() < deadline, "instance {instance} has sent no profile; see its log");
            self.poll()?;
        }
    }

    /// The ids of the live instances that have an application. There must be one.
    fn instances_with(&self, application: &str) -> Result<Vec<String>> {
        self.require_known(application)?;
        let statuses = self.state.statuses_of(application, clock::millis());
        let among = self.topic.team.as_ref().map(|team| format!(" for the team {team}")).unwrap_or_default();
        ensure!(!statuses.is_empty(), "no instance runs {application}{among}; `weir status` lists what runs");
        Ok(statuses.iter().map(|(instance, _)| instance.id.clone()).collect())
    }
}
