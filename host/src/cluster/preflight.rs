//! What a host checks before it runs a deployed version, so that the deployer hears of a refusal.

use crate::document::Invalid;
use crate::kafka::{self, Kafka};
use crate::layout::{Change, Layout, plan_change};
use crate::manifest::Manifest;
use crate::parts::Topology;
use crate::runtime::{Services, State, Status};

/// Why a version should not run on this host.
pub struct Refusal {
    pub error: Invalid,
    /// If there are any, the version is worth another try once they all exist.
    pub awaited_topics: Vec<String>,
}

impl From<Invalid> for Refusal {
    fn from(error: Invalid) -> Self {
        Self { error, awaited_topics: Vec::new() }
    }
}

/// The version that runs is not given up for one that could only wait or stop.
pub fn check_replacement(services: &Services, manifest: &Manifest, running: &Status) -> Result<(), Refusal> {
    let compiled = &running.revision.compiled;
    check_topics(services, manifest, &required_topics(&compiled.manifest, &compiled.topology))?;
    // The supervisor checks the layout too, but only once a worker has read the stored one.
    if running.health.state == State::Running {
        return Ok(());
    }
    check_layout(services, manifest)
}

/// Looks for the topics that the manifest names, apart from those in `known`.
pub fn check_topics(services: &Services, manifest: &Manifest, known: &[&str]) -> Result<(), Refusal> {
    let topology = Topology::new(manifest, &services.config);
    let mut topics = required_topics(manifest, &topology);
    topics.retain(|topic| !known.contains(topic));

    let reason = match describe_missing_topics(&services.kafka, &topics) {
        Ok(None) => return Ok(()),
        Ok(Some(missing)) => missing,
        // Where there are ACLs, a misspelt name is one that this user may not see.
        Err(failure) => failure.to_string(),
    };
    let awaited_topics = topics.into_iter().map(str::to_owned).collect();
    Err(Refusal { error: masked_error(manifest, reason), awaited_topics })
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
    let prefix = format!("{}.{application}", services.config.prefix());
    services.kafka.stored_layout(&prefix).ok().flatten()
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
