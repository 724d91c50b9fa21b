//! The types that describe an application once its manifest is read and checked.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::metrics::Metric;
use super::names::METRICS_PART;
use super::topics::TopicSpec;
use super::tracing::Tracing;
use crate::config::{Limits, Secrets};
use crate::document::Location;
use crate::message::FieldPath;

/// One version of an application, as its manifest describes it.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    /// Where the application's name is written.
    pub at: Location,
    /// The application's consumer group.
    pub group: String,
    pub tracing: Tracing,
    pub exactly_once: bool,
    /// Where it has no position yet, it starts at the end of a topic.
    pub start_at_latest: bool,
    /// It goes on when Kafka has deleted records that it never read.
    pub skips_gaps: bool,
    pub limits: Limits,
    /// Each part comes after the parts that it reads. If any has metrics, one of [`Kind::Metrics`] comes last.
    pub parts: Vec<Part>,
    /// The topics that have a format.
    pub topics: Vec<TopicSpec>,
    /// The host's secrets, and the values of the manifest's `config:` parameters.
    pub secrets: Secrets,
    /// The manifest with its parameters filled in, and those from the config masked.
    pub shown: serde_json::Value,
    /// Some `config:` parameter has a stand-in for its value, so the application can be checked in part and not run.
    pub has_stand_ins: bool,
}

impl Manifest {
    /// The parts that the manifest's author wrote.
    pub fn written_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !matches!(part.kind, Kind::Metrics))
    }

    pub fn has_metrics(&self) -> bool {
        self.parts.iter().any(|part| !part.metrics.is_empty())
    }

    pub fn aggregates(&self) -> impl Iterator<Item = (&Part, &Aggregate)> {
        self.parts.iter().filter_map(|part| match &part.kind {
            Kind::Aggregate(aggregate) => Some((part, aggregate)),
            _ => None,
        })
    }
}

/// What becomes of a message at which a part fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnError {
    DeadLetter,
    Skip,
    Stop,
}

/// One step of an application: a stream, a merge, a join or an aggregate.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    pub at: Location,
    pub kind: Kind,
    /// A join has its left input and then its right. An aggregate has its command topic.
    pub inputs: Vec<Input>,
    pub to_topic: Option<String>,
    /// The part writes JSON text, whatever the host's `serialisation`.
    pub to_string: bool,
    pub on_error: OnError,
    /// Each value names a separate state, so a new one starts the part afresh.
    pub state_version: Option<String>,
    /// The name that the part had in an earlier version.
    pub renamed_from: Option<String>,
    pub metrics: Vec<Arc<Metric>>,
}

impl Part {
    /// The part that keeps the totals of the other parts' metrics. `at` is where the first of those is declared.
    pub(super) fn for_metrics(at: Location) -> Self {
        Self {
            name: METRICS_PART.into(),
            at,
            kind: Kind::Metrics,
            inputs: Vec::new(),
            to_topic: None,
            to_string: false,
            on_error: OnError::Stop,
            state_version: None,
            renamed_from: None,
            metrics: Vec::new(),
        }
    }

    /// What stands for the part in the name of a changelog that it begins. A state keeps that through a rename.
    pub fn state_name(&self) -> String {
        let name = self.renamed_from.as_ref().unwrap_or(&self.name);
        match &self.state_version {
            Some(version) => format!("{name}.{version}"),
            None => name.clone(),
        }
    }

    pub fn input_topics(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().filter_map(|input| match &input.source {
            Source::Topic(name) => Some(name.as_str()),
            Source::Stream(_) => None,
        })
    }

    pub fn output_topics(&self) -> Vec<&str> {
        let mut topics = Vec::from_iter(self.to_topic.as_deref());
        match &self.kind {
            Kind::Stream(stream) => topics.extend(stream.routes.iter().map(|(_, topic)| topic.as_str())),
            // An aggregate reads its first topic, which has the commands, and writes the others.
            Kind::Aggregate(aggregate) => topics.extend(aggregate.topics[1..].iter().map(String::as_str)),
            Kind::Merge | Kind::Join(_) | Kind::Metrics => {}
        }
        topics
    }

    /// Whether the part's messages come to it through a repartition topic.
    pub fn is_repartitioned(&self) -> bool {
        self.has_state() || matches!(&self.kind, Kind::Stream(stream) if stream.key_by.is_some())
    }

    pub fn has_state(&self) -> bool {
        match &self.kind {
            Kind::Stream(stream) => stream.stateful,
            Kind::Merge => false,
            Kind::Join(_) | Kind::Aggregate(_) | Kind::Metrics => true,
        }
    }
}

/// Something that a part reads, and where the manifest says so.
#[derive(Clone, Debug)]
pub struct Input {
    pub source: Source,
    pub at: Location,
}

/// Where a part's messages come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Topic(String),
    /// Another part, by its name.
    Stream(String),
}

/// The type of a part, with the settings that only that type has.
#[derive(Clone, Debug)]
pub enum Kind {
    Stream(Stream),
    Merge,
    Join(Join),
    Aggregate(Aggregate),
    /// Its state has the totals of the declared metrics. No manifest can ask for this.
    Metrics,
}

impl Kind {
    /// An aggregate's component comes first, and then its commands' own reducers. The aggregate relies on that order.
    pub fn guests(&self) -> Vec<&GuestSpec> {
        match self {
            Self::Stream(stream) => stream.logic.iter().collect(),
            Self::Aggregate(aggregate) => {
                let command_reducers = aggregate.commands.iter().flat_map(|(_, reducer)| reducer);
                aggregate.component.iter().chain(command_reducers).collect()
            }
            Self::Merge | Self::Join(_) | Self::Metrics => Vec::new(),
        }
    }
}

/// A part that takes messages one by one through a guest.
#[derive(Clone, Debug)]
pub struct Stream {
    /// With no guest, messages pass through.
    pub logic: Option<GuestSpec>,
    /// Each route's name and topic.
    pub routes: Vec<(String, String)>,
    pub stateful: bool,
    /// The field by which messages are repartitioned before they reach the guest.
    pub key_by: Option<FieldPath>,
    /// The part is the converter, whose guest alone may send spans. No manifest can ask for this.
    pub privileged: bool,
}

/// A part that pairs the messages of two inputs that have the same value in a field.
#[derive(Clone, Debug)]
pub struct Join {
    /// The field to compare on the left side, and then that on the right.
    pub on: [FieldPath; 2],
    /// How far apart in time two messages may be and still be paired.
    pub window: Option<Duration>,
    pub grace: Duration,
}

/// A part that applies commands to the state of its instances, and publishes the events.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub aggregate_type: String,
    /// The names of its topics, in the order of [`AggregateTopic::ALL`].
    pub topics: [String; 5],
    /// The guest for the commands that have no reducer of their own.
    pub component: Option<GuestSpec>,
    /// The declared commands, each with its own reducer if it has one.
    pub commands: Vec<(String, Option<GuestSpec>)>,
    /// With no state yet, it loads the latest states from its `aggregate` topic.
    pub bootstrap: bool,
}

/// The commands that an aggregate can apply without a reducer.
pub const BUILT_IN_COMMANDS: [&str; 3] = ["put", "patch", "delete"];

/// What one of an aggregate's topics is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AggregateTopic {
    Command,
    Event,
    EventFull,
    Aggregate,
    Reply,
}

impl AggregateTopic {
    pub const ALL: [Self; 5] = [Self::Command, Self::Event, Self::EventFull, Self::Aggregate, Self::Reply];

    /// The name under which other parts read that topic.
    pub fn stream(self, aggregate_type: &str) -> String {
        let purpose = match self {
            Self::Command => "command",
            Self::Event => "event",
            Self::EventFull => "event-full",
            Self::Aggregate => "aggregate",
            Self::Reply => "reply",
        };
        format!("{aggregate_type}-{purpose}")
    }
}

/// A guest and what it is started with.
#[derive(Clone, Debug)]
pub struct GuestSpec {
    pub code: Code,
    pub settings: serde_json::Value,
    pub at: Location,
}

/// What a guest runs.
#[derive(Clone, Debug)]
pub enum Code {
    /// `file` is the path as it was written.
    Component { file: String, bytes: Bytes },
    /// The text of a jq filter.
    Jq(String),
    /// The converter that is built into weir.
    StockConverter,
}
