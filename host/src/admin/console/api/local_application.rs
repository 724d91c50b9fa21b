//! An application that runs here, for the routes that read its topics.

use std::sync::Arc;

use axum::http::StatusCode;

use crate::admin::state::Admin;
use crate::admin::viewer::Viewer;
use crate::config::Config;
use crate::layout::Layout;
use crate::operations::StoredApplication;
use crate::parts::CompiledApplication;
use crate::runtime::Clients;
use crate::telemetry::cut;

const MAX_VALUE_BYTES: usize = 8192;

pub struct LocalApplication {
    pub compiled: Arc<CompiledApplication>,
    /// Those of its team, so that a page shows nothing that the team may not read.
    pub clients: Arc<Clients>,
    stored_layout: Option<Layout>,
}

impl LocalApplication {
    /// Fails for one that the viewer may not see.
    pub fn find(admin: &Admin, viewer: &Viewer, name: &str) -> Result<Self, (StatusCode, String)> {
        viewer.require_access(&admin.services().config(), name)?;
        let supervisor = &admin.supervisor;
        let Some((status, clients)) = supervisor.status(name).zip(supervisor.clients_in_use(name)) else {
            return Err((StatusCode::NOT_FOUND, "No such application runs here.".into()));
        };
        Ok(Self { compiled: status.revision.compiled, clients, stored_layout: supervisor.stored_layout(name) })
    }

    pub fn stored(&self, config: &Config) -> anyhow::Result<StoredApplication> {
        let (kafka, name) = (&self.clients.kafka, &self.compiled.manifest.name);
        match &self.stored_layout {
            Some(layout) => Ok(StoredApplication::without_positions(kafka, config, name, layout.clone())),
            None => StoredApplication::read(kafka, config, name),
        }
    }

    /// A record's value as a page shows it, masked and cut.
    pub fn show(&self, value: &[u8]) -> String {
        cut(&self.compiled.manifest.secrets.mask(&String::from_utf8_lossy(value)), MAX_VALUE_BYTES).into_owned()
    }
}
