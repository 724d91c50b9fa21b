//! Refuses names that would give two parts one topic. Kafka takes `.` and `_` in a topic's name for the same.

use std::collections::HashMap;

use super::{Manifest, Part};
use crate::document::Result;

/// The topics that are named after these parts, as Kafka compares them.
fn topics<'p>(application: &str, parts: &'p [Part]) -> impl Iterator<Item = (String, &'p Part)> {
    parts.iter().flat_map(move |part| {
        let state = part.has_state().then(|| format!("{}.changelog", part.state_name()));
        let endings = [format!("{}.replay", part.name)].into_iter().chain(state);
        endings.map(move |ending| (format!("{application}.{ending}").replace('.', "_"), part))
    })
}

pub fn check_within(application: &str, parts: &[Part]) -> Result<()> {
    let mut renamed = HashMap::new();
    for (part, old) in parts.iter().filter_map(|part| Some((part, part.renamed_from.as_ref()?))) {
        if *old != part.name && parts.iter().any(|other| other.name == *old) {
            return Err(part.at.invalid(format_args!("`renamedFrom` names `{old}`, which is still a part")));
        }
        if let Some(other) = renamed.insert(old, &part.name) {
            return Err(part.at.invalid(format_args!("`{other}` is also renamed from `{old}`")));
        }
    }
    let mut taken = HashMap::new();
    for (topic, part) in topics(application, parts) {
        if let Some(other) = taken.insert(topic, part) {
            return Err(collision(part, format_args!("`{}`", other.name)));
        }
    }
    Ok(())
}

pub fn check_between(application: &Manifest, other: &Manifest) -> Result<()> {
    if !application.name.starts_with(&other.name) && !other.name.starts_with(&application.name) {
        return Ok(());
    }
    let taken: HashMap<_, _> = topics(&other.name, &other.parts).collect();
    match topics(&application.name, &application.parts).find_map(|(topic, part)| Some((part, taken.get(&topic)?))) {
        Some((part, theirs)) => {
            Err(collision(part, format_args!("`{}` in the application `{}` at {}", theirs.name, other.name, theirs.at)))
        }
        None => Ok(()),
    }
}

fn collision(part: &Part, other: std::fmt::Arguments) -> crate::document::Invalid {
    part.at.invalid(format_args!(
        "the topics of `{}` would collide with those of {other}, since Kafka takes `.` and `_` for the same; rename one",
        part.name
    ))
}
