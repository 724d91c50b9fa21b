//! The topics that a case may name, in a folder or in a step. The application's internal topics are not among them.

use std::collections::BTreeSet;

use crate::config::Config;
use crate::document::suggestion;
use crate::message::TopicId;
use crate::parts::{CompiledApplication, Role, Topic, Topology};

/// What a case calls the application's dead-letter topic.
pub const DEAD_LETTERS: &str = "dead-letters";

/// Whether a case sends to a topic or checks it.
#[derive(Clone, Copy)]
pub enum Side {
    /// The topics that the application reads.
    From,
    /// The topics that the application writes.
    To,
}

/// The topics of one side.
pub struct TopicNames<'a> {
    names: BTreeSet<&'a str>,
    topology: &'a Topology,
    config: &'a Config,
}

impl<'a> TopicNames<'a> {
    pub fn of(side: Side, compiled: &'a CompiledApplication, config: &'a Config) -> Self {
        let topology = &*compiled.topology;
        let (is_on_side, table_topics): (fn(&Topic) -> bool, _) = match side {
            Side::From => (|topic| topic.is_read, Vec::from_iter(compiled.manifest.table_topics())),
            Side::To => (|topic| topic.is_written, Vec::new()),
        };
        let ids = topology.ids().filter(|&id| is_on_side(topology.topic(id)));
        Self { names: ids.filter_map(|id| name_of(id, topology)).chain(table_topics).collect(), topology, config }
    }

    /// The whole name of a topic. The one that is given may leave out the environment.
    pub fn find(&self, name: &str) -> Option<&'a str> {
        self.names.get(name).or(self.names.get(&*self.config.with_environment(name))).copied()
    }

    /// As [`find`](Self::find), for a topic that is written. One that only tables read has no id.
    pub fn find_id(&self, name: &str) -> Option<TopicId> {
        let name = self.find(name)?;
        self.topology.ids().filter(|&id| name_of(id, self.topology) == Some(name)).last()
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a str> {
        self.names.iter().copied()
    }

    /// Gives "; did you mean `x`?", if a topic's name is close to this one.
    pub fn suggestion(&self, name: &str) -> Option<String> {
        suggestion(name, self.iter())
    }

    pub fn list(&self) -> String {
        Vec::from_iter(self.iter()).join(", ")
    }
}

/// What a case calls a topic, if it may name it.
pub fn name_of(id: TopicId, topology: &Topology) -> Option<&str> {
    let topic = topology.topic(id);
    match topic.role {
        Role::Named => Some(&topic.name),
        Role::DeadLetters => Some(DEAD_LETTERS),
        _ => None,
    }
}
