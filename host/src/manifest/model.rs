//! The types that describe an application once its manifest is read and checked.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::from_config::FromConfig;
use super::metrics::Metric;
use super::script::Script;
use super::section::{Section, split_name};
use super::topics::TopicSpec;
use super::tracing::Tracing;
use crate::config::{Limits, Secrets};
use crate::document::{Location, Node};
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
    /// The team that has its name. With none, it is the operator's.
    pub team: Option<String>,
    pub from_config: FromConfig,
    pub tracing: Tracing,
    pub exactly_once: bool,
    /// Where it has no position yet, it starts at the end of a topic.
    pub start_at_latest: bool,
    /// It goes on when Kafka has deleted records that it never read.
    pub skips_gaps: bool,
    pub limits: Limits,
    /// Each part comes after the parts whose streams it reads. If any has metrics, one of [`Kind::Metrics`] follows.
    /// The tables come last, so that a swap can add or remove one and leave the other parts their indexes.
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
    /// The parts that the manifest's author wrote, with their sections.
    pub fn written_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !matches!(part.kind, Kind::Metrics))
    }

    /// The part that the manifest's author wrote, of which this may be a section.
    pub fn written_part_of<'a>(&'a self, part: &'a Part) -> &'a Part {
        self.parts.iter().find(|other| other.name == part.written_name()).unwrap_or(part)
    }

    /// The names that the manifest's author gave its parts.
    pub fn written_names(&self) -> impl Iterator<Item = &str> {
        self.written_parts().filter(|part| part.name == part.written_name()).map(|part| part.name.as_str())
    }

    /// The topics that its tables read.
    pub fn table_topics(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter(|part| part.is_table()).flat_map(Part::input_topics)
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

/// One step of an application, such as a stream, a join or a window.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    pub at: Location,
    pub kind: Kind,
    /// A join has its left input and then its right. An aggregate has its command topic, and a table has none.
    pub inputs: Vec<Input>,
    /// The tables in which it may look up rows.
    pub tables: Vec<TableUse>,
    pub to_topic: Option<String>,
    /// Where its late messages go. Without it they are dead letters.
    pub late_topic: Option<String>,
    /// After how many quiet milliseconds a source partition no longer holds its time back. It is none for `never`.
    pub idle: Option<i64>,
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
    /// A part that the host adds by itself. It reads and writes nothing yet.
    pub(super) fn built_in(name: &str, at: Location, kind: Kind, on_error: OnError) -> Self {
        Self {
            name: name.into(),
            at,
            kind,
            inputs: Vec::new(),
            tables: Vec::new(),
            to_topic: None,
            late_topic: None,
            idle: None,
            to_string: false,
            on_error,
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

    /// The name in the manifest, which all sections of a pipeline share.
    pub fn written_name(&self) -> &str {
        split_name(&self.name).0
    }

    pub fn section(&self) -> Option<&Section> {
        if let Kind::Stream(stream) = &self.kind { stream.section.as_ref() } else { None }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.kind, Kind::Table(_))
    }

    pub fn input_topics(&self) -> impl Iterator<Item = &str> {
        let table_topic = if let Kind::Table(table) = &self.kind { Some(table.topic.as_str()) } else { None };
        let topics = self.inputs.iter().filter_map(|input| match &input.source {
            Source::Topic(name) => Some(name.as_str()),
            Source::Stream(_) => None,
        });
        topics.chain(table_topic)
    }

    pub fn output_topics(&self) -> Vec<&str> {
        let mut topics = Vec::from_iter(self.to_topic.as_deref());
        match &self.kind {
            Kind::Stream(stream) => topics.extend(stream.routes.iter().map(|(_, topic)| topic.as_str())),
            // An aggregate reads its first topic, which has the commands, and writes the others.
            Kind::Aggregate(aggregate) => topics.extend(aggregate.topics[1..].iter().map(String::as_str)),
            Kind::Merge | Kind::Join(_) | Kind::Table(_) | Kind::TableJoin(_) | Kind::Window(_) | Kind::Metrics => {}
        }
        topics.extend(self.late_topic.as_deref());
        topics
    }

    /// Whether the part's messages come to it through a repartition topic.
    pub fn is_repartitioned(&self) -> bool {
        self.has_state() || matches!(&self.kind, Kind::Stream(stream) if stream.key_by.is_some())
    }

    pub fn has_state(&self) -> bool {
        match &self.kind {
            Kind::Stream(stream) => stream.stateful,
            Kind::Merge | Kind::Table(_) | Kind::TableJoin(_) => false,
            Kind::Join(_) | Kind::Window(_) | Kind::Aggregate(_) | Kind::Metrics => true,
        }
    }
}

/// Something that a part reads, and where the manifest says so.
#[derive(Clone, Debug)]
pub struct Input {
    pub source: Source,
    /// The field that has a message's time. Without it that is the record's timestamp. Only a topic can have one.
    pub time: Option<FieldPath>,
    pub at: Location,
}

/// A table that a part reads, and where the manifest says so.
#[derive(Clone, Debug)]
pub struct TableUse {
    pub name: String,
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
    Table(Table),
    TableJoin(TableJoin),
    Window(Window),
    Aggregate(Aggregate),
    /// Its state has the totals of the declared metrics. No manifest can ask for this.
    Metrics,
}

impl Kind {
    /// Parts rely on this order. Those that compute keys come last. An aggregate's component comes first, then its
    /// commands' own reducers, and then its validators.
    pub fn guests(&self) -> Vec<&GuestSpec> {
        match self {
            Self::Stream(stream) => {
                stream.logic.iter().chain(stream.key_by.iter().flat_map(KeySource::guest)).collect()
            }
            Self::Aggregate(aggregate) => {
                let command_reducers = aggregate.commands.iter().flat_map(|command| &command.reducer);
                aggregate.component.iter().chain(command_reducers).chain(&aggregate.validators).collect()
            }
            Self::Window(Window { logic: WindowLogic::Reducer(reducer), .. }) => vec![reducer],
            Self::Join(join) => join.on.iter().flat_map(KeySource::guest).collect(),
            Self::TableJoin(join) => Vec::from_iter(join.on.guest()),
            Self::Merge | Self::Table(_) | Self::Window(_) | Self::Metrics => Vec::new(),
        }
    }

    /// For a part that can have a time: by how many milliseconds that must pass an output's before the output is due.
    pub fn delay(&self) -> Option<i64> {
        let open_for = match self {
            Self::Stream(stream) if stream.stateful => return Some(0),
            Self::Window(Window { shape: WindowShape::Fixed { .. }, grace, .. }) => *grace,
            Self::Window(Window { shape: WindowShape::Session { gap }, grace, .. }) => gap + grace,
            Self::Join(Join { kind: JoinKind::Left | JoinKind::Outer, window: Some(window), grace, .. }) => {
                (*window + *grace).as_millis() as i64
            }
            _ => return None,
        };
        Some(open_for + 1)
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
    /// What messages are repartitioned by before they reach the guest.
    pub key_by: Option<KeySource>,
    pub tombstones: Tombstones,
    /// The part is the converter, whose guest alone may send spans. No manifest can ask for this.
    pub privileged: bool,
    pub section: Option<Section>,
}

/// Where a message has the value by which it is partitioned or joined.
#[derive(Clone, Debug)]
pub enum KeySource {
    Field(FieldPath),
    /// A guest computes it. A layout has the description.
    Computed {
        description: String,
        guest: Box<GuestSpec>,
    },
}

impl KeySource {
    pub fn field(&self) -> Option<&FieldPath> {
        if let Self::Field(path) = self { Some(path) } else { None }
    }

    pub fn guest(&self) -> Option<&GuestSpec> {
        if let Self::Computed { guest, .. } = self { Some(guest) } else { None }
    }
}

impl fmt::Display for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(path) => path.fmt(f),
            Self::Computed { description, .. } => f.write_str(description),
        }
    }
}

/// What a stream does with a tombstone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tombstones {
    /// It goes past the guest, to the part's output.
    Pass,
    Drop,
    /// The guest gets it.
    Deliver,
}

/// A part that pairs the messages of two inputs that have the same value in a field.
#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    /// What to compare on the left side, and then on the right.
    pub on: [KeySource; 2],
    /// How far apart in time two messages may be and still be paired.
    pub window: Option<Duration>,
    pub grace: Duration,
}

/// Which messages of a join give a pair even without a match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
    Outer,
}

/// A part that holds the latest message for each key of a topic, for other parts to look up.
#[derive(Clone, Debug)]
pub struct Table {
    pub topic: String,
    /// The field by which rows are found. Without it that is the record's key.
    pub on: Option<FieldPath>,
    /// How far a lookup may lag behind the topic.
    pub staleness: Duration,
}

/// A part that pairs each message with a row of the one table in its part's `tables`.
#[derive(Clone, Debug)]
pub struct TableJoin {
    /// It is never `Outer`.
    pub kind: JoinKind,
    /// Where a message has the row's key.
    pub on: KeySource,
}

/// A part that sums up the messages of each key over spans of time. Its times are in milliseconds.
#[derive(Clone, Debug)]
pub struct Window {
    /// The field by which messages are grouped. Without it that is the record's key.
    pub by: Option<FieldPath>,
    pub shape: WindowShape,
    pub grace: i64,
    pub logic: WindowLogic,
    pub emit: Emit,
}

/// Where windows start and end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WindowShape {
    /// One starts at each multiple of `every`. They are tumbling if that is `size`, and hopping if it is less.
    Fixed { size: i64, every: i64 },
    /// Messages that are at most `gap` apart are in one.
    Session { gap: i64 },
}

/// What makes a window's value.
#[derive(Clone, Debug)]
pub enum WindowLogic {
    /// In the manifest's order.
    Compute(Vec<Computed>),
    Reducer(GuestSpec),
}

/// One entry of a window's `compute`.
#[derive(Clone, Debug)]
pub struct Computed {
    pub name: String,
    pub function: Function,
    /// Only `Count` can do without.
    pub field: Option<FieldPath>,
}

/// What the host can compute over a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Count,
    Sum,
    Min,
    Max,
    Avg,
    First,
    Last,
}

/// When a window gives a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Emit {
    Final,
    Updates,
}

/// A part that applies commands to the state of its instances, and publishes the events.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub aggregate_type: String,
    /// The names of its topics, in the order of [`AggregateTopic::ALL`].
    pub topics: [String; 5],
    /// The guest for the commands that have no reducer of their own.
    pub component: Option<GuestSpec>,
    pub commands: Vec<Command>,
    /// The one guest that has the validators of all commands.
    pub validators: Option<GuestSpec>,
    /// With no state yet, it loads the latest states from its `aggregate` topic.
    pub bootstrap: bool,
    /// Its commands come through sections, of which the first counts them.
    pub has_sections: bool,
}

/// A command that an aggregate declares.
#[derive(Clone, Debug)]
pub struct Command {
    pub name: String,
    /// Its own reducer, if it has one.
    pub reducer: Option<GuestSpec>,
    pub has_validator: bool,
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
    Component {
        file: String,
        bytes: Bytes,
    },
    Jq(Script),
    Pipeline(PipelineProgram),
    /// The converter that is built into weir.
    StockConverter,
}

/// What the stock guest of pipelines is to do.
#[derive(Clone, Debug)]
pub struct PipelineProgram {
    pub tree: Node,
    pub has_timers: bool,
}
