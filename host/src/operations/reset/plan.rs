//! Works out what a reset would do, or refuses it. Every field's name in a [`Plan`] is a public promise.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use crate::cluster::ControlClient;
use crate::document::nearest_names;
use crate::kafka::{Inspect, Kafka};
use crate::layout::{Unfinished, is_same_topic};
use crate::operations::idle_group;
use crate::operations::scanning::ranges_of;
use crate::operations::stored::StoredApplication;

/// What is asked for.
pub struct Request {
    pub target: Target,
    pub state: Option<StateChoice>,
    /// The topics to move, each with one partition or all. With none, every input moves.
    pub topics: Vec<(String, Option<i32>)>,
}

/// Where the inputs go.
#[derive(Clone, Copy)]
pub enum Target {
    Earliest,
    Latest,
    /// The first record of this time or later, in milliseconds since the epoch.
    Time(i64),
}

/// What becomes of the state.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum StateChoice {
    Clear,
    Keep,
}

/// What a reset does.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub application: String,
    pub moves: Vec<Move>,
    /// The parts whose state it clears, and those whose state it keeps.
    pub cleared: Vec<String>,
    pub kept: Vec<String>,
    /// The inputs that stay where they are, since the application writes them too.
    pub intermediate_topics: Vec<String>,
    /// That of the layout which the plan is for.
    #[serde(skip)]
    pub(super) generation: u64,
}

/// The move of one partition.
#[derive(Serialize)]
pub struct Move {
    pub topic: String,
    pub partition: i32,
    /// A partition that was never read has none.
    pub from: Option<i64>,
    pub to: i64,
    /// The earliest that the partition has.
    #[serde(skip)]
    pub first_offset: i64,
    #[serde(skip)]
    pub(super) topic_id: u128,
}

pub fn plan(application: &StoredApplication, client: &ControlClient, request: &Request) -> Result<Plan> {
    let StoredApplication { name, layout, .. } = application;
    let with_state: Vec<_> = layout.parts_with_state().map(|(part, ..)| part.to_owned()).collect();
    check_is_safe(application, client, request, &with_state)?;

    let inputs = inputs_of(application, client);
    let mut intermediate_topics = Vec::new();
    let mut topics = request.topics.clone();
    if topics.is_empty() {
        intermediate_topics.extend(layout.intermediate_topics().into_iter().map(String::from));
        let from_outside = inputs.iter().filter(|topic| !intermediate_topics.contains(topic));
        topics.extend(from_outside.map(|topic| (topic.clone(), None)));
        ensure!(!topics.is_empty(), "{name} writes every topic that it reads; say with --topic which to move");
    }

    let mut moves = Vec::new();
    for (topic, partition) in &topics {
        if !inputs.contains(topic) {
            bail!("{name} has no input `{topic}`{}", nearest_names(topic, inputs.iter().map(String::as_str)));
        }
        moves.extend(moves_in(application, topic, *partition, request.target)?);
    }

    let (cleared, kept) =
        if request.state == Some(StateChoice::Clear) { (with_state, vec![]) } else { (vec![], with_state) };
    Ok(Plan { application: name.clone(), moves, cleared, kept, intermediate_topics, generation: layout.generation })
}

fn check_is_safe(
    application: &StoredApplication,
    client: &ControlClient,
    request: &Request,
    with_state: &[String],
) -> Result<()> {
    let StoredApplication { name, layout, positions, .. } = application;
    ensure!(client.is_paused(name), "{name} is not paused, so it would go on reading; run `weir pause {name}` first");

    match (positions.unfinished, request.state) {
        (Some(Unfinished::Clear), Some(StateChoice::Clear)) | (Some(Unfinished::Reset) | None, _) => {}
        (Some(command), _) => bail!(command.describe(name)),
    }
    ensure!(
        request.state.is_some() || with_state.is_empty(),
        "{name} has state in `{}`; give `--state clear` to start it empty, or `--state keep` to go on with it",
        with_state.join("`, `")
    );
    if let Some(other) = client.running().find(|it| it.name == name && it.status.group != layout.group) {
        bail!(
            "instance {} reads in the group {}, and {name} last ran in {}; resume it first",
            other.instance,
            other.status.group,
            layout.group
        );
    }
    idle_group::check_owner(&application.kafka, &application.prefix, &layout.group)
}

/// Those of the stored layout, and those that a version which came during the pause adds.
fn inputs_of(application: &StoredApplication, client: &ControlClient) -> BTreeSet<String> {
    let running = client.running().filter(|running| running.name == application.name);
    let read = running.flat_map(|running| &running.status.inputs).map(String::as_str);
    let named = read.filter(|topic| !topic.starts_with(&application.own_name("")));
    named.chain(application.layout.inputs()).map(String::from).collect()
}

fn moves_in(application: &StoredApplication, topic: &str, only: Option<i32>, target: Target) -> Result<Vec<Move>> {
    let since = if let Target::Time(time) = target { Some(time) } else { None };
    let whole = ranges_of(&application.kafka, topic, None)?;
    let mut ranges = ranges_of(&application.kafka, topic, since)?;
    if let Some(only) = only {
        ensure!((0..ranges.len() as i32).contains(&only), "{topic} has the partitions 0 to {}", ranges.len() - 1);
        ranges.retain(|(partition, _)| *partition == only);
    }

    if let Some(time) = since {
        // The broker of `weir dev` cannot search by time, and answers with the start.
        for (partition, range) in ranges.iter_mut().filter(|range| whole.contains(range)) {
            range.start = first_offset_from(&application.kafka, topic, (*partition, range.clone()), time)?;
        }
    }

    let topic_id = application.inspector().describe(&[topic])?.get(topic).map_or(0, |description| description.id);
    let moves = ranges.into_iter().map(|(partition, range)| {
        let position = application.input_position(topic, partition).filter(|it| is_same_topic(it.topic_id, topic_id));
        let to = if matches!(target, Target::Latest) { range.end } else { range.start };
        let first_offset = whole.get(partition as usize).map_or(0, |(_, range)| range.start);
        Move {
            topic: topic.into(),
            partition,
            from: position.map(|position| position.offset),
            to,
            first_offset,
            topic_id,
        }
    });
    Ok(moves.collect())
}

/// The offset of the first record that is no older than `time`, or else the range's end.
fn first_offset_from(kafka: &Kafka, topic: &str, range: (i32, Range<i64>), time: i64) -> Result<i64> {
    let mut found = range.1.end;
    kafka.scan(topic, &[range], |_, incoming| {
        if incoming.record.timestamp < Some(time) {
            return ControlFlow::Continue(());
        }
        found = incoming.offset;
        ControlFlow::Break(())
    })?;
    Ok(found)
}
