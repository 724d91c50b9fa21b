//! Asks Kafka whether a version would be authorized, so that the one that runs is not given up for it.

use super::supervisor::Supervisor;
use crate::kafka::{self, NeededRights};
use crate::manifest::Manifest;
use crate::parts::Topology;

impl Supervisor {
    /// Says what Kafka would not let this version do, if anything. What the running one does too is not asked about.
    pub fn describe_denied(&self, manifest: &Manifest) -> kafka::Result<Option<String>> {
        // Loading the version fails in this case.
        let Ok(clients) = self.services.clients_for(manifest) else { return Ok(None) };
        let needed = NeededRights::of(&Topology::new(manifest, &self.services.config()), manifest.table_topics());

        let has_same_clients =
            self.clients_in_use(&manifest.name).is_some_and(|it| std::sync::Arc::ptr_eq(&it, &clients));
        if has_same_clients && let Some(running) = self.status(&manifest.name) {
            let compiled = &running.revision.compiled;
            if NeededRights::of(&compiled.topology, compiled.manifest.table_topics()) == needed {
                return Ok(None);
            }
        }
        clients.kafka.describe_denied(&needed)
    }
}
