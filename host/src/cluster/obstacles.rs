//! What a host checks before it runs a deployed version, so that the deployer hears of it.

use super::plan::lack_of;
use crate::document::Invalid;
use crate::layout::{Change, Layout, plan_change};
use crate::manifest::Manifest;
use crate::parts::Topology;
use crate::runtime::{Services, State, Status};

pub type Checked = Result<(), Obstacle>;

/// Why a version should not run.
pub struct Obstacle {
    pub error: Invalid,
    /// It passes once these exist.
    pub awaited_topics: Vec<String>,
}

impl From<Invalid> for Obstacle {
    fn from(error: Invalid) -> Self {
        Self { error, awaited_topics: Vec::new() }
    }
}

/// The version that runs is not given up for one that could only wait or stop.
pub fn check_replacement(services: &Services, application: &Manifest, running: &Status) -> Checked {
    check_topics(services, application, &running.revision.compiled.topology.named_topics())?;
    // The supervisor makes the same check, but only once a worker has read the stored layout.
    if running.health.state == State::Running { Ok(()) } else { check_layout(services, application) }
}

/// Looks for the topics that it names, apart from those in `known`.
pub fn check_topics(services: &Services, application: &Manifest, known: &[&str]) -> Checked {
    let topology = Topology::new(application, &services.config);
    let mut topics = topology.named_topics();
    topics.retain(|topic| !known.contains(topic));
    // Where there are ACLs, a misspelt name is one that this user may not see.
    match lack_of(&services.kafka, &topics).unwrap_or_else(|failure| Some(failure.to_string())) {
        Some(reason) => {
            let awaited_topics = topics.into_iter().map(str::to_owned).collect();
            Err(Obstacle { error: refusal(application, reason), awaited_topics })
        }
        None => Ok(()),
    }
}

pub fn check_layout(services: &Services, application: &Manifest) -> Checked {
    match stored_layout(services, &application.name).map(|stored| plan_change(&stored, &Layout::of(application))) {
        Some(Change::Refuse(reason)) => Err(refusal(application, reason).into()),
        _ => Ok(()),
    }
}

/// A worker reads it again before it joins its group, and reports any failure.
pub fn stored_layout(services: &Services, application: &str) -> Option<Layout> {
    services.kafka.stored_layout(&format!("{}.{application}", services.config.prefix())).ok()?
}

/// A topic's name or a key may come from the config, and a refusal goes into the heartbeat.
fn refusal(application: &Manifest, reason: String) -> Invalid {
    application.secrets.mask_error(application.at.invalid(reason))
}
