//! Both sides of `weir pause` and `weir resume`. An application is paused while some control topic says so.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};

use super::client::ControlClient;
use super::records::{ApplicationStatus, Key, PauseRequest};
use super::signature::Signature;
use super::state::ClusterState;
use crate::runtime::{PauseOrder, PauseOrders, State};
use crate::telemetry::{clock, cut};

/// The description goes into heartbeats, and a team can write any name.
const MAX_DESCRIPTION_BYTES: usize = 300;

impl PauseRequest {
    /// `team` has the topic that the request is in.
    pub(super) fn describe(&self, team: Option<&str>) -> String {
        let team = team.map(|team| format!(" for the team {team}")).unwrap_or_default();
        cut(&format!("paused{team} {}", self.signature), MAX_DESCRIPTION_BYTES).into_owned()
    }
}

/// What a host's workers must do about the requests in a team's topic, or with none in the operator's.
pub(super) fn pause_orders(state: &ClusterState, team: Option<&str>) -> PauseOrders {
    let order_of = |request: &PauseRequest| PauseOrder {
        id: request.id.clone(),
        description: request.describe(team),
        topics_to_drain: request.drain.clone(),
    };
    state.pause_requests.iter().map(|(name, request)| (name.clone(), Arc::new(order_of(request)))).collect()
}

// Each of these waits until every instance that has the application has followed, and says how many they are.
impl ControlClient {
    pub fn pause(&mut self, application: &str, timeout: Duration) -> Result<usize> {
        self.require_known(application)?;
        self.request_pause(application, Vec::new())?;
        self.await_instances(application, timeout, |status| status.state == State::Paused && status.pause.is_some())
    }

    /// Has the workers of a paused application process what some topics hold. It fails if one stops instead.
    pub fn drain(&mut self, application: &str, topics: Vec<String>, timeout: Duration) -> Result<usize> {
        let id = self.request_pause(application, topics)?;
        let drained = self.await_instances(application, timeout, |status| status.pause.as_ref() == Some(&id));
        let statuses = self.state.statuses_of(application, clock::millis());
        let stopped = statuses.iter().find(|(_, status)| status.state == State::Stopped);
        let stop = stopped.map(|(_, status)| anyhow!("it has stopped: {}", status.detail.clone().unwrap_or_default()));

        self.pause(application, timeout)?;
        stop.map_or(drained, Err)
    }

    pub fn resume(&mut self, application: &str, timeout: Duration) -> Result<usize> {
        self.require_known(application)?;
        let statuses = self.state.statuses_of(application, clock::millis());
        let paused = statuses.iter().find(|(_, status)| status.state == State::Paused);
        let own_id = self.state.pause_requests.get(application).map(|request| &request.id);
        if let Some((_, status)) = paused.filter(|(_, status)| self.is_paused_by_other(status, own_id)) {
            let advice = match &self.topic.team {
                Some(_) => "the operator has paused it, and only the operator can resume it",
                None => "give `--team` to resume it",
            };
            bail!("{application} is {}; {advice}", status.detail.clone().unwrap_or_default());
        }

        let own_id = own_id.cloned();
        self.forget_pause(application)?;
        let is_resumed = |status: &ApplicationStatus| match &status.pause {
            Some(id) => Some(id) != own_id.as_ref(),
            None => status.state != State::Paused,
        };
        self.await_instances(application, timeout, is_resumed)
    }

    pub fn forget_pause(&mut self, application: &str) -> Result<()> {
        self.delete(&Key::Pause(application.into()))
    }

    pub fn is_paused(&self, application: &str) -> bool {
        self.state.pause_requests.contains_key(application)
    }

    /// Whether an instance follows the request of another topic. The operator's own would come before a team's.
    fn is_paused_by_other(&self, status: &ApplicationStatus, own_id: Option<&String>) -> bool {
        let is_other = status.pause.is_some() && status.pause.as_ref() != own_id;
        is_other && (own_id.is_none() || self.topic.team.is_some())
    }

    /// Gives the request's id. One that is there already keeps its signature, and its id if it asks the same.
    fn request_pause(&mut self, application: &str, drain: Vec<String>) -> Result<String> {
        let earlier = self.state.pause_requests.get(application);
        if let Some(earlier) = earlier.filter(|earlier| earlier.drain.is_empty() && drain.is_empty()) {
            return Ok(earlier.id.clone());
        }

        let signature = earlier.map_or_else(Signature::of_this_user, |earlier| earlier.signature.clone());
        let request = PauseRequest { id: uuid::Uuid::new_v4().to_string(), signature, drain };
        self.put(&Key::Pause(application.into()), &request)?;
        Ok(request.id)
    }

    pub(super) fn await_instances(
        &mut self,
        application: &str,
        timeout: Duration,
        has_followed: impl Fn(&ApplicationStatus) -> bool,
    ) -> Result<usize> {
        let deadline = Instant::now() + timeout;
        loop {
            let statuses = self.state.statuses_of(application, clock::millis());
            let Some((late, status)) = statuses.iter().find(|(_, status)| !has_followed(status)) else {
                return Ok(statuses.len());
            };
            let detail = status.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            ensure!(
                Instant::now() < deadline,
                "instance {} has not followed in {timeout:?}; there it is {}{detail}",
                late.id,
                status.state
            );
            self.poll()?;
        }
    }
}
