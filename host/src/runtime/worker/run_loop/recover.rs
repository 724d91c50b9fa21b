//! What a worker does when a step fails, or when it must get rid of its pending work.

use crate::kafka::{Broker, Failure, Result};
use crate::message::TopicId;
use crate::parts::WriteRefusal;
use crate::runtime::worker::pending_commit::PendingCommit;
use crate::runtime::worker::state::Worker;
use crate::telemetry::instruments;

impl<B: Broker> Worker<B> {
    /// Rewinds after a failure that another try may get past. Any other failure is passed on.
    pub(super) fn recover(&mut self, failure: Failure) -> Result<()> {
        match failure {
            Failure::Aborted(reason) => {
                let application = self.application();
                self.context.logger.info(format_args!("{application} reads its uncommitted records again: {reason}"));
            }
            Failure::Refused { topic, refusal } => self.search_for_refused_record(topic, refusal)?,
            Failure::Broken(_) | Failure::Fatal(_) => return Err(failure),
        }
        self.rewind()
    }

    /// Narrows down which input the topic refuses the output of. It fails if no input can be to blame.
    fn search_for_refused_record(&mut self, topic: TopicId, refusal: WriteRefusal) -> Result<()> {
        let topology = &self.context.topology;
        let problem = format!("a record for {} is not written: {}", topology.topic(topic).name, refusal.reason);
        if topic == topology.positions {
            return Err(Failure::Fatal(problem));
        }

        // The search would blame an input for what a later stage has made of it.
        if self.pending.local.has_delivered {
            self.must_keep_stages_apart = true;
            return Ok(());
        }

        // What was due is then committed apart from the inputs, so that the next refusal is known to be of either.
        let can_retry = if self.pending.due_counts().is_empty() {
            self.refused_record_search.note_refusal(&self.pending, topic, refusal)
        } else {
            self.refused_due_search.note_refusal(&self.pending, topic, refusal)
        };
        if !can_retry {
            return Err(Failure::Fatal(problem));
        }
        self.context.logger.fine(format_args!("{} looks for the input at fault, since {problem}", self.application()));
        Ok(())
    }

    /// Aborts the transaction and drops all that is not committed, so that it is read again.
    pub(super) fn rewind(&mut self) -> Result<()> {
        self.context.metrics.of_application(&instruments::ABORTS, self.application()).add(1);
        self.broker.abort()?;

        self.pending = PendingCommit::default();
        for task in self.tasks.values_mut() {
            task.rewind(self.broker.now().millis);
        }
        self.count_pending_memory();
        self.bootstrap.start_over(&mut self.tasks);
        self.retained.revision.drop_guest_instances();

        // A paused partition is sought when it is resumed.
        let unpaused = self.tasks.iter().filter(|(_, task)| !task.is_paused);
        let partitions: Vec<_> = unpaused.map(|(partition, _)| *partition).collect();
        self.seek_to_next_offsets(&partitions)
    }

    /// Leaves nothing pending: commits the work if that can be done now, and drops it if not.
    pub(super) fn commit_or_rewind(&mut self) -> Result<()> {
        if let Err(failure) = self.send_and_commit() {
            self.recover(failure)?;
        }
        if !self.pending.is_empty() {
            self.rewind()?;
        }
        Ok(())
    }

    /// Always fails, so that the clients are made anew. With at-least-once it commits first, or the last outputs would
    /// come twice.
    pub(super) fn reconnect<T>(&mut self, reason: String) -> Result<T> {
        if !self.is_exactly_once() {
            self.commit_or_rewind()?;
        }
        Err(Failure::Broken(reason))
    }
}
