//! The parameters that hold at some place in a manifest.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use crate::config::{Config, MASK};
use crate::document::{Content, Location, Node, suggestion};

/// The parameter that has the host's `environment`.
const ENVIRONMENT: &str = "ENV";

/// A parameter's value.
pub struct Parameter {
    pub real: Node,
    /// With a mask for each value from the config.
    pub masked: Node,
    /// Some of it is from the config.
    pub is_secret: bool,
    /// It stands for every field of the value too.
    pub is_stand_in: bool,
}

impl Parameter {
    pub fn from_config(content: Content, at: &Location) -> Self {
        let masked = at.text(MASK);
        Self { real: Node { content, at: at.clone() }, masked, is_secret: true, is_stand_in: false }
    }
}

/// A manifest's parameters, and those of the includes that lead to a file.
#[derive(Clone, Default)]
pub struct Scope {
    /// The innermost are last.
    levels: Vec<Rc<BTreeMap<String, Rc<Parameter>>>>,
    /// The nodes in hand come from a parameter, or have been filled in another way. So they have no references.
    pub is_filled: bool,
}

impl Scope {
    pub fn outermost(config: &Config) -> Self {
        let mut scope = Self::default().with_new_level();
        if let Some(environment) = &config.environment {
            let real = Location::whole("").text(environment);
            scope.insert(ENVIRONMENT, Parameter { masked: real.clone(), real, is_secret: false, is_stand_in: false });
        }
        scope
    }

    pub fn with_new_level(&self) -> Self {
        Self { levels: [&self.levels[..], &[Rc::default()]].concat(), is_filled: self.is_filled }
    }

    pub fn for_nodes(&self, are_filled: bool) -> Self {
        Self { is_filled: are_filled, ..self.clone() }
    }

    /// Adds to the innermost level.
    pub fn insert(&mut self, name: &str, parameter: Parameter) {
        if let Some(level) = self.levels.last_mut() {
            Rc::make_mut(level).insert(name.into(), parameter.into());
        }
    }

    pub fn get(&self, name: &str) -> Option<&Parameter> {
        self.levels.iter().rev().find_map(|level| level.get(name)).map(Rc::as_ref)
    }

    /// The innermost level, masked.
    pub fn shown(&self) -> Value {
        let innermost = self.levels.last().into_iter().flat_map(|level| level.iter());
        innermost.map(|(name, parameter)| (name.clone(), parameter.masked.to_json())).collect()
    }

    pub fn advice_for_unknown(&self, name: &str) -> String {
        if name == ENVIRONMENT {
            return "; set `environment` in the host's config".into();
        }
        let known = self.levels.iter().flat_map(|level| level.keys()).map(String::as_str);
        suggestion(name, known).unwrap_or("; declare it under `parameters`".into())
    }
}
