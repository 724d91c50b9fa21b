//! Refuses parts and applications that would claim the same name, topic or aggregate type.
//!
//! Kafka takes `.` and `_` in a topic's name for the same, so names that differ may still collide.

use std::collections::HashMap;

use super::model::{Manifest, Part};
use super::{loops, metric_conflicts};
use crate::document::{Invalid, Result};

/// Checks the parts of one application against each other.
pub fn check_within(application: &str, parts: &[Part]) -> Result<()> {
    check_renames(parts)?;
    metric_conflicts::check_within(application, parts)?;

    let mut owners = HashMap::new();
    for part in parts {
        for topic in topics_named_after(application, part) {
            if let Some(other) = owners.insert(topic, part) {
                return Err(collision(part, &format!("`{}`", other.name)));
            }
        }
    }
    Ok(())
}

/// Refuses an application that would share a name, a topic of its own, a metric or an aggregate type with one of
/// `others`, or make a loop with them that nothing can end.
pub fn check_against<'a>(manifest: &'a Manifest, others: impl IntoIterator<Item = &'a Manifest>) -> Result<()> {
    let mut all_parts = vec![manifest.parts.as_slice()];
    for other in others {
        if other.name == manifest.name {
            return Err(manifest
                .at
                .invalid(format_args!("the application `{}` is also defined at {}", other.name, other.at)));
        }
        check_topics_between(manifest, other)?;
        check_aggregate_types_between(manifest, other)?;
        metric_conflicts::check_between(manifest, other)?;
        all_parts.push(&other.parts);
    }
    loops::check(&all_parts)
}

fn check_renames(parts: &[Part]) -> Result<()> {
    let mut new_names = HashMap::new();
    for part in parts {
        let Some(old_name) = &part.renamed_from else { continue };
        if *old_name != part.name && parts.iter().any(|other| other.name == *old_name) {
            return Err(part.at.invalid(format_args!("`renamedFrom` names `{old_name}`, which is still a part")));
        }
        if let Some(other) = new_names.insert(old_name, &part.name) {
            return Err(part.at.invalid(format_args!("`{other}` is also renamed from `{old_name}`")));
        }
    }
    Ok(())
}

fn check_topics_between(manifest: &Manifest, other: &Manifest) -> Result<()> {
    // A topic's name starts with its application's, so most pairs cannot collide.
    if !manifest.name.starts_with(&other.name) && !other.name.starts_with(&manifest.name) {
        return Ok(());
    }

    let mut owners = HashMap::new();
    for part in &other.parts {
        for topic in topics_named_after(&other.name, part) {
            owners.insert(topic, part);
        }
    }
    for part in &manifest.parts {
        for topic in topics_named_after(&manifest.name, part) {
            if let Some(owner) = owners.get(&topic) {
                return Err(collision(
                    part,
                    &format!("`{}` in the application `{}` at {}", owner.name, other.name, owner.at),
                ));
            }
        }
    }
    Ok(())
}

fn check_aggregate_types_between(manifest: &Manifest, other: &Manifest) -> Result<()> {
    for (part, aggregate) in manifest.aggregates() {
        let aggregate_type = &aggregate.aggregate_type;
        if other.aggregates().any(|(_, theirs)| theirs.aggregate_type == *aggregate_type) {
            let owner = format!("the application `{}` at {}", other.name, other.at);
            return Err(part.at.invalid(format_args!("the aggregate type `{aggregate_type}` belongs to {owner}")));
        }
    }
    Ok(())
}

/// The topics that are named after a part, as Kafka compares them.
fn topics_named_after(application: &str, part: &Part) -> Vec<String> {
    let mut endings = vec![format!("{}.replay", part.name)];
    if part.has_state() {
        endings.push(format!("{}.changelog", part.state_name()));
    }
    endings.iter().map(|ending| format!("{application}.{ending}").replace('.', "_")).collect()
}

fn collision(part: &Part, other: &str) -> Invalid {
    part.at.invalid(format_args!(
        "the topics of `{}` would collide with those of {other}, since Kafka takes `.` and `_` for the same; rename one",
        part.name
    ))
}
