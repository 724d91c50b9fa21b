//! Gets newly assigned partitions ready, in steps that are short enough for the worker to go on.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::holding::Holding;
use super::seeding::{Fresh, Seeding};
use super::{Claim, Surroundings};
use crate::kafka::{Broker, Committed, Failure, Result};
use crate::message::Partition;
use crate::parts::{Role, TopicFacts, Topology};
use crate::state::{Checkpoint, Store, Table};
use crate::telemetry::{Share, instruments};

/// Kafka keeps a tombstone this long by default. A table that is further behind may have missed one.
const TOMBSTONE_MILLIS: i64 = 24 * 3600 * 1000;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Loader {
    /// Each with its changelog partition.
    queue: VecDeque<(Partition, Partition)>,
    /// Of the first in the queue.
    restore: Option<Restore>,
    seeding: Seeding,
    /// They wait for the rest, so that an application that must refuse to start has done nothing.
    ready: BTreeMap<Partition, Claim>,
    /// Where the consumer began, for those of which it gave a batch before it paused.
    fetched: BTreeMap<Partition, i64>,
}

struct Restore {
    table: Box<dyn Table>,
    checkpoint: Checkpoint,
    end: i64,
    committed: Committed,
    began: (Instant, i64),
    logged: Instant,
    remaining: Share,
}

impl Loader {
    pub fn is_busy(&self) -> bool {
        !(self.queue.is_empty() && self.seeding.is_empty() && self.ready.is_empty())
    }

    pub fn add(&mut self, partitions: &[Partition], topology: &Topology, facts: &[TopicFacts]) {
        for &partition in partitions {
            match topology.changelog_of(partition.topic) {
                // Nothing is sent to a partition that was added after the state was begun.
                Some(topic) if partition.number >= facts[topic.0].partitions => {}
                Some(topic) => self.queue.push_back((partition, Partition { topic, ..partition })),
                None => _ = self.ready.insert(partition, Claim::default()),
            }
        }
    }

    pub fn remove(&mut self, partitions: &[Partition]) {
        self.restore.take_if(|_| self.queue.front().is_some_and(|(first, _)| partitions.contains(first)));
        self.queue.retain(|(partition, _)| !partitions.contains(partition));
        self.ready.retain(|partition, _| !partitions.contains(partition));
        self.fetched.retain(|partition, _| !partitions.contains(partition));
        self.seeding.remove(partitions);
    }

    pub fn note_early_fetch(&mut self, partition: Partition, offset: i64) {
        self.fetched.entry(partition).or_insert(offset);
    }

    /// Drops what an aborted transaction had.
    pub fn discard(&mut self) {
        self.seeding.start_over();
    }

    /// Gives the partitions once all are ready.
    pub fn step(&mut self, broker: &mut impl Broker, around: &Surroundings) -> Result<Vec<(Partition, Claim)>> {
        if let Some(&(partition, changelog)) = self.queue.front() {
            let opened = self
                .restore
                .take()
                .map_or_else(|| Restore::open(broker, around, partition, changelog), |restore| Ok(Some(restore)))?;
            let Some(mut restore) = opened else { return Ok(Vec::new()) };
            if restore.read(broker, around, changelog)? {
                self.queue.pop_front();
                self.finish(restore, partition, changelog, broker.facts(), around)?;
            } else {
                self.restore = Some(restore);
            }
        } else if !self.seeding.is_empty() {
            let begun = self.seeding.step(broker, around)?;
            self.ready.extend(
                begun.into_iter().map(|fresh| (fresh.partition, Claim { next: None, holding: Some(fresh.holding) })),
            );
        }
        if !self.queue.is_empty() || !self.seeding.is_empty() {
            return Ok(Vec::new());
        }
        broker.stop_reading();
        let ready = std::mem::take(&mut self.ready).into_iter();
        Ok(ready
            .map(|(partition, claim)| (partition, Claim { next: self.fetched.remove(&partition), ..claim }))
            .collect())
    }

    fn finish(
        &mut self,
        restore: Restore,
        partition: Partition,
        changelog: Partition,
        facts: &[TopicFacts],
        around: &Surroundings,
    ) -> Result<()> {
        let Restore { table, checkpoint, committed, .. } = restore;
        let (store, topology) = (Store::new(table)?, around.topology);
        let (topic, partitions) = (topology.topic(changelog.topic), facts[changelog.topic.0].partitions);
        let begun_with = store.partitions()?;
        let size = Share::of(around.series(&instruments::STATE_SIZE, changelog.topic));
        let holding = Holding { store: Some(store), changelog, checkpoint, size };
        match begun_with {
            Some(count) if count == i64::from(partitions) => {
                _ = self.ready.insert(partition, Claim { next: None, holding: Some(holding) })
            }
            Some(count) => {
                let problem =
                    format!("{} has {partitions} partitions, but its state was spread over {count}", topic.name);
                return Err(Failure::Fatal(format!(
                    "{problem}, and cannot move; give the part another name to start empty"
                )));
            }
            None if committed.had_state && !matches!(topic.role, Role::Changelog { earlier: Some((_, true)), .. }) => {
                let advice = format!(
                    "put the topic back, or delete {} too to start empty",
                    topology.topic(partition.topic).name
                );
                return Err(Failure::Fatal(format!(
                    "the state in partition {} of {} is gone; {advice}",
                    changelog.number, topic.name
                )));
            }
            None => self.seeding.add(Fresh { partition, offset: committed.offset, holding }),
        }
        Ok(())
    }
}

impl Restore {
    /// Gives nothing while an earlier owner is not done.
    fn open(
        broker: &mut impl Broker,
        around: &Surroundings,
        partition: Partition,
        changelog: Partition,
    ) -> Result<Option<Self>> {
        let Some(mut table) = around.tables.open(&around.topology.topic(changelog.topic).name, changelog.number)?
        else {
            around.desk.rest(Duration::from_millis(10));
            return Ok(None);
        };
        let Some(committed) = broker.committed(partition)? else { return Ok(None) };
        let (extent, log_id, now) = (broker.extent(changelog)?, broker.facts()[changelog.topic.0].id, broker.now());
        let is_usable = |kept: &Checkpoint| {
            // The last offset is a transaction's marker.
            let is_recent = now.millis - kept.time < TOMBSTONE_MILLIS || kept.offset + 1 >= extent.end;
            kept.log_id == log_id && (extent.start..=extent.end).contains(&kept.offset) && is_recent
        };
        let checkpoint = match table.checkpoint()?.filter(is_usable) {
            Some(kept) => kept,
            None => table.clear().map(|()| Checkpoint { log_id, offset: extent.start, time: now.millis })?,
        };
        let remaining = Share::of(around.series(&instruments::RESTORE_REMAINING, changelog.topic));
        Ok(Some(Self {
            table,
            checkpoint,
            end: extent.end,
            committed,
            began: (now.instant, checkpoint.offset),
            logged: now.instant,
            remaining,
        }))
    }

    /// Says whether the table has caught up.
    fn read(&mut self, broker: &mut impl Broker, around: &Surroundings, changelog: Partition) -> Result<bool> {
        if self.checkpoint.offset < self.end {
            let batch = broker.read(changelog, self.checkpoint.offset)?;
            self.checkpoint.offset = batch.next;
            let writes =
                batch.records.into_iter().filter_map(|incoming| Some((incoming.record.key?, incoming.record.value)));
            // No part writes a longer key, and the table cannot hold one.
            self.table.apply(writes.filter(|(key, _)| key.len() <= 8192).collect(), self.checkpoint)?;
        }
        let (offset, now, (began, first)) = (self.checkpoint.offset, broker.now().instant, self.began);
        self.remaining.set((self.end - offset).max(0) as u64);
        let what = format_args!("partition {} of {}", changelog.number, around.topology.topic(changelog.topic).name);
        let name = &around.topology.application;
        if offset >= self.end && self.end > first {
            around
                .logger
                .info(format_args!("{name} restored {what} from offset {first} to {offset} in {:.1?}", now - began));
        } else if offset < self.end && now >= self.logged + PROGRESS_INTERVAL {
            self.logged = now;
            let percent = 100 * (offset - first) / (self.end - first);
            around.logger.info(format_args!("{name} restores {what}: {percent}%, at offset {offset} of {}", self.end));
        }
        Ok(offset >= self.end)
    }
}

impl Surroundings<'_> {
    /// A series of the part that a changelog belongs to.
    fn series(
        &self,
        instrument: &'static crate::telemetry::Instrument,
        changelog: crate::message::TopicId,
    ) -> crate::telemetry::Series {
        let part = if let Role::Changelog { part, .. } = self.topology.topic(changelog).role {
            self.topology.part_name(part)
        } else {
            ""
        };
        self.metrics.series(instrument, &[("application", &self.topology.application), ("part", part)])
    }
}
