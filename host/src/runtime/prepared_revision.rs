//! Starts the guests of a revision before any worker gets it, so that a failure to start changes nothing.

use std::sync::Arc;

use super::clients::Clients;
use super::probation::RestartProbation;
use super::revision::Revision;
use super::services::Services;
use super::tables::RevisionTables;
use crate::document::Result;
use crate::parts::{CompiledApplication, DryRun, Pipeline};
use crate::telemetry::Telemetry;

/// A revision with its guest instances started, ready for one worker to start with or to swap to.
pub struct PreparedRevision {
    pub revision: Revision,
    pub pipeline: Pipeline,
    pub tables: RevisionTables,
    /// Whether a swap to this revision puts it on probation.
    pub on_probation: bool,
    /// This is set if the revision starts on probation after a change of graph.
    pub restart_probation: Option<RestartProbation>,
}

/// The two revisions of a change of graph, compiled again with telemetry that nobody sees, since what a guest counts
/// and logs in a dry run must not show.
struct SilentRevisions {
    previous: Revision,
    silent_previous: Arc<CompiledApplication>,
    silent_current: Arc<CompiledApplication>,
}

impl PreparedRevision {
    /// Prepares a revision that is not on probation.
    pub fn trusted(revision: Revision) -> Result<Self> {
        let pipeline = revision.compiled.start()?;
        Ok(Self { revision, pipeline, tables: RevisionTables::default(), on_probation: false, restart_probation: None })
    }

    /// Gives it the tables that it looks up. Those that the running revision has too stay loaded.
    pub fn with_tables(self, services: &Services, clients: &Clients) -> Self {
        Self { tables: RevisionTables::new(&self.revision.compiled, &services.host_tables, &clients.kafka), ..self }
    }

    /// Prepares a revision once for each worker. `previous` is given if the revision changes the graph of that one, and
    /// must be compared with it.
    pub fn for_each_worker(
        revision: &Revision,
        on_probation: bool,
        previous: Option<Revision>,
        services: &Services,
        clients: &Clients,
    ) -> Result<Vec<Self>> {
        let has_probation = !services.config().probation.is_zero();
        let silent = match previous {
            Some(previous) if has_probation => Some(SilentRevisions::compile(previous, revision, services)?),
            _ => None,
        };

        let mut prepared = Vec::new();
        for _ in 0..clients.kafka.settings.threads {
            let restart_probation = match &silent {
                Some(silent) => Some(silent.start_probation()?),
                None => None,
            };
            let trusted = Self::trusted(revision.clone())?.with_tables(services, clients);
            prepared.push(Self { on_probation, restart_probation, ..trusted });
        }
        Ok(prepared)
    }
}

impl SilentRevisions {
    fn compile(previous: Revision, current: &Revision, services: &Services) -> Result<Self> {
        let silent_previous = compile_silently(&previous, services)?;
        let silent_current = compile_silently(current, services)?;
        Ok(Self { previous, silent_previous, silent_current })
    }

    fn start_probation(&self) -> Result<RestartProbation> {
        Ok(RestartProbation {
            previous: self.previous.clone(),
            previous_dry_run: DryRun::start_beside(&self.silent_previous, &self.silent_current)?,
            current_dry_run: DryRun::start(&self.silent_current)?,
        })
    }
}

fn compile_silently(revision: &Revision, services: &Services) -> Result<Arc<CompiledApplication>> {
    let config = services.config();
    let CompiledApplication { manifest, formats, .. } = &*revision.compiled;
    CompiledApplication::load(
        manifest.clone(),
        formats.clone(),
        &config,
        &services.sandbox,
        &Telemetry::silent(&config),
    )
}
