//! `weir state`: reads a part's state from its changelog, or a table's rows from its topic.
//!
//! So it shows what is committed, whichever host has it, and only to a user who may read that topic.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use super::scanning::{PartitionRanges, ranges_of, scan};
use super::stored::StoredApplication;
use super::table_rows;
use crate::document::nearest_names;
use crate::kafka::Kafka;
use crate::layout;
use crate::parts::{StateItem, StateView};
use crate::state::{Checkpoint, StateStore, Table, Write};
use crate::tables::{Scratch, StandaloneTables, TableSource};
use crate::telemetry::clock;

/// The records that wait to be written to the scratch tables take no more than this.
const MAX_BUFFERED_BYTES: usize = 1 << 20;
/// What a buffered record takes besides its key and value.
const WRITE_OVERHEAD: usize = 64;

/// A question about one part.
pub struct Lookup<'a> {
    pub kafka: &'a Kafka,
    /// With none, it is about all that the part has.
    pub key: Option<&'a str>,
    pub limit: usize,
    /// It refuses to read more offsets than this.
    pub max_offsets: u64,
    pub scratch: &'a Scratch,
    pub bar: &'a ProgressBar,
}

/// Gets each item that is found.
pub type Visit<'a> = &'a mut dyn FnMut(StateItem) -> Result<()>;

/// Passes on items until the limit.
struct Limited<'a> {
    visit: Visit<'a>,
    remaining: usize,
    /// Whether it was offered one beyond the limit.
    has_more: Result<bool>,
}

// Each of these says whether there is more than the limit.
impl Lookup<'_> {
    /// `tables` has the names of the application's tables, for the advice after a wrong name.
    pub fn visit_state(
        &self,
        application: &StoredApplication,
        part: &str,
        tables: &[&str],
        visit: Visit,
    ) -> Result<bool> {
        let (view, changelog) = view_of(application, part, self.key, tables)?;
        let mut ranges = ranges_of(self.kafka, &changelog, None)?;
        if let Some(only) = view.partition(ranges.len() as i32) {
            ranges.retain(|(partition, _)| *partition == only);
        }
        self.check_size(&changelog, &ranges)?;

        let mut limited = Limited { visit, remaining: self.limit, has_more: Ok(false) };
        for (partition, table) in self.restore(&changelog, &ranges, &view)? {
            let mut store = StateStore::new(table)?;
            store.set_clock(clock::millis());
            store.scan(&[], |entry| match view.items(entry, &store) {
                Ok(items) => {
                    items.into_iter().try_for_each(|item| limited.offer(Ok(item.with("partition", partition))))
                }
                Err(error) => limited.offer(Err(error.into())),
            })?;
        }
        limited.has_more
    }

    pub fn visit_rows(&self, source: Arc<TableSource>, visit: Visit) -> Result<bool> {
        self.check_size(&source.topic, &ranges_of(self.kafka, &source.topic, None)?)?;
        let tables = StandaloneTables::in_stores(std::slice::from_ref(&source), || self.scratch.store())?;
        table_rows::load(self.kafka, &[&tables], self.bar)?;

        let mut limited = Limited { visit, remaining: self.limit, has_more: Ok(false) };
        let mut offer = |key: &[u8], json: &[u8]| limited.offer(Ok(StateItem::new("row", key, json)));
        match (self.key.map(str::as_bytes), tables.open().find(source.name())) {
            (Some(key), Some(rows)) => _ = rows.get(key)?.map(|row| offer(key, &row.json)),
            _ => tables.visit_rows(offer)?,
        }
        limited.has_more
    }
}

impl Lookup<'_> {
    fn check_size(&self, topic: &str, ranges: &PartitionRanges) -> Result<()> {
        let offsets: u64 = ranges.iter().map(|(_, range)| range.start.abs_diff(range.end)).sum();
        ensure!(offsets <= self.max_offsets, TooLarge { topic: topic.into(), offsets });
        Ok(())
    }

    /// The entries that the view needs, by partition.
    fn restore(
        &self,
        changelog: &str,
        ranges: &PartitionRanges,
        view: &StateView,
    ) -> Result<BTreeMap<i32, Box<dyn Table>>> {
        let mut tables = BTreeMap::new();
        let mut flush = |buffered: &mut BTreeMap<i32, Vec<Write>>| -> Result<()> {
            for (partition, writes) in std::mem::take(buffered) {
                let table = match tables.entry(partition) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => entry.insert(self.scratch.table()?),
                };
                table.apply(writes, Checkpoint::NONE)?;
            }
            Ok(())
        };

        let (mut buffered, mut bytes) = (BTreeMap::<_, Vec<_>>::new(), 0);
        scan(self.kafka, changelog, ranges, self.bar, |partition, incoming| {
            let size = WRITE_OVERHEAD + incoming.record.content_size();
            // What it skips counts too, since a record keeps the whole of its fetch in memory.
            bytes += size;
            if let Some(key) = incoming.record.key.filter(|key| view.needs(key)) {
                buffered.entry(partition).or_default().push((key, incoming.record.value));
            }
            if bytes > MAX_BUFFERED_BYTES {
                flush(&mut buffered)?;
                bytes = 0;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        flush(&mut buffered)?;
        Ok(tables)
    }
}

/// A lookup would read more than it may.
#[derive(Debug, thiserror::Error)]
#[error("the lookup would read {offsets} offsets of {topic}")]
pub struct TooLarge {
    topic: String,
    offsets: u64,
}

/// Gives the name of the part's changelog too.
fn view_of(
    application: &StoredApplication,
    name: &str,
    key: Option<&str>,
    tables: &[&str],
) -> Result<(StateView, String)> {
    let layout = &application.layout;
    let Some((_, part, state)) = layout.parts_with_state().find(|(other, ..)| *other == name) else {
        let with_state = layout.parts_with_state().map(|(name, ..)| name).chain(tables.iter().copied());
        let problem =
            if layout.parts.contains_key(name) { "keeps no state in" } else { "has no part with state called" };
        bail!("{} {problem} `{name}`{}", application.name, nearest_names(name, with_state));
    };
    let view = StateView::new(part, key).context("its state is of a kind that this release does not know")?;
    Ok((view, application.own_name(&layout::changelog(&state.name))))
}

impl Limited<'_> {
    fn offer(&mut self, item: Result<StateItem>) -> ControlFlow<()> {
        if matches!(self.has_more, Ok(false)) {
            self.has_more = item.and_then(|item| match self.remaining.checked_sub(1) {
                Some(remaining) => {
                    self.remaining = remaining;
                    (self.visit)(item).map(|()| false)
                }
                None => Ok(true),
            });
        }
        if matches!(self.has_more, Ok(false)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
