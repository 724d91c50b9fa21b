//! What the application has done during a case.

use std::collections::{BTreeMap, BTreeSet};

use super::metrics::SeenTotals;
use super::{records, topics};
use crate::admin::traces::Event;
use crate::message::{Record, TopicId};
use crate::parts::{CompiledApplication, Role, Sink};
use crate::telemetry::declared::SeriesTotal;
use crate::telemetry::{LogSource, Telemetry, instruments};

/// All that a case can check.
#[derive(Default)]
pub struct Observed {
    written: BTreeMap<TopicId, Vec<Record>>,
    /// The written records that an `expect` has taken, each by its topic and its index there.
    taken: BTreeSet<(TopicId, usize)>,
    /// The records of the event traces. They are kept only if this is set.
    pub traces: Option<Vec<Record>>,
    /// The counts of messages, by `<part>.<subpart>`.
    pub counts: BTreeMap<String, u64>,
    pub totals: SeenTotals,
    /// The log's lines, each as `LEVEL part: text`.
    pub logs: Vec<String>,
    /// Why the application stopped, if it did.
    pub stop_reason: Option<String>,
}

/// Notes what an application does.
pub struct Observer<'a> {
    pub compiled: &'a CompiledApplication,
    pub observed: Observed,
}

impl Sink for Observer<'_> {
    const WANTS_CAUSES: bool = false;

    fn write(&mut self, _cause: i64, id: TopicId, record: &Record) -> anyhow::Result<()> {
        let topic = self.compiled.topology.topic(id);
        if topics::name_of(id, &self.compiled.topology).is_some() {
            let decoded = records::decode(record.clone(), &topic.name, self.compiled);
            self.observed.written.entry(id).or_default().push(decoded);
        } else if let Some(traces) = &mut self.observed.traces
            && topic.role == Role::Traces
        {
            traces.push(record.clone());
        }
        Ok(())
    }

    fn set_total(&mut self, series: SeriesTotal) {
        self.observed.totals.insert((series.metric, series.labels), series.total);
    }
}

impl Observed {
    /// The records that the application wrote to a topic, in order.
    pub fn written_to(&self, topic: TopicId) -> &[Record] {
        self.written.get(&topic).map(Vec::as_slice).unwrap_or_default()
    }

    /// Those of them that have not been taken, each with its index.
    pub fn waiting_in(&self, topic: TopicId) -> impl Iterator<Item = (usize, &Record)> {
        self.written_to(topic).iter().enumerate().filter(move |(index, _)| !self.taken.contains(&(topic, *index)))
    }

    pub fn take(&mut self, topic: TopicId, index: usize) {
        self.taken.insert((topic, index));
    }

    pub fn events(&self) -> impl Iterator<Item = Event> {
        self.traces.iter().flatten().filter_map(Event::read)
    }

    /// Reads the counts and the log. Call it once, at the end of the case.
    pub fn read_telemetry(&mut self, telemetry: &Telemetry) {
        for point in telemetry.metrics.points() {
            if point.instrument.name == instruments::MESSAGES.name
                && let Some(subpart) = point.label("part")
            {
                self.counts.insert(subpart.to_owned(), point.value.as_u64());
            }
        }
        // The lines with each batch's times differ from run to run.
        let is_batch_time = |source: &LogSource| source.application.is_some() && source.part.is_none();
        for record in telemetry.logs.recent().iter().filter(|record| !is_batch_time(&record.source)) {
            let source = record.source.part.as_deref().unwrap_or("weir");
            self.logs.push(format!("{} {source}: {}", record.level.name(), record.text));
        }
    }
}
