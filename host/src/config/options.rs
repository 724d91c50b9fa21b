//! Settings by name, each of which knows its line, so that a fault that shows later can still point there.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::jaas;
use crate::document::{Invalid, Location, Node};

/// The value of an entry under `kafka`, or of an option in a JAAS string.
#[derive(Clone)]
pub struct Setting {
    pub value: String,
    /// What an error calls it.
    label: String,
    at: Location,
}

impl Setting {
    pub fn invalid(&self, problem: impl Display) -> Invalid {
        self.at.invalid(format_args!("{}: {problem}", self.label))
    }

    pub(super) fn no_effect_warning(&self, reason: &str) -> Invalid {
        self.at.invalid(format_args!("{} has no effect: {reason}", self.label))
    }

    /// The value without the white space around it, such as the line end of a secret that came from a file.
    pub(super) fn trimmed(&self) -> String {
        self.value.trim().to_owned()
    }

    /// The last part of a Java class's name.
    pub(super) fn class_name(&self) -> &str {
        self.value.trim().rsplit('.').next().unwrap_or_default()
    }
}

/// A set of settings. One that is empty counts as absent, as it does in templates for Java.
#[derive(Clone, Default)]
pub(super) struct Options(BTreeMap<String, Setting>);

impl Options {
    /// The entries of the section `kafka` that are text.
    pub fn in_section(kafka: Option<&Node>) -> Self {
        let mut settings = BTreeMap::new();
        for (path, node) in kafka.map(Node::leaves).unwrap_or_default() {
            if let Ok(value) = node.string() {
                let label = format!("`kafka.{path}`");
                settings.insert(path, Setting { value, label, at: node.at.clone() });
            }
        }
        Self(settings)
    }

    pub fn in_jaas(jaas: &Setting) -> Self {
        let mut settings = BTreeMap::new();
        for (name, value) in jaas::options(&jaas.value) {
            let label = format!("`{name}` in {}", jaas.label);
            settings.insert(name, Setting { value, label, at: jaas.at.clone() });
        }
        Self(settings)
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.0.get(name).filter(|setting| !setting.value.trim().is_empty())
    }

    /// The first of these that is given.
    pub fn first(&self, names: &[&str]) -> Option<&Setting> {
        names.iter().find_map(|name| self.get(name))
    }

    /// Whether the setting is there, and empty.
    pub fn is_blank(&self, name: &str) -> bool {
        self.0.contains_key(name) && self.get(name).is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Setting)> {
        self.0.keys().filter_map(|name| Some((name.as_str(), self.get(name)?)))
    }

    /// The settings whose names start with `prefix`, without it.
    pub fn under(&self, prefix: &str) -> Self {
        let renamed = |(name, setting): (&String, &Setting)| Some((name.strip_prefix(prefix)?.into(), setting.clone()));
        Self(self.0.iter().filter_map(renamed).collect())
    }

    /// These settings, with `overrides` in the place of those that have the same name.
    pub fn overridden_by(&self, overrides: Self) -> Self {
        Self(self.0.clone().into_iter().chain(overrides.0).collect())
    }
}
