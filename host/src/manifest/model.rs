use std::time::Duration;

use bytes::Bytes;

use crate::config::{Limits, Secrets};
use crate::document::Location;
use crate::message::FieldPath;

#[derive(Clone, Debug)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub at: Location,
    /// Its consumer group.
    pub group: String,
    pub traced: bool,
    pub exactly_once: bool,
    pub start_at_latest: bool,
    /// It goes on when Kafka has deleted records that it never read.
    pub skips_gaps: bool,
    pub limits: Limits,
    /// Each comes after the parts that it reads.
    pub parts: Vec<Part>,
    /// The host's, and the values of its `config:` parameters.
    pub secrets: Secrets,
    /// The manifest with its parameters filled in, and those from the config masked.
    pub shown: serde_json::Value,
    /// Some `config:` parameter has no true value, so it can be checked in part and not run.
    pub has_stand_ins: bool,
}

impl Manifest {
    pub fn aggregates(&self) -> impl Iterator<Item = (&Part, &Aggregate)> {
        self.parts.iter().filter_map(|part| match &part.kind {
            Kind::Aggregate(aggregate) => Some((part, aggregate)),
            _ => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnError {
    DeadLetter,
    Skip,
    Stop,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    pub at: Location,
    pub kind: Kind,
    /// A join's are its left and its right. An aggregate's is its command topic.
    pub inputs: Vec<Input>,
    pub to_topic: Option<String>,
    /// Write JSON text, whatever the host's `serialisation`.
    pub to_string: bool,
    pub on_error: OnError,
    /// Each has a state of its own.
    pub state_version: Option<String>,
    pub renamed_from: Option<String>,
}

impl Part {
    /// What stands for it in the name of a changelog that it begins. A state keeps that through a rename.
    pub fn state_name(&self) -> String {
        let name = self.renamed_from.as_ref().unwrap_or(&self.name);
        self.state_version.as_ref().map_or_else(|| name.clone(), |version| format!("{name}.{version}"))
    }

    /// Its messages come to it through a repartition topic.
    pub fn is_repartitioned(&self) -> bool {
        self.has_state() || matches!(&self.kind, Kind::Stream(stream) if stream.key_by.is_some())
    }

    pub fn has_state(&self) -> bool {
        match &self.kind {
            Kind::Stream(stream) => stream.stateful,
            Kind::Merge => false,
            Kind::Join(_) | Kind::Aggregate(_) => true,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Input {
    pub source: Source,
    pub at: Location,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Topic(String),
    /// Another part, by its name.
    Stream(String),
}

#[derive(Clone, Debug)]
pub enum Kind {
    Stream(Stream),
    Merge,
    Join(Join),
    Aggregate(Aggregate),
}

#[derive(Clone, Debug)]
pub struct Stream {
    /// With none, messages pass through.
    pub logic: Option<GuestSpec>,
    /// Each route's name and topic.
    pub routes: Vec<(String, String)>,
    pub stateful: bool,
    pub key_by: Option<FieldPath>,
    /// It is the converter. No manifest can say so.
    pub privileged: bool,
}

#[derive(Clone, Debug)]
pub struct Join {
    /// The left side's and the right side's.
    pub on: [FieldPath; 2],
    pub window: Option<Duration>,
    pub grace: Duration,
}

#[derive(Clone, Debug)]
pub struct Aggregate {
    pub aggregate_type: String,
    /// In the order of [`AggregateTopic::ALL`].
    pub topics: [String; 5],
    pub component: Option<GuestSpec>,
    /// The declared commands, each with its own reducer if it has one.
    pub commands: Vec<(String, Option<GuestSpec>)>,
    pub bootstrap: bool,
}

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
        format!("{aggregate_type}-{}", ["command", "event", "event-full", "aggregate", "reply"][self as usize])
    }
}

/// A guest and what it is started with.
#[derive(Clone, Debug)]
pub struct GuestSpec {
    pub code: Code,
    pub settings: serde_json::Value,
    pub at: Location,
}

#[derive(Clone, Debug)]
pub enum Code {
    Component { file: String, bytes: Bytes },
    Jq(String),
    StockConverter,
}
