//! What hosts will make of a version, as far as that can be told from outside its group.

use serde_json::Value;

use crate::config::{Config, MASK};
use crate::kafka::{self, Kafka};
use crate::layout::{Change, Layout, plan_change};
use crate::manifest::Manifest;
use crate::parts::Topology;

/// The fields of a part that neither its layout nor its topics depend on.
const NEUTRAL_FIELDS: [&str; 7] = ["commands", "component", "grace", "jq", "onError", "settings", "window"];

pub enum Plan {
    Start,
    Change(Change),
    /// With the reason. Hosts make their own plan in any case.
    Unknown(String),
}

impl std::fmt::Display for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Start => f.write_str("start"),
            Self::Change(change) => change.fmt(f),
            Self::Unknown(reason) => write!(f, "not known here, since {reason}"),
        }
    }
}

impl Plan {
    pub(super) fn refusal(reason: String) -> Self {
        Self::Change(Change::Refuse(reason))
    }

    /// For a deployer, who may lack the hosts' parameters, their `groupIdSuffix` and their ACLs.
    pub(super) fn make(kafka: &Kafka, config: &Config, application: &Manifest, is_deployed: bool) -> Self {
        if application.has_stand_ins && graph_has_parameters(&application.shown) {
            return Self::Unknown("its graph depends on the hosts' `config:` parameters".into());
        }
        let topology = Topology::new(application, config);
        // A host checks the topics again, so one that this user may not see is no obstacle.
        if let Ok(Some(reason)) = lack_of(kafka, &topology.named_topics()) {
            return Self::refusal(application.secrets.mask(&reason).into_owned());
        }
        match kafka.stored_layout(&topology.prefix) {
            Err(failure) => Self::Unknown(failure.to_string()),
            Ok(None) if is_deployed => Self::Unknown("no host of this release has started it".into()),
            Ok(None) => Self::Start,
            Ok(Some(stored)) => {
                match plan_change(&stored, &Layout { group: stored.group.clone(), ..Layout::of(application) }) {
                    Change::Swap if !is_deployed => Self::Start,
                    Change::Refuse(reason) => Self::refusal(application.secrets.mask(&reason).into_owned()),
                    change => Self::Change(change),
                }
            }
        }
    }
}

/// Names those of these topics that are missing, if any are.
pub(super) fn lack_of(kafka: &Kafka, topics: &[impl AsRef<str>]) -> kafka::Result<Option<String>> {
    if topics.is_empty() {
        return Ok(None);
    }
    let names: Vec<_> = topics.iter().map(AsRef::as_ref).collect();
    Ok(kafka::name_missing(&names, &kafka.partition_counts(&names)?))
}

/// `shown` is a manifest with its `config:` parameters masked.
fn graph_has_parameters(shown: &Value) -> bool {
    let is_masked = |value: &Value| value.to_string().contains(MASK);
    let part_has_some = |part: &Value| match part.as_object() {
        Some(fields) => fields.iter().any(|(name, value)| !NEUTRAL_FIELDS.contains(&&**name) && is_masked(value)),
        None => true,
    };
    shown["parts"].as_array().is_none_or(|parts| parts.iter().any(part_has_some))
}
