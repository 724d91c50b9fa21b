//! The thread that reads a table's topic into its folder: first all of it, and then each record as it is committed.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::freshness::{Check, Lag};
use super::load_report::{LoadReport, describe};
use super::resume::find_reason_to_reload;
use super::shared::SharedTable;
use crate::budgets::{Budgets, CpuGate, StateShare};
use crate::formats::RecordReader;
use crate::kafka::{Batch, Failure, Kafka, Result, TableReader, TopicSurvey};
use crate::runtime::admission::HANGING_TRANSACTION_ADVICE;
use crate::runtime::reconnect_backoff::ReconnectBackoff;
use crate::tables::{DiskTable, NotApplied, TableFolders, TablePosition, TableSource};
use crate::telemetry::{GaugeShare, Logger, PendingCounts, clock, instruments, thread_cpu_time};

/// The longest that it blocks, and so the longest before it sees that the table is closed.
const MAX_WAIT: Duration = Duration::from_millis(100);
/// A crash costs the reading of what came in this time.
const SAVE_INTERVAL: Duration = Duration::from_secs(60);
/// After so long with no progress, the table says that it waits.
const STALL_REPORT_TIME: Duration = Duration::from_secs(3);
/// After so long it makes a new reader, in case that is at fault.
const STALL_RECONNECT_TIME: Duration = Duration::from_secs(60);

/// What the loader is given.
pub struct LoaderContext<'a> {
    pub shared: &'a SharedTable,
    pub kafka: &'a Kafka,
    pub folders: &'a TableFolders,
    pub folder_name: &'a str,
    pub logger: &'a Logger,
    pub budgets: &'a Budgets,
}

/// A table whose folder is open.
struct Loader<'a> {
    context: &'a LoaderContext<'a>,
    source: Arc<TableSource>,
    /// It is dropped before the table, so that it is gone when another loader can take the folder.
    state_share: StateShare,
    cpu: Arc<CpuGate>,
    table: DiskTable,
    /// What the table has, with the writes that are not saved.
    position: TablePosition,
    /// It is there until the table has reached its topic's end once.
    load: Option<LoadReport>,
    saved_at: Instant,
    size_gauge: GaugeShare,
    /// The lag that has not changed since that moment.
    stall: Option<(Lag, Instant)>,
}

/// Runs until the table is closed, and then saves it.
pub fn keep_loading(context: &LoaderContext) {
    let mut loader = None;
    let mut backoff = ReconnectBackoff::new();
    loop {
        let began = Instant::now();
        let source = context.shared.lock().source.clone();
        let outcome = match &mut loader {
            Some(loader) => Loader::follow(loader),
            None => Loader::open(context).map(|opened| loader = Some(opened)),
        };

        let source = loader.as_ref().map_or(&source, |loader| &loader.source);
        let is_open = match outcome {
            Ok(()) => !context.shared.lock().is_closed,
            Err(failure) => context.wait_after(failure, source, backoff.next_delay(began.elapsed())),
        };
        if !is_open {
            return;
        }
    }
}

impl LoaderContext<'_> {
    /// Says whether the table is still open.
    fn wait_after(&self, failure: Failure, source: &Arc<TableSource>, delay: Duration) -> bool {
        let has_new_source = |current: &Arc<TableSource>| !Arc::ptr_eq(current, source);
        if !matches!(failure, Failure::Fatal(_)) {
            self.report(failure, source);
            return self.shared.sleep(delay);
        }

        // Only another revision can get past it.
        self.shared.update(|state| state.load_problem = (!has_new_source(&state.source)).then_some(failure));
        while self.shared.sleep_until(SAVE_INTERVAL, |state| has_new_source(&state.source)) {
            if has_new_source(&self.shared.lock().source) {
                return true;
            }
        }
        false
    }

    /// Shows a problem to the workers, and logs it if it is new.
    fn report(&self, failure: Failure, source: &TableSource) {
        let reason = failure.to_string();
        let earlier = self.shared.update(|state| state.load_problem.replace(failure));
        if earlier.is_none_or(|earlier| earlier.to_string() != reason) {
            self.logger.warning(format_args!("{} waits and tries again: {reason}", describe(source)));
        }
    }

    fn unusable(&self, error: io::Error) -> Failure {
        Failure::Broken(format!(
            "its folder in {} (dataDirectory) cannot be used: {error}",
            self.folders.path().display()
        ))
    }
}

// Getting ready to read.
impl<'a> Loader<'a> {
    fn open(context: &'a LoaderContext<'a>) -> Result<Self> {
        let source = context.shared.lock().source.clone();
        let folder = context.folders.take(context.folder_name).map_err(|error| context.unusable(error))?;
        if let Some(warning) = &folder.warning {
            context.logger.warning(warning);
        }
        let (table, damage) = DiskTable::open(folder).map_err(|error| context.unusable(error))?;
        if let Some(damage) = damage {
            let (name, path) = (describe(&source), table.path().display());
            context.logger.warning(format_args!("{name} is loaded anew, since {path} cannot be read: {damage}"));
        }

        // A broker without topic ids gives 0, also for a topic that was made again.
        let position = table.saved_position().filter(|position| position.topic_id != 0).cloned().unwrap_or_default();
        let size_gauge = GaugeShare::of(source.telemetry.series(&instruments::STATE_SIZE));

        let (team, path) = (source.telemetry.team.as_deref(), table.path().to_owned());
        // A folder that cannot be deleted now is left to the hourly cleaning, which reports that.
        let delete = move || drop(TableFolders::delete_if_free(&path));
        let state_share = context.budgets.state.open(team, table.path().display().to_string(), delete);
        let cpu = context.budgets.cpu.gate(team);
        Ok(Self {
            context,
            source,
            state_share,
            cpu,
            table,
            position,
            load: None,
            saved_at: Instant::now(),
            size_gauge,
            stall: None,
        })
    }

    /// Reads until the table is closed, or until it needs another reader. It then saves what it has.
    fn follow(&mut self) -> Result<()> {
        self.source = self.context.shared.lock().source.clone();
        let mut reader = self.connect()?;
        let outcome = self.read(&mut reader);
        let saved = self.save();
        outcome.and(saved)
    }

    fn connect(&mut self) -> Result<TableReader> {
        let asked_at = Instant::now();
        let survey = self.context.kafka.survey(&self.source.topic)?;
        self.start_over_if_needed(&survey)?;

        let new_partitions = survey.offsets.iter().skip(self.position.offsets.len());
        self.position.offsets.extend(new_partitions.map(|range| range.start));

        let check = Check { asked_at, topic_id: survey.id, ends: survey.offsets.iter().map(|it| it.end).collect() };
        let (is_loaded, lag) = self.context.shared.update(|state| {
            let was_loaded = state.freshness.as_of.is_some();
            state.rows = Some(self.table.entries().clone());
            state.freshness.advance(survey.id, &self.position.offsets);
            state.freshness.add(check);
            (was_loaded, state.freshness.lag())
        });
        if !is_loaded && self.load.is_none() {
            self.load = Some(LoadReport::new(&self.source, lag.map_or(0, |lag| lag.offsets)));
        }
        self.stall = None;
        self.context.kafka.table_reader(&self.source.topic, &self.position.offsets)
    }

    fn start_over_if_needed(&mut self, survey: &TopicSurvey) -> Result<()> {
        let LoaderContext { shared, logger, .. } = self.context;
        let (name, topic) = (describe(&self.source), &self.source.topic);
        let now = clock::millis();
        let is_new = self.position.offsets.is_empty();
        let reason = if self.table.entries().is_damaged() {
            Some("one of its files is damaged")
        } else {
            find_reason_to_reload(&self.position, survey, now)
        };
        match reason {
            _ if is_new => logger.info(format_args!("{name} loads all of {topic}")),
            Some(reason) => logger.warning(format_args!("{name} is loaded anew, since {reason}")),
            None => return Ok(()),
        }
        if survey.is_compacted == Some(false) {
            logger.info(format_args!("{topic} is not compacted, so a later load lacks what retention has deleted"));
        }

        shared.update(|state| state.freshness.start_over());
        self.load = None;
        self.position = TablePosition::default();
        self.table.clear().map_err(|error| self.context.unusable(error))?;
        self.position = TablePosition { topic_id: survey.id, offsets: Vec::new(), complete_at: now };
        Ok(())
    }
}

// Reading.
impl Loader<'_> {
    fn read(&mut self, reader: &mut TableReader) -> Result<()> {
        while self.may_read_on() {
            self.maintain_files()?;
            if self.table.awaits_merge() {
                self.context.shared.sleep(MAX_WAIT);
                continue;
            }
            if self.cpu.is_overdrawn() {
                self.context.shared.sleep(MAX_WAIT);
                self.stall = None;
                continue;
            }
            let mut counts = PendingCounts::default();
            let batches = reader.poll(MAX_WAIT)?;
            let began = thread_cpu_time();
            let applied = batches.iter().try_for_each(|batch| self.apply(batch, &mut counts));
            if batches.iter().any(|batch| !batch.records.is_empty()) {
                self.source.telemetry.time.record(thread_cpu_time().saturating_sub(began));
                self.cpu.note_work();
            }
            counts.publish();
            applied?;
            self.publish_progress()?;
        }
        Ok(())
    }

    /// It also takes up the source of a new revision.
    fn may_read_on(&mut self) -> bool {
        let state = self.context.shared.lock();
        self.source = state.source.clone();
        !state.is_closed && !state.freshness.has_topic_changed() && !self.table.entries().is_damaged()
    }

    fn apply(&mut self, batch: &Batch, counts: &mut PendingCounts) -> Result<()> {
        let partition = batch.partition.number;
        let index = partition as usize;
        let mut reader = RecordReader::new(Instant::now() + MAX_WAIT);
        let mut records = batch.records.iter().peekable();
        while let Some(&incoming) = records.peek() {
            match self.source.apply(&**self.table.entries(), &mut reader, partition, incoming, counts) {
                Ok(applied) => self.load.iter_mut().for_each(|load| load.note_record(applied)),
                Err(NotApplied::Stop(reason)) if self.table.entries().is_damaged() => {
                    return Err(Failure::Broken(reason));
                }
                Err(NotApplied::Stop(reason)) => return Err(Failure::Fatal(reason)),
                Err(NotApplied::AwaitsSchema(awaited)) => {
                    reader = RecordReader::new(Instant::now() + MAX_WAIT);
                    self.await_schema(format!("{}; a record needs the schema {}", awaited.reason, awaited.id))?;
                    continue;
                }
            }
            records.next();
            self.position.offsets[index] = incoming.offset + 1;
            // Decoding can make a record far larger, so this cannot wait for the end of the batch.
            if self.table.is_buffer_full() {
                self.save()?;
            }
        }
        self.position.offsets[index] = self.position.offsets[index].max(batch.next);
        Ok(())
    }

    /// Waits a while for the registry. It fails once the table is closed, which ends the batch.
    fn await_schema(&mut self, reason: String) -> Result<()> {
        self.context.report(Failure::Broken(reason.clone()), &self.source);
        self.context.shared.sleep(MAX_WAIT);
        if self.may_read_on() { Ok(()) } else { Err(Failure::Broken(reason)) }
    }

    /// Tells the workers how far the table has got. It fails if the reader should be made anew.
    fn publish_progress(&mut self) -> Result<()> {
        let shared = self.context.shared;
        let (as_of, lag) = shared.update(|state| {
            state.freshness.advance(self.position.topic_id, &self.position.offsets);
            (state.freshness.as_of, state.freshness.lag())
        });

        let mut percent = 0;
        if let Some(as_of) = as_of {
            self.position.complete_at = clock::millis() - as_of.elapsed().as_millis() as i64;
            if let Some(load) = self.load.take() {
                load.finish(&self.source, self.context.logger);
                self.save()?;
            }
        } else if let (Some(load), Some(lag)) = (&mut self.load, lag) {
            percent = load.note_progress(&self.source, self.context.logger, lag.offsets);
        }

        let stalled_for = self.note_lag(lag);
        let problem = lag.filter(|_| stalled_for >= STALL_REPORT_TIME).map(|lag| self.describe_stall(lag));
        let mut state = shared.lock();
        state.loaded_percent = percent;
        state.load_problem.clone_from(&problem);
        problem.filter(|_| stalled_for >= STALL_RECONNECT_TIME).map_or(Ok(()), Err)
    }

    /// Says for how long the lag has been the same.
    fn note_lag(&mut self, lag: Option<Lag>) -> Duration {
        if self.stall.map(|(earlier, _)| earlier) != lag {
            self.stall = lag.map(|lag| (lag, Instant::now()));
        }
        self.stall.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    fn describe_stall(&self, Lag { partition, next_offset, .. }: Lag) -> Failure {
        Failure::Broken(format!(
            "partition {partition} of {} gives nothing from offset {next_offset}, as behind an open transaction; \
             {HANGING_TRANSACTION_ADVICE}",
            self.source.topic
        ))
    }
}

// Keeping the files.
impl Loader<'_> {
    fn maintain_files(&mut self) -> Result<()> {
        if self.table.is_buffer_full() || self.saved_at.elapsed() >= SAVE_INTERVAL {
            self.save()?;
        }
        self.table.maintain(self.load.is_some()).map_err(|error| self.context.unusable(error))
    }

    fn save(&mut self) -> Result<()> {
        self.table.save(&self.position).map_err(|error| self.context.unusable(error))?;
        self.saved_at = Instant::now();
        self.size_gauge.set(self.table.stored_bytes());
        self.state_share.set(self.table.stored_bytes()).map_err(|exceeded| {
            self.source.telemetry.logger.limit_exceeded(exceeded.limit);
            Failure::Fatal(exceeded.to_string())
        })
    }
}
