//! What hosts will make of a version, as far as that can be told from outside its group.

use std::fmt;

use super::preflight::{describe_missing_topics, required_topics};
use crate::config::{Config, MASK};
use crate::kafka::Kafka;
use crate::layout::{Change, Layout, Unfinished, plan_change};
use crate::manifest::Manifest;
use crate::parts::Topology;

/// The fields of a part that neither its layout nor its topics depend on.
const FIELDS_OUTSIDE_LAYOUT: [&str; 9] =
    ["commands", "component", "grace", "jq", "onError", "settings", "staleness", "tables", "window"];

/// What a deployer expects the hosts to do. They make their own plan in any case.
pub enum DeploymentPlan {
    Start,
    Change(Change),
    Unknown { reason: String },
}

impl fmt::Display for DeploymentPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => f.write_str("start"),
            Self::Change(change) => change.fmt(f),
            Self::Unknown { reason } => write!(f, "not known here, since {reason}"),
        }
    }
}

impl DeploymentPlan {
    pub fn refusal(reason: String) -> Self {
        Self::Change(Change::Refuse(reason))
    }

    /// The plan from two manifests alone, with no regard to what is stored.
    pub fn between(old: &Manifest, new: &Manifest, config: &Config) -> Self {
        let layout = Layout::of(new);
        let is_swappable = Topology::new(old, config).is_swappable_with(&Topology::new(new, config));
        match plan_change(&Layout::of(old), &layout) {
            Change::Swap if !is_swappable => Self::Change(Change::Restart { drain: Vec::new(), layout }),
            Change::Refuse(reason) => Self::refusal(new.secrets.mask(&reason).into_owned()),
            change => Self::Change(change),
        }
    }

    /// One word for it.
    pub fn action(&self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Change(Change::Swap) => "swap",
            Self::Change(Change::Restart { .. }) => "restart",
            Self::Change(Change::Refuse(_)) => "refused",
            Self::Unknown { .. } => "unknown",
        }
    }

    /// Plans as a deployer, who may lack the hosts' parameters, their `groupIdSuffix` and their ACLs.
    pub(super) fn make(kafka: &Kafka, config: &Config, manifest: &Manifest, is_deployed: bool) -> Self {
        if manifest.has_stand_ins && graph_has_parameters(manifest) {
            return Self::Unknown { reason: "its graph depends on the hosts' `config:` parameters".into() };
        }

        let topology = Topology::new(manifest, config);
        // A host checks the topics again, so a failure to see them with this user's rights is no reason to refuse.
        if let Ok(Some(reason)) = describe_missing_topics(kafka, &required_topics(manifest, &topology)) {
            return Self::refusal(manifest.secrets.mask(&reason).into_owned());
        }

        let positions = match kafka.read_positions(&topology.prefix) {
            Ok(positions) => positions.unwrap_or_default(),
            Err(failure) => return Self::Unknown { reason: failure.to_string() },
        };
        if let Some(command @ Unfinished::Purge) = positions.unfinished {
            return Self::refusal(command.describe(&manifest.name));
        }
        let stored = match positions.layout {
            Some(stored) => stored,
            None if is_deployed => return Self::Unknown { reason: "no host of this release has started it".into() },
            None => return Self::Start,
        };

        let wanted = Layout { group: stored.group.clone(), ..Layout::of(manifest) };
        match plan_change(&stored, &wanted) {
            Change::Swap if !is_deployed => Self::Start,
            Change::Refuse(reason) => Self::refusal(manifest.secrets.mask(&reason).into_owned()),
            change => Self::Change(change),
        }
    }
}

/// What is shown of a manifest has its `config:` parameters masked. Even a whole part, or the list, may be one.
fn graph_has_parameters(manifest: &Manifest) -> bool {
    // A command's preprocessor has a place in the layout.
    let has_sections = manifest.aggregates().any(|(_, aggregate)| aggregate.has_sections);
    let is_in_layout = |name: &str| !FIELDS_OUTSIDE_LAYOUT.contains(&name) || (name == "commands" && has_sections);

    let Some(parts) = manifest.shown["parts"].as_array() else { return true };
    for part in parts {
        let Some(fields) = part.as_object() else { return true };
        for (name, value) in fields {
            if is_in_layout(name) && value.to_string().contains(MASK) {
                return true;
            }
        }
    }
    false
}
