//! Asks and stores things about one application, as a member of no group.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};

use super::admin::GroupAsker;
use super::source::Source;
use super::{
    Failure, GroupMember, GroupOffsets, Inspect, Kafka, PATIENCE, PartitionReader, Result, TopicDescription, TopicSpec,
    offsets, wanted_settings,
};
use crate::layout::{self, GroupOffset, Layout, PositionsLog, TopicPartition};
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::Role;

/// Room for the layout of the largest application.
const LARGEST_RECORD: usize = 4 << 20;
/// How long positions may stand still, behind an undecided transaction, before the caller gets its turn.
const QUIET_TIME: Duration = Duration::from_secs(1);
const POSITIONS: Partition = Partition { topic: TopicId(0), number: 0 };

pub struct Inspector {
    kafka: Arc<Kafka>,
    /// What the names of the application's own topics start with, before a dot.
    prefix: String,
    positions: String,
    reader: Option<PartitionReader>,
    /// A consumer with this group's id, which it never joins.
    outsider: Option<(String, Source)>,
    groups: GroupAsker,
}

impl Kafka {
    /// The layout of the application whose own topics start with `prefix`, once it has started.
    pub fn stored_layout(&self, prefix: &str) -> Result<Option<Layout>> {
        let (topic, mut stored) = (format!("{prefix}.{}", layout::POSITIONS), PositionsLog::default());
        if self.partition_count(&topic)?.is_none() {
            return Ok(None);
        }
        let mut outcome = Ok(());
        self.scan(&topic, &[(0, self.offset_ranges(&topic, 0..1, None)?.remove(0))], |_, incoming| {
            outcome = apply(&mut stored, &incoming, &topic);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome.map(|()| stored.layout)
    }
}

fn apply(stored: &mut PositionsLog, incoming: &Incoming, topic: &str) -> Result<()> {
    stored.apply(incoming).map_err(|error| Failure::Fatal(format!("{topic} {error}")))
}

impl Inspector {
    pub fn new(kafka: &Arc<Kafka>, prefix: &str) -> Self {
        Self {
            kafka: kafka.clone(),
            prefix: prefix.into(),
            positions: format!("{prefix}.{}", layout::POSITIONS),
            reader: None,
            outsider: None,
            groups: GroupAsker::default(),
        }
    }

    /// The id of the positions topic, which is created if it is missing.
    fn positions_id(&self) -> Result<u128> {
        let name = &*self.positions;
        let id = || Ok::<_, Failure>(self.kafka.describe(&[name])?.get(name).map(|topic| topic.id));
        if let Some(id) = id()? {
            return Ok(id);
        }
        let settings = wanted_settings(&Role::Positions);
        self.kafka.ensure(&[TopicSpec { name, partitions: 1, settings, largest: Some(LARGEST_RECORD) }])?;
        id()?.ok_or_else(|| Failure::Broken(format!("the topic {name} is gone")))
    }

    fn outsider(&self, group: &str, isolation: &str) -> Result<Source> {
        let mut config = self.kafka.consumer_config(group, &[])?;
        config.remove("group.instance.id").set("isolation.level", isolation);
        Source::new(&config, Vec::new(), self.kafka.troubles.clone())
    }

    /// The caller puts it back unless it fails, since it would keep asking the same broker.
    fn take_outsider(&mut self, group: &str) -> Result<Source> {
        match self.outsider.take() {
            // It has only troubles to give, which would pile up.
            Some((own, mut source)) if own == group => source.poll(Duration::ZERO).map(|_| source),
            _ => self.outsider(group, "read_uncommitted"),
        }
    }
}

impl Inspect for Inspector {
    fn describe(&mut self, topics: &[&str]) -> Result<HashMap<String, TopicDescription>> {
        if topics.is_empty() { Ok(HashMap::new()) } else { self.kafka.describe(topics) }
    }

    fn own_topics(&mut self) -> Result<Vec<String>> {
        let start = format!("{}.", self.prefix);
        let names = self.kafka.admin().topic_names()?.into_iter().map(|(name, _)| name);
        Ok(names.filter(|name| name.starts_with(&start)).collect())
    }

    fn offset_ranges(&mut self, places: &[TopicPartition]) -> Result<Vec<Range<i64>>> {
        let list = offsets::list_of(places);
        let starts = self.kafka.admin().bounds(&list, Offset::Beginning)?;
        let ends = self.kafka.admin().bounds(&list, Offset::End)?;
        let extent = |place| Some(*starts.get(place)?.min(ends.get(place)?)..*ends.get(place)?);
        places.iter().map(extent).collect::<Option<_>>().ok_or_else(|| self.kafka.admin().unreachable())
    }

    fn scan(
        &mut self,
        topic: &str,
        offset_ranges: &[(i32, Range<i64>)],
        visit: &mut dyn FnMut(Incoming) -> ControlFlow<()>,
    ) -> Result<()> {
        self.kafka.scan(topic, offset_ranges, |_, incoming| visit(incoming))
    }

    fn catch_up(&mut self, stored: &mut PositionsLog) -> Result<bool> {
        let topic_id = self.positions_id()?;
        let extent = self.offset_ranges(&[(self.positions.clone(), 0)])?.remove(0);
        if stored.topic_id != topic_id || stored.next > extent.end {
            *stored = PositionsLog::of(topic_id);
        }
        stored.next = stored.next.max(extent.start);
        if stored.next == extent.end {
            return Ok(true);
        }
        let open = || self.kafka.reader(vec![self.positions.as_str().into()], false);
        let mut reader = self.reader.take().map_or_else(open, Ok)?;
        reader.go_to(&[(POSITIONS, stored.next)])?;
        // The first answer may take long on a slow link, and starting over would never end.
        let mut deadline = Instant::now() + PATIENCE;
        while stored.next < extent.end && Instant::now() < deadline {
            for batch in reader.poll(Duration::from_millis(50))? {
                batch.records.iter().try_for_each(|incoming| apply(stored, incoming, &self.positions))?;
                stored.next = stored.next.max(batch.next);
                deadline = Instant::now() + QUIET_TIME;
            }
        }
        reader.go_to(&[])?;
        self.reader = Some(reader);
        Ok(stored.next >= extent.end)
    }

    fn store(&mut self, records: Vec<Record>) -> Result<()> {
        let mut sink = self.kafka.sink(&[&self.positions], LARGEST_RECORD, None)?;
        sink.connect();
        for record in records {
            sink.send(&Outgoing { topic: POSITIONS.topic, partition: Some(POSITIONS.number), record })?;
        }
        sink.flush().map(drop)
    }

    fn members(&mut self, group: &str) -> Result<Vec<GroupMember>> {
        self.groups.members(&self.kafka, group)
    }

    fn group_offsets(&mut self, group: &str, places: &[TopicPartition]) -> Result<GroupOffsets> {
        let source = self.take_outsider(group)?;
        let found = offsets::committed(&source.consumer, places, 2 * PATIENCE)?;
        let found =
            found.ok_or_else(|| Failure::Broken(format!("the coordinator of the group {group} does not answer")))?;
        self.outsider = Some((group.into(), source));
        Ok(found)
    }

    fn stable_group_offsets(&mut self, group: &str, places: &[TopicPartition]) -> Result<Option<GroupOffsets>> {
        offsets::committed(&self.outsider(group, "read_committed")?.consumer, places, PATIENCE)
    }

    fn offer_offsets(&mut self, group: &str, offered: &[(TopicPartition, GroupOffset)]) {
        // No other application can use the embedded broker's groups.
        if self.kafka.is_embedded().unwrap_or(true) {
            return;
        }
        let list = offsets::list(offered.iter().map(|(place, offset)| (place.clone(), offset)));
        if let (Ok(list), Ok(source)) = (list, self.take_outsider(group)) {
            // Each task commits its own offset when it starts.
            let _ = source.consumer.commit(&list, CommitMode::Sync);
            self.outsider = Some((group.into(), source));
        }
    }

    fn disconnect(&mut self) {
        (self.reader, self.outsider, self.groups) = Default::default();
    }
}
