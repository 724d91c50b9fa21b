//! Follows what the worker needs from the schema registry. `pause` holds back the records that must wait for it.
//!
//! A task waits for the schema that its next record names. All tasks wait while there is no schema to write with.

use crate::kafka::Broker;
use crate::message::Partition;
use crate::runtime::worker::state::Worker;

impl<B: Broker> Worker<B> {
    /// Has the registry asked again where that is due, and notes what it has answered. It never waits.
    pub(super) fn poll_registry(&mut self) {
        let formats = self.retained.revision.formats();
        self.awaited_writer = formats.poll_writers();

        let refresh_error = formats.refresh_error().filter(|_| self.awaited_writer.is_none());
        if let Some(error) = refresh_error.as_ref().filter(|_| self.refresh_error.is_none()) {
            let application = self.application();
            self.context.logger.warning(format_args!("{application} writes on with the schemas that it has: {error}"));
        }
        self.refresh_error = refresh_error;

        for task in self.tasks.values_mut() {
            let Some(mut awaited) = task.awaited_schema.take() else { continue };
            if let Some(reason) = formats.poll_schema(awaited.id) {
                awaited.reason = reason;
                task.awaited_schema = Some(awaited);
            }
        }
    }

    /// Whether a task must take no records for now.
    pub(super) fn awaits_registry(&self, partition: Partition) -> bool {
        self.awaited_writer.is_some() || self.tasks.get(&partition).is_some_and(|task| task.awaited_schema.is_some())
    }

    /// Why some of the worker's records wait for the registry, if any do.
    pub(super) fn describe_wait_for_registry(&self) -> Option<String> {
        if let Some(error) = &self.awaited_writer {
            return Some(error.to_string());
        }
        let awaited = self.tasks.values().find_map(|task| task.awaited_schema.as_ref())?;
        Some(format!("{}; records with the schema {} wait in Kafka", awaited.reason, awaited.id))
    }
}
