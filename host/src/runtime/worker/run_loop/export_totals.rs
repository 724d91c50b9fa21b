//! Has the totals of the declared metrics exported, while this worker has the task that keeps them.

use std::sync::Arc;

use crate::kafka::{Broker, Result};
use crate::parts::read_totals;
use crate::runtime::worker::state::Worker;
use crate::runtime::worker::task::TaskExport;
use crate::telemetry::declared::{SeriesTotal, TotalsExport};

impl<B: Broker> Worker<B> {
    /// `committed` has the totals that a commit has just stored, if there was one.
    pub(super) fn export_totals(&mut self, committed: Vec<SeriesTotal>) -> Result<()> {
        let Some(partition) = self.context.topology.totals_partition() else { return Ok(()) };
        let Some(task) = self.tasks.get_mut(&partition).filter(|task| task.is_running()) else { return Ok(()) };
        if let Some(export) = &task.export {
            export.totals.update(committed);
            export.totals.confirm();
        }

        // The store is read for a task that is new, and after a swap, which may declare other metrics.
        let declared = &self.retained.revision.pipeline().compiled.metrics;
        let is_current = task.export.as_ref().is_some_and(|export| Arc::ptr_eq(&export.declared, declared));
        let store = task.store.as_ref().and_then(|store| store.state.as_ref());
        let Some(store) = store.filter(|store| !is_current && !store.has_changes()) else { return Ok(()) };

        let stored = read_totals(store, |id| declared.iter().any(|metric| metric.id.has_name_and_shape_of(id)))?;
        let layout = &self.context.layout;
        let former_names = |part: &str| layout.parts.get(part).into_iter().flat_map(|part| part.former_names.clone());
        let application = &self.context.topology.application;
        let totals =
            TotalsExport::start(&self.context.metrics.totals, application, declared.to_vec(), former_names, stored);
        task.export = Some(TaskExport { declared: declared.clone(), totals });
        Ok(())
    }
}
