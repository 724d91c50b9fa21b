//! Which topics an application has, and how its parts are wired to them and to each other.

use std::sync::Arc;

use crate::config::Config;
use crate::layout::{self, Layout, TopicPartition};
use crate::manifest::{AggregateTopic, Kind, Manifest, Part, Source};
use crate::message::{Partition, TopicId};

#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub name: Arc<str>,
    pub role: Role,
    pub is_read: bool,
    pub is_written: bool,
}

/// A `part` is a place in the manifest's list.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// The manifest names it, and someone else creates it.
    NamedComponent,
    Traces,
    DeadLetters,
    /// Where each task has got to, and the application's layout. Only its partition 0 is used.
    Positions,
    Replay {
        part: usize,
    },
    /// Ends one stage and starts the next. Its partition `n` owns partition `n` of the changelog.
    Repartition {
        part: usize,
        changelog: Option<TopicId>,
        sources: Vec<TopicId>,
    },
    /// `earlier` is an aggregate's topic of states, and whether to load those.
    Changelog {
        part: usize,
        earlier: Option<(TopicId, bool)>,
    },
}

impl Role {
    /// Whether it holds records on their way to a part.
    pub fn is_in_transit(&self) -> bool {
        matches!(self, Self::Repartition { .. } | Self::Replay { .. })
    }
}

/// What the broker says about a topic.
#[derive(Clone, Debug)]
pub struct TopicInfo {
    pub id: u128,
    pub partitions: i32,
    /// In the terms of `Record::size`.
    pub largest: usize,
    pub needs_key: bool,
    /// Why the broker refused what the current record gave.
    pub refusal: Option<WriteRefusal>,
    /// Of a changelog: how long it keeps a tombstone (`delete.retention.ms`), if that can be read.
    pub tombstone_millis: Option<i64>,
    /// Of a changelog: its stream's state is from format 1, in which a `keyBy` value is its own text.
    pub keyed_by_text: bool,
}

/// Why the broker does not take a record.
#[derive(Clone, Debug, Default)]
pub struct WriteRefusal {
    pub reason: String,
    pub is_for_size: bool,
}

impl Default for TopicInfo {
    fn default() -> Self {
        Self {
            id: 0,
            partitions: 1,
            largest: usize::MAX,
            needs_key: false,
            refusal: None,
            tombstone_millis: None,
            keyed_by_text: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Feed {
    Topic(TopicId),
    Part(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Wiring {
    pub name: String,
    pub feeds: Vec<Feed>,
    /// Whether another part reads its stream.
    pub is_read: bool,
    pub to_topic: Option<TopicId>,
    /// A stream's routes, or an aggregate's topics after the first, in the manifest's order.
    pub others: Vec<TopicId>,
    pub repartition: Option<TopicId>,
    pub changelog: Option<TopicId>,
}

/// Two revisions with equal topologies can be swapped with no rebalance.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    pub application: String,
    pub group: String,
    /// What the names of its own topics and transactions start with, before a dot.
    pub prefix: String,
    pub exactly_once: bool,
    pub start_at_latest: bool,
    pub skips_gaps: bool,
    pub message_size: usize,
    pub topics: Vec<Topic>,
    pub positions: TopicId,
    pub(super) parts: Vec<Wiring>,
    pub(super) traces: Option<TopicId>,
    pub(super) dead_letters: Option<TopicId>,
}

impl Topology {
    pub fn new(application: &Manifest, config: &Config) -> Self {
        let mut topology = Self {
            application: application.name.clone(),
            group: application.group.clone(),
            prefix: format!("{}.{}", config.prefix(), application.name),
            exactly_once: application.exactly_once,
            start_at_latest: application.start_at_latest,
            skips_gaps: application.skips_gaps,
            message_size: application.limits.message_size,
            topics: Vec::new(),
            positions: TopicId(0),
            parts: Vec::new(),
            traces: None,
            dead_letters: None,
        };
        let is_converter = application.name == crate::manifest::CONVERTER;
        if let Some(name) = config.traces.topic.as_ref().filter(|_| application.traced || is_converter) {
            let id = topology.add(name, Role::Traces, is_converter, !is_converter);
            topology.traces = (!is_converter).then_some(id);
        }
        if !is_converter {
            let name = super::dead_letter::topic(config, &application.name);
            topology.dead_letters = Some(topology.add(&name, Role::DeadLetters, false, true));
        }
        for part in &application.parts {
            topology.wire(part);
        }
        let name = topology.own(layout::POSITIONS);
        topology.positions = topology.add(&name, Role::Positions, false, true);
        topology
    }

    /// The same, with each changelog under the name that it has in a stored layout.
    pub fn bound(&self, stored: &Layout) -> Self {
        let mut bound = self.clone();
        for wiring in &self.parts {
            if let Some((id, state)) = wiring.changelog.zip(stored.state_of(&wiring.name)) {
                bound.topics[id.0].name = self.own(&layout::changelog(&state.name)).into();
            }
        }
        bound
    }

    /// Adds what a stored layout says about each state to the facts of its changelog.
    pub fn note_states(&self, stored: &Layout, topic_info: &mut [TopicInfo]) {
        for wiring in &self.parts {
            if let Some((id, state)) = wiring.changelog.zip(stored.state_of(&wiring.name)) {
                topic_info[id.0].keyed_by_text = state.keyed_by_text;
            }
        }
    }

    pub fn place(&self, partition: Partition) -> TopicPartition {
        (self.topic(partition.topic).name.to_string(), partition.number)
    }

    /// The whole name of a topic of the application's own.
    pub fn own(&self, ending: &str) -> String {
        format!("{}.{ending}", self.prefix)
    }

    pub fn part_names(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|wiring| wiring.name.as_str())
    }

    pub fn topic(&self, id: TopicId) -> &Topic {
        &self.topics[id.0]
    }

    pub fn ids(&self) -> impl Iterator<Item = TopicId> + use<> {
        (0..self.topics.len()).map(TopicId)
    }

    /// The topics that the manifest names, which weir does not create.
    pub fn named_topics(&self) -> Vec<&str> {
        self.topics.iter().filter(|topic| topic.role == Role::NamedComponent).map(|topic| &*topic.name).collect()
    }

    pub fn find(&self, name: &str) -> Option<TopicId> {
        self.ids().find(|&id| *self.topic(id).name == *name)
    }

    /// Room for the largest message, with its key and headers.
    pub fn largest_record(&self) -> usize {
        self.message_size + (1 << 20)
    }

    pub fn part_name(&self, part: usize) -> &str {
        &self.parts[part].name
    }

    /// The changelog of the state that goes with a topic's partitions.
    pub fn changelog_of(&self, id: TopicId) -> Option<TopicId> {
        if let Role::Repartition { changelog, .. } = self.topic(id).role { changelog } else { None }
    }

    fn add(&mut self, name: &str, role: Role, is_read: bool, is_written: bool) -> TopicId {
        let id = self.find(name).unwrap_or_else(|| {
            self.topics.push(Topic { name: name.into(), role, is_read, is_written });
            TopicId(self.topics.len() - 1)
        });
        self.topics[id.0].is_read |= is_read;
        self.topics[id.0].is_written |= is_written;
        id
    }

    fn wire(&mut self, part: &Part) {
        let index = self.parts.len();
        let feeds: Vec<_> = (part.inputs.iter())
            .filter_map(|input| match &input.source {
                Source::Topic(name) => Some(Feed::Topic(self.add(name, Role::NamedComponent, true, false))),
                Source::Stream(name) => self.parts.iter().position(|other| other.name == *name).map(Feed::Part),
            })
            .collect();
        let mut written = |name: &String| self.add(name, Role::NamedComponent, false, true);
        let to_topic = part.to_topic.as_ref().map(&mut written);
        let others: Vec<_> = match &part.kind {
            Kind::Stream(stream) => stream.routes.iter().map(|(_, topic)| written(topic)).collect(),
            Kind::Aggregate(aggregate) => aggregate.topics[1..].iter().map(written).collect(),
            Kind::Merge | Kind::Join(_) => Vec::new(),
        };
        let earlier = match &part.kind {
            // A `stateVersion` asks for an empty start, whatever was published before.
            Kind::Aggregate(aggregate) if aggregate.bootstrap || part.state_version.is_none() => {
                Some((others[AggregateTopic::Aggregate as usize - 1], aggregate.bootstrap))
            }
            _ => None,
        };
        let changelog = part.has_state().then(|| {
            let name = self.own(&layout::changelog(&part.state_name()));
            self.add(&name, Role::Changelog { part: index, earlier }, false, true)
        });
        let repartition = part.is_repartitioned().then(|| {
            let role = Role::Repartition { part: index, changelog, sources: self.sources(&feeds) };
            self.add(&self.own(&layout::repartition(&part.name)), role, true, true)
        });
        if self.dead_letters.is_some() {
            self.add(&self.own(&layout::replay(&part.name)), Role::Replay { part: index }, true, false);
        }
        for feed in &feeds {
            if let Feed::Part(read) = *feed {
                self.parts[read].is_read = true;
            }
        }
        self.parts.push(Wiring {
            name: part.name.clone(),
            feeds,
            is_read: false,
            to_topic,
            others,
            repartition,
            changelog,
        });
    }

    /// The topics from outside that lead to these feeds.
    fn sources(&self, feeds: &[Feed]) -> Vec<TopicId> {
        let mut is_upstream = vec![false; self.parts.len()];
        let (mut pending, mut sources) = (feeds.to_vec(), Vec::new());
        while let Some(feed) = pending.pop() {
            match feed {
                Feed::Topic(id) => sources.push(id),
                Feed::Part(part) if !std::mem::replace(&mut is_upstream[part], true) => {
                    pending.extend(&self.parts[part].feeds)
                }
                Feed::Part(_) => {}
            }
        }
        sources
    }
}
