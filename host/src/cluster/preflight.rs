//! What a host checks before it runs a deployed version, so that the deployer hears of a refusal.

use crate::document::Invalid;
use crate::kafka::{self, Kafka, NeededRights};
use crate::layout::{Change, Layout, plan_change};
use crate::manifest::Manifest;
use crate::parts::Topology;
use crate::runtime::{Services, State, Status, Supervisor};

/// Why a version should not run on this host.
pub struct Refusal {
    pub error: Invalid,
    /// What may yet appear in Kafka, after which the version is worth another try.
    pub awaited: Option<Awaited>,
}

/// What a refused version lacks in Kafka.
pub struct Awaited {
    topics: Vec<String>,
    /// None if it lacks only topics.
    rights: Option<Box<NeededRights>>,
}

impl From<Invalid> for Refusal {
    fn from(error: Invalid) -> Self {
        Self { error, awaited: None }
    }
}

impl Awaited {
    pub fn has_appeared(&self, kafka: &Kafka) -> bool {
        matches!(describe_missing_topics(kafka, &self.topics), Ok(None))
            && self.rights.as_ref().is_none_or(|rights| matches!(kafka.describe_denied(rights), Ok(None)))
    }
}

/// The version that runs is not given up for one that could only wait or stop.
pub fn check_replacement(supervisor: &Supervisor, manifest: &Manifest, running: &Status) -> Result<(), Refusal> {
    let (services, compiled) = (&supervisor.services, &running.revision.compiled);
    check_rights(supervisor, manifest)?;
    check_topics(services, manifest, &required_topics(&compiled.manifest, &compiled.topology))?;

    // The supervisor checks the layout too, but only once a worker has read the stored one.
    if matches!(running.health.state, State::Running | State::Throttled) {
        return Ok(());
    }
    check_layout(services, manifest)
}

/// Refuses a version that Kafka does not authorize, or of which it cannot be asked.
pub fn check_rights(supervisor: &Supervisor, manifest: &Manifest) -> Result<(), Refusal> {
    let Some(reason) = supervisor.describe_denied(manifest).unwrap_or_else(|failure| Some(failure.to_string())) else {
        return Ok(());
    };
    let rights = NeededRights::of(&Topology::new(manifest, &supervisor.services.config()), manifest.table_topics());
    Err(Refusal {
        error: masked_error(manifest, reason),
        awaited: Some(Awaited { topics: Vec::new(), rights: Some(rights.into()) }),
    })
}

/// The quick part of [`check_rights`], for a host's start.
pub fn check_rights_on_topics(supervisor: &Supervisor, manifest: &Manifest) -> Result<(), Refusal> {
    let services = &supervisor.services;
    let rights = NeededRights::of(&Topology::new(manifest, &services.config()), manifest.table_topics());
    match services.clients_for(manifest)?.kafka.denied_on_topics(&rights.topics) {
        Ok(denied) if denied.is_empty() => Ok(()),
        _ => check_rights(supervisor, manifest),
    }
}

/// Looks for the topics that the manifest names, apart from those in `known`.
pub fn check_topics(services: &Services, manifest: &Manifest, known: &[&str]) -> Result<(), Refusal> {
    let topology = Topology::new(manifest, &services.config());
    let mut topics = required_topics(manifest, &topology);
    topics.retain(|topic| !known.contains(topic));

    let reason = match describe_missing_topics(&services.clients_for(manifest)?.kafka, &topics) {
        Ok(None) => return Ok(()),
        Ok(Some(missing)) => missing,
        Err(failure) => failure.to_string(),
    };
    let awaited = Awaited { topics: topics.into_iter().map(str::to_owned).collect(), rights: None };
    Err(Refusal { error: masked_error(manifest, reason), awaited: Some(awaited) })
}

/// The topics that must exist before a version can run.
pub fn required_topics<'a>(manifest: &'a Manifest, topology: &'a Topology) -> Vec<&'a str> {
    let mut topics = topology.named_topics();
    for topic in manifest.table_topics() {
        if !topics.contains(&topic) {
            topics.push(topic);
        }
    }
    topics
}

/// Refuses a version that cannot follow the layout that is stored.
pub fn check_layout(services: &Services, manifest: &Manifest) -> Result<(), Refusal> {
    let Some(stored) = stored_layout(services, &manifest.name) else { return Ok(()) };
    match plan_change(&stored, &Layout::of(manifest)) {
        Change::Refuse(reason) => Err(masked_error(manifest, reason).into()),
        _ => Ok(()),
    }
}

/// Gives nothing on a failure too. A worker reads the layout again before it joins its group, and reports that.
pub fn stored_layout(services: &Services, application: &str) -> Option<Layout> {
    let config = services.config();
    let clients = services.clients_of(config.teams.team_of(application))?;
    clients.kafka.stored_layout(&format!("{}.{application}", config.prefix())).ok().flatten()
}

/// Says which of these topics are missing, if any are.
pub fn describe_missing_topics(kafka: &Kafka, topics: &[impl AsRef<str>]) -> kafka::Result<Option<String>> {
    if topics.is_empty() {
        return Ok(None);
    }
    let names: Vec<_> = topics.iter().map(AsRef::as_ref).collect();
    Ok(kafka::describe_missing(&names, &kafka.partition_counts(&names)?))
}

/// A topic's name or a key may come from the config, and a refusal goes into the heartbeat.
fn masked_error(manifest: &Manifest, reason: String) -> Invalid {
    manifest.secrets.mask_error(manifest.at.invalid(reason))
}
