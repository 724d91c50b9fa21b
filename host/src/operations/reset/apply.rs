//! Carries out a reset.
//!
//! Its first record says that it has begun, and no worker runs from then on. Its last transaction has all the
//! positions and the group's offsets, and removes that record. So an interrupted reset shows, and nothing runs on it.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use super::plan::{Move, Plan};
use crate::cluster::ControlClient;
use crate::kafka::{Inspect, KafkaProducer};
use crate::layout::{
    self, CommittedBy, GroupOffset, Position, PositionsLog, TopicPartition, Unfinished, is_same_topic,
};
use crate::message::{Outgoing, Record, TopicId};
use crate::operations::clear::{Changelog, clear};
use crate::operations::idle_group::await_no_members;
use crate::operations::scanning::ranges_of;
use crate::operations::stored::{RECORD_OVERHEAD, StoredApplication};
use crate::runtime::find_topic_with_backlog;

/// The producer's first topic.
const POSITIONS_TOPIC: TopicId = TopicId(0);
/// A host may write to a partition that another has just drained, so one round may not be enough.
const MAX_DRAIN_ROUNDS: usize = 4;

struct Reset<'a> {
    application: StoredApplication,
    plan: &'a Plan,
    producer: KafkaProducer,
    timeout: Duration,
    bar: &'a ProgressBar,
}

/// `timeout` is for each wait for the hosts.
pub fn apply(
    application: StoredApplication,
    client: &mut ControlClient,
    plan: &Plan,
    timeout: Duration,
    bar: &ProgressBar,
) -> Result<()> {
    let changelogs = changelogs_to_clear(&application, plan);
    let positions_topic = application.own_name(layout::POSITIONS);
    let topics = Vec::from_iter([&*positions_topic].into_iter().chain(changelogs.iter().map(|it| &*it.name)));
    // It fences any other reset, and ends the transaction of one that was killed.
    let producer =
        application.kafka.transactional_producer(&topics, RECORD_OVERHEAD, &application.own_name("reset"))?;
    let mut reset = Reset { application, plan, producer, timeout, bar };

    reset.prepare(client, &changelogs)?;
    reset.begin()?;
    for changelog in &changelogs {
        clear(&reset.application.kafka, changelog, &mut reset.producer, bar)?;
    }
    reset.end()
}

fn changelogs_to_clear(application: &StoredApplication, plan: &Plan) -> Vec<Changelog> {
    let changelogs = plan.cleared.iter().zip(1..).filter_map(|(part, id)| {
        let name = application.own_name(&layout::changelog(&application.layout.state_of(part)?.name));
        Some(Changelog { name, id: TopicId(id), descriptor: application.layout.descriptor_of(part)? })
    });
    changelogs.collect()
}

impl Reset<'_> {
    /// Does all that can be refused with nothing changed.
    fn prepare(&mut self, client: &mut ControlClient, changelogs: &[Changelog]) -> Result<()> {
        let name = &self.plan.application;
        self.bar.set_message(format!("waiting for {name} to pause"));
        client.catch_up()?;
        ensure!(client.is_paused(name), "{name} has been resumed meanwhile");
        client.pause(name, self.timeout)?;

        self.application.refresh()?;
        match self.application.positions.unfinished {
            Some(Unfinished::Clear) if self.clears() => return Ok(()),
            Some(Unfinished::Reset) => self.set_unfinished(None)?,
            Some(command) => bail!(command.describe(name)),
            None => {}
        }
        for changelog in changelogs {
            ranges_of(&self.application.kafka, &changelog.name, None)
                .context("resume it once, so that a host makes it")?;
        }
        // Records on their way to a state that stays come before the new ones anyway.
        if self.clears() {
            self.drain(client).with_context(|| format!("{name} is not reset, and nothing is cleared"))?;
        }
        await_no_members(&self.application.kafka, &self.application.layout.group, self.timeout)
    }

    /// Has the hosts process what is on its way to the parts, which the cleared state must not get.
    fn drain(&mut self, client: &mut ControlClient) -> Result<()> {
        let mut topics = self.repartition_topics();
        topics.extend(self.plan.intermediate_topics.iter().cloned());

        for round in 0..MAX_DRAIN_ROUNDS {
            // Others may write to an intermediate topic too, so it gets one round.
            let awaited = if round == 0 { topics.clone() } else { self.repartition_topics() };
            let Some(topic) = self.topic_with_backlog(&awaited)? else { return Ok(()) };

            self.bar.set_message(format!("draining {topic}"));
            let instances = client.drain(&self.plan.application, topics.clone(), self.timeout);
            let problem = || format!("{topic} has records that must be processed first");
            ensure!(instances.with_context(problem)? > 0, "{}, and no instance runs it", problem());
            self.application.refresh()?;
        }
        Ok(())
    }

    /// Keeps workers out, and then makes sure that none has got in before.
    fn begin(&mut self) -> Result<()> {
        let was_begun = self.application.positions.unfinished == Some(Unfinished::Clear);
        self.set_unfinished(Some(if self.clears() { Unfinished::Clear } else { Unfinished::Reset }))?;

        let checked = self.check_nothing_has_changed(was_begun);
        if checked.is_err() && !was_begun {
            self.set_unfinished(None)?;
        }
        checked
    }

    fn check_nothing_has_changed(&mut self, was_begun: bool) -> Result<()> {
        let group = self.application.layout.group.clone();
        await_no_members(&self.application.kafka, &group, self.timeout)?;
        self.application.refresh()?;
        ensure!(
            self.application.layout.generation == self.plan.generation,
            "the graph of {} has changed meanwhile; run the reset again",
            self.plan.application
        );
        if self.clears()
            && !was_begun
            && let Some(topic) = self.topic_with_backlog(&self.repartition_topics())?
        {
            bail!("{topic} still has records that must be processed first; run the reset again");
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        let mut moved = Vec::from_iter(self.plan.moves.iter().map(|it| self.moved_position(it)));
        let mut unmoved = Vec::new();
        if self.clears() {
            moved.extend(self.ends_of_repartition_topics()?);
            unmoved = self.unmoved_positions()?;
        }

        let group = self.application.layout.group.clone();
        for ((topic, partition), position) in moved.iter().chain(&unmoved) {
            self.send(PositionsLog::position_record(&group, topic, *partition, position))?;
        }
        self.send(PositionsLog::unfinished_record(None))?;

        let copy = |(partition, position): (TopicPartition, Position)| {
            let committed_by =
                CommittedBy::Copy { owner: self.application.prefix.clone(), topic_id: position.topic_id };
            (partition, GroupOffset { offset: position.offset, committed_by })
        };
        let offsets = Vec::from_iter(moved.into_iter().map(copy));
        Ok(self.application.kafka.commit_with_offsets(&mut self.producer, &group, &offsets)?)
    }

    fn moved_position(&self, Move { topic, partition, to, topic_id, .. }: &Move) -> (TopicPartition, Position) {
        let stored = self.application.input_position(topic, *partition).cloned().unwrap_or_default();
        // Records that are read again would all be late by the times of their first reading.
        let keeps_times = !self.clears() && is_same_topic(stored.topic_id, *topic_id) && stored.offset <= *to;
        let position = Position {
            offset: *to,
            topic_id: *topic_id,
            states: &stored.states | &self.application.layout.states_fed_by(topic),
            times: if keeps_times { stored.times } else { Default::default() },
            rekeying: stored.rekeying,
        };
        ((topic.clone(), *partition), position)
    }

    /// The inputs that stay where they are lose their record time too.
    fn unmoved_positions(&self) -> Result<Vec<(TopicPartition, Position)>> {
        let mut positions = Vec::new();
        for (topic, count) in
            self.application.kafka.partition_counts(&Vec::from_iter(self.application.layout.inputs()))?
        {
            let is_moved = |partition| self.plan.moves.iter().any(|it| it.topic == topic && it.partition == partition);
            for partition in (0..count).filter(|&partition| !is_moved(partition)) {
                if let Some(stored) = self.application.input_position(&topic, partition) {
                    positions
                        .push(((topic.clone(), partition), Position { times: Default::default(), ..stored.clone() }));
                }
            }
        }
        Ok(positions)
    }

    /// Only marks are left there, which would bring the old record time back.
    fn ends_of_repartition_topics(&self) -> Result<Vec<(TopicPartition, Position)>> {
        let topics = self.repartition_topics();
        let mut positions = Vec::new();
        for (topic, description) in
            self.application.inspector().describe(&Vec::from_iter(topics.iter().map(String::as_str)))?
        {
            for (partition, range) in ranges_of(&self.application.kafka, &topic, None)? {
                let partition = (topic.clone(), partition);
                let stored = self.application.positions.transit_position(&partition, description.id).cloned();
                positions.push((
                    partition,
                    Position { offset: range.end, topic_id: description.id, ..stored.unwrap_or_default() },
                ));
            }
        }
        Ok(positions)
    }

    /// The totals of declared metrics stay, so what is on its way to them can wait.
    fn repartition_topics(&self) -> Vec<String> {
        let parts = self.application.layout.written_parts().filter(|(_, part)| part.is_repartitioned);
        parts.map(|(name, _)| self.application.own_name(&layout::repartition(name))).collect()
    }

    fn topic_with_backlog(&self, topics: &[String]) -> Result<Option<String>> {
        let StoredApplication { layout, positions, .. } = &self.application;
        Ok(find_topic_with_backlog(topics, &layout.group, &mut self.application.inspector(), positions)?
            .map(String::from))
    }

    fn clears(&self) -> bool {
        !self.plan.cleared.is_empty()
    }

    fn set_unfinished(&mut self, command: Option<Unfinished>) -> Result<()> {
        self.send(PositionsLog::unfinished_record(command))?;
        Ok(self.producer.commit()?)
    }

    fn send(&mut self, record: Record) -> Result<()> {
        Ok(self.producer.send(&Outgoing { topic: POSITIONS_TOPIC, partition: Some(0), record })?)
    }
}
