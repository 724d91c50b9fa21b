//! An application's latest revisions. Each deployment carries those before it, so they change in one record.
//!
//! Every field's name in a [`RevisionOverview`] is a public promise, as part of `weir history --json`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::records::{self, Action, CHUNK_BYTES, Deployment, HistoryEntry};
use super::state::ClusterState;
use crate::telemetry::clock;

/// The revision in force is one of them.
const KEPT_REVISIONS: usize = 20;

/// One revision, for people.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionOverview {
    pub revision: u64,
    pub action: Action,
    pub time: String,
    pub user: Option<String>,
    pub machine: Option<String>,
    /// A deletion has neither this nor a digest.
    pub version: Option<String>,
    /// The SHA-256 of all its files together.
    pub digest: Option<String>,
    /// The SHA-256 of each file, by its path.
    pub files: BTreeMap<String, String>,
    /// Why a host rolled back to it.
    pub cause: Option<String>,
}

impl Deployment {
    /// Its own entry and then the earlier ones. `revision` is the one in its key.
    pub(super) fn history(&self, revision: u64) -> Vec<HistoryEntry> {
        let implied_action = match (self.is_deletion(), self.withdrawn.is_empty() && self.cause.is_none()) {
            (true, _) => Action::Delete,
            (false, true) => Action::Deploy,
            (false, false) => Action::Rollback,
        };
        let own = HistoryEntry {
            revision,
            action: self.action.unwrap_or(implied_action),
            signature: self.signature.clone(),
            version: self.versions.first().cloned(),
            cause: self.cause.clone(),
        };
        [own].into_iter().chain(self.earlier.iter().cloned()).collect()
    }

    /// Gives it as much of the history before it as is kept, and as fits in its record.
    pub(super) fn after(mut self, mut history: Vec<HistoryEntry>) -> Self {
        history.truncate(KEPT_REVISIONS - 1);
        self.earlier = history;
        while records::encode(&self).len() > CHUNK_BYTES && self.earlier.pop().is_some() {}
        self
    }
}

impl ClusterState {
    /// Newest first. It is empty for an application that was never deployed.
    pub fn revisions_of(&self, application: &str) -> Vec<RevisionOverview> {
        self.history_of(application).into_iter().map(RevisionOverview::of).collect()
    }

    pub(super) fn history_of(&self, application: &str) -> Vec<HistoryEntry> {
        let current = self.current_deployment(application);
        current.map(|current| current.deployment.history(current.key.revision)).unwrap_or_default()
    }
}

impl RevisionOverview {
    fn of(HistoryEntry { revision, action, signature, version, cause }: HistoryEntry) -> Self {
        let files = version.iter().flat_map(|version| &version.files);
        Self {
            revision,
            action,
            time: clock::text_of_millis(signature.time),
            user: signature.user,
            machine: signature.machine,
            files: files.map(|(path, file)| (path.clone(), file.digest.clone())).collect(),
            digest: version.as_ref().map(|version| version.bundle.clone()),
            version: version.map(|version| version.version),
            cause,
        }
    }
}
