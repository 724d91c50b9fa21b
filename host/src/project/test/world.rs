//! Topics of one partition in memory, and a pipeline between them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;

use crate::message::object::{self, Object};
use crate::message::{Incoming, Partition, Record, TopicId};
use crate::parts::{BatchInfo, CompiledApplication, Role, TopicInfo};
use crate::state::{Memory, StateStore, Tables};
use crate::telemetry::{Telemetry, clock, instruments};

/// One input that leads to more than this has gone round a loop of topics.
const MAX_STEPS: usize = 100_000;
/// A broker's default for a topic that weir does not create.
const LARGEST_RECORD: usize = 1_048_588;

#[derive(Default)]
pub struct Seen {
    /// What the application wrote.
    pub written: BTreeMap<TopicId, Vec<Record>>,
    pub counts: BTreeMap<String, u64>,
    /// Each as `LEVEL part: text`.
    pub logs: Vec<String>,
    pub stop: Option<String>,
}

/// Follows each input to its end before the next.
pub fn play(compiled: &Arc<CompiledApplication>, inputs: &[(TopicId, Bytes)], telemetry: &Telemetry) -> Result<Seen> {
    let (topology, mut pipeline) = (&compiled.topology, compiled.start()?);
    let largest = |role: &Role| if *role == Role::NamedComponent { LARGEST_RECORD } else { topology.largest_record() };
    let topic_info: Vec<_> = topology
        .topics
        .iter()
        .map(|topic| TopicInfo { largest: largest(&topic.role), ..TopicInfo::default() })
        .collect();
    let store = |id| {
        topology
            .changelog_of(id)
            .and_then(|_| Memory::default().open("", 0).transpose())
            .map(|table| StateStore::new(table?))
            .transpose()
    };
    let mut stores = topology.ids().map(store).collect::<Result<Vec<_>, _>>()?;
    let (mut seen, mut offsets) = (Seen::default(), vec![0; topic_info.len()]);
    let mut rekeying = vec![Vec::new(); topic_info.len()];

    'inputs: for (topic, text) in inputs {
        let key = Object::parse(text).get("_id").map(|id| object::as_text(id).into_owned().into());
        let value = (**text != *b"null").then(|| text.clone());
        let (mut pending, mut steps) = (VecDeque::from([(*topic, Record { key, value, ..Record::default() })]), 0);
        while let Some((topic, record)) = pending.pop_front() {
            steps += 1;
            ensure!(steps <= MAX_STEPS, "one input has led to {MAX_STEPS} records; look for a loop through a topic");
            let conditions = BatchInfo {
                topic_info: &topic_info,
                now: clock::millis(),
                on_probation: false,
                rekeying: &rekeying[topic.0],
                stopping: &false.into(),
            };
            let incoming = Incoming {
                offset: offsets[topic.0],
                record: Record { timestamp: record.timestamp.or(Some(conditions.now)), ..record },
            };
            offsets[topic.0] += 1;
            let processed =
                pipeline.process(Partition { topic, number: 0 }, &[incoming], &mut stores[topic.0], &conditions);
            let processed = processed.map_err(|halt| anyhow!("a batch ended in {halt:?}"))?;
            processed.effects.counts.publish();
            rekeying[topic.0].extend(processed.effects.rekeying);
            for outgoing in processed.effects.records {
                pending
                    .extend(topology.topic(outgoing.topic).is_read.then(|| (outgoing.topic, outgoing.record.clone())));
                seen.written.entry(outgoing.topic).or_default().push(outgoing.record);
            }
            if processed.stop.is_some() {
                seen.stop = processed.stop;
                break 'inputs;
            }
        }
    }
    let points =
        telemetry.metrics.points().into_iter().filter(|point| point.instrument.name == instruments::MESSAGES.name);
    seen.counts = points.filter_map(|point| Some((point.label("part")?.into(), point.value))).collect();
    let line = |record: &Arc<crate::telemetry::LogRecord>| {
        format!("{} {}: {}", record.level.name(), record.speaker.part.as_deref().unwrap_or("weir"), record.text)
    };
    seen.logs = telemetry.logs.recent().iter().map(line).collect();
    Ok(seen)
}
