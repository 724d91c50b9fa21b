//! The loop that reads, processes and commits. It decides; a [`Broker`] does the I/O and tells the time.

mod assignment;
mod budget;
mod commit;
mod drain;
mod epoch;
mod holding;
mod housekeeping;
mod preparation;
mod refusals;
mod restore;
mod seeding;
mod stage;
mod strain;
mod task;
mod topic_ids;
mod watchdog;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::budget::Budget;
use self::drain::Drain;
use self::epoch::Epoch;
use self::housekeeping::Housekeeping;
use self::refusals::Refusals;
use self::seeding::Seeding;
use self::stage::Stage;
use self::strain::Strain;
use self::task::{Task, TaskState};
use self::watchdog::Watchdog;
use super::Standby;
use super::desk::{Desk, Health, State};
use super::succession::{Succession, Work};
use crate::kafka::{Batch, Broker, Failure, Rebalance, Result};
use crate::layout::{Layout, PositionsLog};
use crate::message::{Incoming, Partition, TopicId};
use crate::parts::{BatchInfo, Halt, Topology};
use crate::state::Tables;
use crate::telemetry::otlp::SpanSink;
use crate::telemetry::{Logger, Metrics, instruments};

/// The longest that a worker waits for records, and so the longest before it sees that it must stop.
const IDLE_WAIT: Duration = Duration::from_millis(400);
/// After this long in one turn, the rest of what was fetched is left for later, so that the group is served.
const LONGEST_TURN: Duration = Duration::from_secs(2);

pub struct Surroundings {
    /// It is bound to `layout`.
    pub topology: Arc<Topology>,
    pub layout: Layout,
    pub desk: Arc<Desk>,
    pub standby: Arc<Mutex<Standby>>,
    pub tables: Arc<dyn Tables>,
    pub spans: Option<Arc<dyn SpanSink>>,
    pub metrics: Arc<Metrics>,
    pub logger: Logger,
    pub commit_interval: Option<Duration>,
}

/// What a worker takes along from one connection to the next.
pub struct Carried {
    pub succession: Succession,
    pub stored: PositionsLog,
    budget: Budget,
    watchdog: Watchdog,
}

impl Carried {
    pub fn new(succession: Succession) -> Self {
        Self { succession, stored: PositionsLog::default(), budget: Budget::default(), watchdog: Watchdog::default() }
    }
}

enum WorkerState {
    /// The group has yet to say what it gets.
    Joining,
    /// It has had these partitions since then, and does not know yet where they start.
    Locating {
        partitions: Vec<Partition>,
        since: Instant,
        obstacle: Option<String>,
    },
    Running,
}

pub struct Worker<B> {
    broker: B,
    around: Surroundings,
    carried: Carried,
    state: WorkerState,
    /// Since its latest assignment.
    has_committed: bool,
    /// By the topic that each reads.
    stages: BTreeMap<TopicId, Stage>,
    tasks: BTreeMap<Partition, Task>,
    epoch: Epoch,
    refusals: Refusals,
    seeding: Seeding,
    strain: Strain,
    housekeeping: Housekeeping,
    drain: Option<Drain>,
    /// Without transactions: until when each topic is taken to be the one that it was.
    trusted_until: BTreeMap<TopicId, Instant>,
    /// One that has arrived and is not yet followed.
    rebalance: Option<Rebalance>,
}

impl<B: Broker> Worker<B> {
    pub fn new(broker: B, around: Surroundings, mut carried: Carried) -> Self {
        let (now, name) = (broker.now().instant, &around.topology.application);
        for instrument in [&instruments::ABORTS, &instruments::LOST] {
            around.metrics.of_application(instrument, name);
        }
        carried.watchdog.start_over(now);
        Self {
            state: WorkerState::Joining,
            has_committed: false,
            stages: Stage::all(&around.topology, &around.layout),
            tasks: BTreeMap::new(),
            epoch: Epoch::default(),
            refusals: Refusals::default(),
            seeding: Seeding::default(),
            strain: Strain::default(),
            housekeeping: Housekeeping::new(&around, now),
            drain: None,
            trusted_until: BTreeMap::new(),
            rebalance: None,
            broker,
            around,
            carried,
        }
    }

    /// Works until the application stops or has drained, or until the clients must be made anew.
    pub fn run(&mut self) -> Result<()> {
        while !self.is_done() {
            self.turn()?;
            if let Some(rest) = self.strain.take_rest() {
                self.around.desk.rest(rest);
            }
        }
        self.finish()
    }

    /// Drops what is not committed, and ends its clients.
    pub fn close(mut self) -> Carried {
        self.carried.succession.forget();
        self.carried
    }

    pub(super) fn is_done(&self) -> bool {
        self.around.desk.is_stopping() || self.drain.as_ref().is_some_and(|drain| drain.is_done)
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        self.settle()?;
        if self.around.desk.drain_order().is_some_and(|order| order.is_for_change()) {
            self.broker.leave();
        }
        Ok(())
    }

    /// One round of the loop. It fails only with `Broken` or `Fatal`.
    pub(super) fn turn(&mut self) -> Result<()> {
        let obstacle = self.around.standby.lock().obstacle();
        if let Some(reason) = obstacle {
            return self.reconnect(reason);
        }
        let advanced = self.advance();
        self.recover(advanced)?;
        if let Some(rebalance) = self.rebalance.take() {
            self.follow(rebalance)?;
        }
        self.locate()?;
        self.report();
        Ok(())
    }

    fn advance(&mut self) -> Result<()> {
        self.begin_drain();
        self.steer()?;
        let polled = self.broker.poll(self.poll_time())?;
        self.rebalance = polled.rebalance;
        if self.carried.succession.take_over(&self.around.desk) {
            self.strain = Strain::default();
        }
        let began = self.broker.now().instant;
        self.carried.watchdog.note_poll(&polled.batches, began);
        self.check_sources(&polled.batches)?;
        self.process(polled.batches)?;
        if self.rebalance.is_some() {
            return Ok(());
        }
        if !self.epoch.awaits_collector {
            self.prepare(self.broker.now().instant - began)?;
            self.tidy()?;
        }
        if self.is_commit_due() {
            self.commit()?;
        }
        self.step_drain()
    }

    fn poll_time(&self) -> Duration {
        let is_busy = self.epoch.awaits_collector
            || matches!(self.state, WorkerState::Locating { .. })
            || self.tasks.values().any(Task::is_preparing);
        let longest = if self.drain.is_some() { IDLE_WAIT / 20 } else { IDLE_WAIT };
        match self.commit_time() {
            _ if is_busy => Duration::ZERO,
            Some(due) => due.saturating_duration_since(self.broker.now().instant).min(longest),
            None => longest,
        }
    }

    /// Has the consumer read the partitions whose tasks can take records now, and no others.
    fn steer(&mut self) -> Result<()> {
        let doubted: Vec<_> =
            self.tasks.iter().filter(|(_, task)| task.may_refuse()).map(|(own, _)| own.topic).collect();
        let is_opening = self.tasks.values().any(|task| matches!(task.state, TaskState::Opening));
        // An application that must refuse to start should not have put records on their way first.
        let must_wait = |stage: &Stage| {
            !stage.is_in_transit && (is_opening || doubted.iter().any(|topic| stage.feeds(&self.stages[topic])))
        };
        let is_wanted = |topic: TopicId| match &self.drain {
            _ if self.epoch.awaits_collector || must_wait(&self.stages[&topic]) => false,
            Some(drain) => drain.topics.contains(&topic),
            None => !self.carried.succession.is_withdrawn(),
        };
        let (mut paused, mut resumed) = (Vec::new(), Vec::new());
        for (partition, task) in &mut self.tasks {
            let is_paused = !(matches!(task.state, TaskState::Running) && is_wanted(partition.topic));
            match (std::mem::replace(&mut task.is_paused, is_paused), is_paused) {
                (false, true) => paused.push(*partition),
                (true, false) => resumed.push(*partition),
                _ => {}
            }
        }
        self.broker.set_paused(&paused, true)?;
        self.broker.set_paused(&resumed, false)?;
        // What came while they were paused was dropped.
        self.seek(&resumed)
    }

    fn process(&mut self, batches: Vec<Batch>) -> Result<()> {
        let now = self.broker.now().instant;
        // Noted first, so that a failure in one batch rewinds the later ones too.
        for batch in &batches {
            self.tasks.entry(batch.partition).and_modify(|task| task.fetched = Some(now));
        }
        let mut unfinished = Vec::new();
        for batch in batches {
            if self.tasks.get(&batch.partition).is_some_and(|task| !task.is_paused) {
                unfinished.extend(self.process_batch(batch, now + LONGEST_TURN)?);
            }
        }
        self.seek(&unfinished)
    }

    /// Gives the batch's partition if some of it is left for later.
    fn process_batch(
        &mut self,
        Batch { partition, records, next }: Batch,
        deadline: Instant,
    ) -> Result<Option<Partition>> {
        let mut rest = &records[..];
        loop {
            let is_late = !rest.is_empty() && self.broker.now().instant > deadline;
            let is_withdrawn = self.carried.succession.is_withdrawn() && self.drain.is_none();
            if is_late || is_withdrawn || self.epoch.awaits_collector || self.around.desk.is_stopping() {
                return Ok(Some(partition));
            }
            if !rest.is_empty() {
                rest = &rest[self.process_some(partition, rest)?..];
            }
            if rest.is_empty() {
                self.move_on(partition, next);
            }
            if self.is_epoch_full() || self.refusals.wants_commit(&self.epoch) {
                self.commit()?;
            }
            if rest.is_empty() {
                return Ok(None);
            }
        }
    }

    /// Gives the number of records that it handled.
    fn process_some(&mut self, partition: Partition, records: &[Incoming]) -> Result<usize> {
        let now = self.broker.now();
        let records = self.carried.budget.narrow(records, self.around.topology.exactly_once);
        let (records, topic_info) = self.refusals.narrow(partition, records, &self.epoch, self.broker.topic_info());
        let Some(task) = self.tasks.get_mut(&partition) else { return Ok(records.len()) };
        let conditions = BatchInfo {
            topic_info: &topic_info,
            now: now.millis,
            on_probation: false,
            rekeying: &task.rekeying,
            stopping: &self.around.desk.stopping,
        };
        let mut no_store = None;
        let store = task.holding.as_mut().map_or(&mut no_store, |holding| &mut holding.store);
        let work = Work { from: partition, records, store, conditions };
        let processed = self.carried.succession.process(work, now.instant, &self.around.desk).map_err(halted)?;

        task.note_rekeying(&processed.effects.rekeying, &self.around.topology);
        let (done, worked) = (&records[..processed.count], now.instant..self.broker.now().instant);
        self.strain.note(partition.topic, done.len(), &processed.effects.failed, worked);
        self.epoch.merge(processed.effects, partition, done);
        if let Some(last) = done.last() {
            self.move_on(partition, last.offset + 1);
        }
        if let Some(reason) = processed.stop {
            self.settle()?;
            return Err(Failure::Fatal(reason));
        }
        if !self.around.topology.exactly_once {
            self.epoch.send(&mut self.broker)?;
        }
        Ok(done.len())
    }

    /// Notes that a partition is done up to `next`.
    fn move_on(&mut self, partition: Partition, next: i64) {
        if let Some(task) = self.tasks.get_mut(&partition).filter(|task| task.next < next) {
            self.epoch.cover(partition, std::mem::replace(&mut task.next, next)..next, self.broker.now().instant);
        }
    }

    /// Has the consumer go on from where these partitions are done.
    fn seek(&mut self, partitions: &[Partition]) -> Result<()> {
        let next = |partition: &Partition| {
            self.tasks.get(partition).filter(|task| task.fetched.is_some()).map(|task| (*partition, task.next))
        };
        self.broker.seek(&partitions.iter().filter_map(next).collect::<Vec<_>>())
    }

    fn name(&self) -> &str {
        &self.around.topology.application
    }

    /// For a sentence.
    fn describe(&self, Partition { topic, number }: Partition) -> String {
        format!("partition {number} of {}", self.around.topology.topic(topic).name)
    }

    fn report(&self) {
        let health = self.health();
        if self.around.desk.report(health.clone()) && health.state >= State::Waiting {
            let detail = health.detail.unwrap_or_default();
            self.around.logger.warning(format_args!("{} is {}: {detail}", self.name(), health.state));
        }
    }

    fn health(&self) -> Health {
        let now = self.broker.now().instant;
        let waiting = |reason: &str| Health::new(State::Waiting, self.around.logger.mask(reason).into_owned());
        if self.epoch.awaits_collector {
            let cause = self.around.spans.as_ref().and_then(|sink| sink.trouble());
            let cause = cause.map(|cause| format!("; it {cause}")).unwrap_or_default();
            waiting(&format!("the collector has not taken its spans, so the rest wait in Kafka{cause}"))
        } else if let WorkerState::Locating { obstacle: Some(reason), .. } = &self.state {
            waiting(reason)
        } else if let Some(reason) = self.carried.budget.trouble(now).or(self.carried.watchdog.trouble()) {
            waiting(reason)
        } else if self.strain.is_failing(now) {
            Health::new(State::Failing, "nearly every record fails, so it backs off".to_owned())
        } else if !matches!(self.state, WorkerState::Running) {
            Health::new(State::Starting, None)
        } else if self.tasks.values().any(Task::is_preparing) {
            Health::new(State::Restoring, None)
        } else {
            Health::new(State::Running, None)
        }
    }
}

fn halted(halt: Halt) -> Failure {
    match halt {
        Halt::State(error) => error.into(),
        other => Failure::Fatal(format!("a batch ended in {other:?}")),
    }
}
