//! Begins the state of partitions that have none. An aggregate's first looks for earlier states.

use std::ops::Range;

use super::Surroundings;
use super::holding::{self, Holding};
use crate::kafka::{Broker, Failure, Result};
use crate::message::wire::Bounds;
use crate::message::{Incoming, Partition, TopicId};
use crate::parts::bootstrap::Published;
use crate::parts::{Role, partition_of};

pub struct Fresh {
    pub partition: Partition,
    /// The group's offset there, which is committed again to fence the transaction.
    pub offset: i64,
    pub holding: Holding,
}

#[derive(Default)]
pub struct Seeding {
    fresh: Vec<Fresh>,
    /// For the first one's part: the partition of its aggregate topic that is being read, and what is left of it.
    place: Option<(i32, Range<i64>)>,
}

impl Seeding {
    pub fn is_empty(&self) -> bool {
        self.fresh.is_empty()
    }

    pub fn add(&mut self, fresh: Fresh) {
        self.fresh.push(fresh);
        self.start_over();
    }

    pub fn remove(&mut self, partitions: &[Partition]) {
        self.fresh.retain(|fresh| !partitions.contains(&fresh.partition));
        self.start_over();
    }

    pub fn start_over(&mut self) {
        self.fresh.iter_mut().for_each(|fresh| fresh.holding.discard());
        self.place = None;
    }

    /// Gives one part's partitions once they are begun.
    pub fn step(&mut self, broker: &mut impl Broker, around: &Surroundings) -> Result<Vec<Fresh>> {
        let changelog = self.fresh[0].holding.changelog.topic;
        if let Role::Changelog { earlier: Some((topic, may_load)), .. } = around.topology.topic(changelog).role {
            let (number, left) = match self.place.take() {
                Some((number, left)) if !left.is_empty() => (number, left),
                done => {
                    let number = done.map_or(0, |(number, _)| number + 1);
                    let is_last = number == broker.facts()[topic.0].partitions;
                    (number, if is_last { 0..0 } else { broker.extent(Partition { topic, number })? })
                }
            };
            if number < broker.facts()[topic.0].partitions {
                let mut next = left.end;
                if !left.is_empty() {
                    let batch = broker.read(Partition { topic, number }, left.start)?;
                    self.load(batch.records, (topic, may_load), broker.facts()[changelog.0].partitions, around)?;
                    self.commit(broker, changelog)?;
                    next = batch.next;
                }
                self.place = Some((number, next..left.end));
                return Ok(Vec::new());
            }
        }
        let partitions = broker.facts()[changelog.0].partitions.into();
        self.of_part(changelog).flat_map(|fresh| &mut fresh.holding.store).for_each(|store| store.begin(partitions));
        self.commit(broker, changelog)?;
        Ok(self.fresh.extract_if(.., |fresh| fresh.holding.changelog.topic == changelog).collect())
    }

    fn of_part(&mut self, changelog: TopicId) -> impl Iterator<Item = &mut Fresh> {
        self.fresh.iter_mut().filter(move |fresh| fresh.holding.changelog.topic == changelog)
    }

    fn load(
        &mut self,
        records: Vec<Incoming>,
        (topic, may_load): (TopicId, bool),
        partitions: i32,
        around: &Surroundings,
    ) -> Result<()> {
        let (changelog, name) = (self.fresh[0].holding.changelog.topic, &around.topology.topic(topic).name);
        let refusal = || {
            let advice = "set `bootstrap: true` on the part to load the latest ones";
            Failure::Fatal(format!(
                "{name} has states that weir knows nothing of, so it will not start from none; {advice}"
            ))
        };
        for Incoming { offset, record } in records {
            match Published::read(&record, Bounds { size: around.topology.message_size, depth: 512 }) {
                Err(_) if !may_load => return Err(refusal()),
                Err(cause) => around
                    .logger
                    .warning(format_args!("the record at offset {offset} of {name} is not loaded: {cause}")),
                Ok(published) => {
                    let number = partition_of(published.id.as_bytes(), partitions);
                    let fresh = self.of_part(changelog).find(|fresh| fresh.partition.number == number);
                    match fresh.and_then(|fresh| fresh.holding.store.as_mut()) {
                        Some(store) if may_load => published.load(store)?,
                        Some(_) => return Err(refusal()),
                        None => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// The worker's own epoch has sent nothing, so this transaction is apart from it.
    fn commit(&mut self, broker: &mut impl Broker, changelog: TopicId) -> Result<()> {
        let changed = self.of_part(changelog).filter(|fresh| fresh.holding.written_bytes() > 0);
        let (offsets, mut holdings): (Vec<_>, Vec<_>) =
            changed.map(|fresh| ((fresh.partition, fresh.offset), &mut fresh.holding)).unzip();
        if offsets.is_empty() {
            return Ok(());
        }
        match holding::commit(broker, &mut holdings, &offsets, || ()) {
            Err(Failure::Refused { reason, .. }) => {
                Err(Failure::Fatal(format!("an earlier state cannot be put in the changelog: {reason}")))
            }
            other => other.map(drop),
        }
    }
}
