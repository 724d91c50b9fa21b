//! What the runners of one application have learnt from their admissions. Each passes it on to the next.

use std::sync::Arc;

use super::revision::Revision;
use crate::layout::{Change, Layout, plan_change};
use crate::parts::CompiledApplication;

/// The layout that is stored in Kafka, and the revision that can drain its topics.
#[derive(Default)]
pub struct AdmissionHistory {
    /// The stored layout, as a worker last read it.
    pub stored_layout: Option<Layout>,
    /// The last revision that was admitted to the group, or one that was offered in its place.
    admitted: Option<Revision>,
    /// Whether topics must be drained, and this host has no revision that can do it.
    pub wants_earlier_revision: bool,
}

impl AdmissionHistory {
    pub fn admitted(&self) -> Option<&Revision> {
        self.admitted.as_ref()
    }

    /// Whether the admitted revision is the one with this compilation.
    pub fn is_admitted(&self, compiled: &Arc<CompiledApplication>) -> bool {
        self.admitted.as_ref().is_some_and(|admitted| admitted.is_compiled_as(compiled))
    }

    pub fn note_admitted(&mut self, revision: Revision) {
        self.admitted = Some(revision);
        self.wants_earlier_revision = false;
    }

    /// A revision that is swapped in inherits the admission of the one that it replaces.
    pub fn note_swap(&mut self, old: &Revision, new: Revision) {
        if self.is_admitted(&old.compiled) {
            self.admitted = Some(new);
        }
    }

    /// Keeps a revision that has stopped with an error from being used for a drain, since it would stop again.
    pub fn note_stopped(&mut self, compiled: &Arc<CompiledApplication>) {
        if self.is_admitted(compiled) {
            self.admitted = None;
        }
    }

    /// The revision that can drain the topics of the stored layout, if this host has one.
    pub fn revision_for_drain(&self) -> Option<Revision> {
        self.admitted.clone().filter(|admitted| self.has_stored_graph(admitted))
    }

    pub fn has_stored_graph(&self, revision: &Revision) -> bool {
        let Some(stored) = &self.stored_layout else { return false };
        plan_change(stored, &revision.compiled.layout) == Change::Swap
    }
}
