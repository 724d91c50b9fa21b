//! Which topics an application has, and how its parts are connected to them and to each other.

use super::dead_letter;
use super::topic::{Role, Topic};
use super::topic_info::TopicInfo;
use crate::config::Config;
use crate::layout::{self, Layout, TopicPartition};
use crate::manifest::{AggregateTopic, CONVERTER, Kind, Manifest, Part, SectionKind, Source};
use crate::message::{Outgoing, Partition, Record, TopicId};
use crate::telemetry::declared::Measurements;

/// The room that a record has for its key and headers, on top of the largest message.
const KEY_AND_HEADER_BYTES: usize = 1 << 20;

/// What a part reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Input {
    Topic(TopicId),
    /// The stream of the part with this index.
    Part(usize),
}

/// What one part reads and writes.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct PartNode {
    pub name: String,
    pub is_table: bool,
    pub inputs: Vec<Input>,
    /// Whether another part reads its stream.
    pub is_read: bool,
    pub to_topic: Option<TopicId>,
    /// The topics of a stream's routes, or those that an aggregate writes, in the manifest's order.
    pub other_outputs: Vec<TopicId>,
    pub late_topic: Option<TopicId>,
    pub repartition: Option<TopicId>,
    pub changelog: Option<TopicId>,
}

impl PartNode {
    /// One of the topics that an aggregate writes.
    pub fn aggregate_topic(&self, purpose: AggregateTopic) -> TopicId {
        // The first of an aggregate's topics has its commands. That is an input, and so is not in the list.
        self.other_outputs[purpose as usize - 1]
    }
}

/// How an application uses a topic.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
    ReadAndWrite,
}

/// An application as its workers' Kafka clients see it. A table reads its topic by itself.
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
    /// A [`TopicId`] is an index into these.
    pub topics: Vec<Topic>,
    pub positions: TopicId,
    /// The topic that takes measurements to the totals, if the application declares metrics.
    pub totals: Option<TopicId>,
    /// In the manifest's order, in which a part comes after those whose streams it reads.
    pub(super) parts: Vec<PartNode>,
    /// The topic to which it writes event traces.
    pub(super) traces: Option<TopicId>,
    pub(super) dead_letters: Option<TopicId>,
}

impl Topology {
    pub fn new(manifest: &Manifest, config: &Config) -> Self {
        let mut topology = Self {
            application: manifest.name.clone(),
            group: manifest.group.clone(),
            prefix: format!("{}.{}", config.prefix(), manifest.name),
            exactly_once: manifest.exactly_once,
            start_at_latest: manifest.start_at_latest,
            skips_gaps: manifest.skips_gaps,
            message_size: manifest.limits.message_size,
            topics: Vec::new(),
            // This is set below, once the topic has been added.
            positions: TopicId(0),
            totals: None,
            parts: Vec::new(),
            traces: None,
            dead_letters: None,
        };

        // The converter reads the event traces that all other applications write, and has no dead letters.
        let is_converter = manifest.name == CONVERTER;
        if let Some(name) = &config.traces.topic {
            if is_converter {
                topology.add_topic(name, Role::Traces, Access::Read);
            } else if manifest.tracing.is_on {
                topology.traces = Some(topology.add_topic(name, Role::Traces, Access::Write));
            }
        }
        if !is_converter {
            let name = dead_letter::topic(config, &manifest.name);
            topology.dead_letters = Some(topology.add_topic(&name, Role::DeadLetters, Access::Write));
        }

        for part in &manifest.parts {
            topology.add_part(part, manifest);
        }
        let name = topology.internal_topic(layout::POSITIONS);
        topology.positions = topology.add_topic(&name, Role::Positions, Access::Write);
        topology
    }

    /// Whether workers can go from this to the other with no rebalance. The two may differ in their tables.
    pub fn is_swappable_with(&self, other: &Self) -> bool {
        let without_tables = |topology: &Self| {
            let mut topology = topology.clone();
            topology.parts.retain(|part| !part.is_table);
            topology
        };
        without_tables(self) == without_tables(other)
    }

    /// The same topology, with each changelog under the name that it has in a stored layout.
    pub fn with_stored_names(&self, stored: &Layout) -> Self {
        let mut bound = self.clone();
        for part in &self.parts {
            if let Some(changelog) = part.changelog
                && let Some(state) = stored.state_of(&part.name)
            {
                bound.topics[changelog.0].name = self.internal_topic(&layout::changelog(&state.name)).into();
            }
        }
        bound
    }

    /// Adds what a stored layout says about each state to the [`TopicInfo`] of its changelog.
    pub fn apply_stored_states(&self, stored: &Layout, topic_info: &mut [TopicInfo]) {
        for part in &self.parts {
            if let Some(changelog) = part.changelog
                && let Some(state) = stored.state_of(&part.name)
            {
                topic_info[changelog.0].keyed_by_text = state.keyed_by_text;
            }
        }
    }

    /// Whether a worker may hand a record straight to its own task of a repartition topic.
    ///
    /// After a failure, such records and those of the topic may come in another order. So nothing that came of the
    /// first order may have left, as outputs without a transaction do, and the converter's spans.
    pub fn may_skip_repartition_topics(&self) -> bool {
        self.exactly_once && self.application != CONVERTER
    }

    /// The one partition of the topic `totals` that is used, so that one task has all series.
    pub fn totals_partition(&self) -> Option<Partition> {
        self.totals.map(|topic| Partition { topic, number: 0 })
    }

    /// The records that take a commit's measurements to the totals.
    pub fn measurement_records(&self, measurements: Measurements) -> Vec<Outgoing> {
        let Some(Partition { topic, number }) = self.totals_partition() else { return Vec::new() };
        let records =
            measurements.into_values().into_iter().map(|value| Record { value: Some(value), ..Record::default() });
        records.map(|record| Outgoing { topic, partition: Some(number), record }).collect()
    }

    /// A partition with its topic's name in place of the id.
    pub fn topic_partition(&self, partition: Partition) -> TopicPartition {
        (self.topic(partition.topic).name.to_string(), partition.number)
    }

    /// The whole name of a topic of the application's own.
    pub fn internal_topic(&self, ending: &str) -> String {
        format!("{}.{ending}", self.prefix)
    }

    pub fn part_names(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|part| part.name.as_str())
    }

    pub fn part_name(&self, part: usize) -> &str {
        &self.parts[part].name
    }

    pub fn topic(&self, id: TopicId) -> &Topic {
        &self.topics[id.0]
    }

    pub fn ids(&self) -> impl Iterator<Item = TopicId> + use<> {
        (0..self.topics.len()).map(TopicId)
    }

    /// The topics that the manifest names, which weir does not create.
    pub fn named_topics(&self) -> Vec<&str> {
        self.topics.iter().filter(|topic| topic.role == Role::Named).map(|topic| &*topic.name).collect()
    }

    pub fn find(&self, name: &str) -> Option<TopicId> {
        self.ids().find(|&id| *self.topic(id).name == *name)
    }

    /// The size of a record that has room for the largest message, with its key and headers.
    pub fn largest_record(&self) -> usize {
        self.message_size + KEY_AND_HEADER_BYTES
    }

    /// The changelog of the state that goes with a topic's partitions.
    pub fn changelog_of(&self, id: TopicId) -> Option<TopicId> {
        match self.topic(id).role {
            Role::Repartition { changelog, .. } => changelog,
            _ => None,
        }
    }

    /// The number of a topic's partitions that are used.
    ///
    /// It is the changelog's if there is one, so that state stays where it is when the repartition topic is given more.
    pub fn partition_count(&self, id: TopicId, topic_info: &[TopicInfo]) -> i32 {
        topic_info[self.changelog_of(id).unwrap_or(id).0].partitions
    }

    /// A topic that is there already keeps its role, and gains the access.
    fn add_topic(&mut self, name: &str, role: Role, access: Access) -> TopicId {
        let id = match self.find(name) {
            Some(id) => id,
            None => {
                self.topics.push(Topic { name: name.into(), role, is_read: false, is_written: false });
                TopicId(self.topics.len() - 1)
            }
        };
        let topic = &mut self.topics[id.0];
        topic.is_read |= matches!(access, Access::Read | Access::ReadAndWrite);
        topic.is_written |= matches!(access, Access::Write | Access::ReadAndWrite);
        id
    }

    fn add_output_topic(&mut self, name: &str) -> TopicId {
        self.add_topic(name, Role::Named, Access::Write)
    }

    fn add_part(&mut self, part: &Part, manifest: &Manifest) {
        let index = self.parts.len();
        let mut node = PartNode {
            name: part.name.clone(),
            is_table: part.is_table(),
            inputs: self.add_inputs(part),
            is_read: false,
            to_topic: part.to_topic.as_ref().map(|name| self.add_output_topic(name)),
            other_outputs: self.add_other_outputs(part),
            late_topic: part.late_topic.as_ref().map(|name| self.add_output_topic(name)),
            repartition: None,
            changelog: None,
        };

        if part.has_state() {
            let name = self.internal_topic(&layout::changelog(&part.state_name()));
            let role =
                Role::Changelog { part: index, earlier: self.published_states(part, manifest.written_part_of(part)) };
            node.changelog = Some(self.add_topic(&name, role, Access::Write));
        }
        if part.is_repartitioned() {
            let name = self.internal_topic(&layout::repartition(&part.name));
            let sources = self.source_topics(&node.inputs);
            let role = Role::Repartition { part: index, changelog: node.changelog, sources };
            node.repartition = Some(self.add_topic(&name, role, Access::ReadAndWrite));
        }
        if matches!(part.kind, Kind::Metrics) {
            self.totals = node.repartition;
        } else if self.dead_letters.is_some() && !part.inputs.is_empty() {
            let name = self.internal_topic(&layout::replay(&part.name));
            self.add_topic(&name, Role::Replay { part: index }, Access::Read);
        }
        self.parts.push(node);
    }

    /// Adds the topics that a part reads, and marks the parts whose streams it reads.
    fn add_inputs(&mut self, part: &Part) -> Vec<Input> {
        let mut inputs = Vec::new();
        for input in &part.inputs {
            match &input.source {
                Source::Topic(name) => {
                    let topic = self.add_topic(name, Role::Named, Access::Read);
                    inputs.push(Input::Topic(topic));
                }
                Source::Stream(name) => {
                    if let Some(upstream) = self.parts.iter().position(|other| other.name == *name) {
                        self.parts[upstream].is_read = true;
                        inputs.push(Input::Part(upstream));
                    }
                }
            }
        }
        inputs
    }

    fn add_other_outputs(&mut self, part: &Part) -> Vec<TopicId> {
        match &part.kind {
            Kind::Stream(stream) => stream.routes.iter().map(|(_, name)| self.add_output_topic(name)).collect(),
            Kind::Aggregate(aggregate) => {
                let [_commands, written @ ..] = &aggregate.topics;
                written.iter().map(|name| self.add_output_topic(name)).collect()
            }
            Kind::Merge | Kind::Join(_) | Kind::Table(_) | Kind::TableJoin(_) | Kind::Window(_) | Kind::Metrics => {
                Vec::new()
            }
        }
    }

    /// The named topics that lead to these inputs.
    fn source_topics(&self, inputs: &[Input]) -> Vec<TopicId> {
        let mut sources = Vec::new();
        let mut is_visited = vec![false; self.parts.len()];
        let mut pending = inputs.to_vec();
        while let Some(input) = pending.pop() {
            match input {
                Input::Topic(id) => sources.push(id),
                Input::Part(part) if is_visited[part] => {}
                Input::Part(part) => {
                    is_visited[part] = true;
                    pending.extend(&self.parts[part].inputs);
                }
            }
        }
        sources
    }

    /// The value of `earlier` in the [`Role`] of a part's changelog. The part is `written`, or a section of that.
    fn published_states(&mut self, part: &Part, written: &Part) -> Option<(TopicId, bool)> {
        let Kind::Aggregate(aggregate) = &written.kind else { return None };
        let may_load = match part.section() {
            // Instances that are there already must be found by their values.
            Some(section) if section.kind == SectionKind::Unique => true,
            Some(_) => return None,
            // A `stateVersion` asks for an empty start, whatever was published before.
            None if part.state_version.is_some() && !aggregate.bootstrap => return None,
            None => aggregate.bootstrap,
        };
        Some((self.add_output_topic(&aggregate.topics[AggregateTopic::Aggregate as usize]), may_load))
    }
}
