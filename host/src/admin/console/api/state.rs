//! `/api/state`: what a part has stored for a key, or the start of all that it has.

use std::sync::Arc;

use anyhow::anyhow;
use axum::Extension;
use axum::extract::{Path, Query, State};
use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::kafka::run_query;
use super::local_application::LocalApplication;
use super::{ApiResult, Parameters};
use crate::admin::state::Admin;
use crate::admin::viewer::Viewer;
use crate::config::Config;
use crate::operations::state::{Lookup, TooLarge};
use crate::operations::table_rows;
use crate::parts::StateItem;
use crate::tables::Scratch;
use crate::telemetry::clock;

const MAX_ITEMS: usize = 50;
/// A larger lookup would take the host's time and disk from its applications.
const MAX_OFFSETS: u64 = 1_000_000;

pub async fn show(
    State(admin): State<Arc<Admin>>,
    Extension(viewer): Extension<Viewer>,
    Path(application): Path<String>,
    Query(parameters): Query<Parameters>,
) -> ApiResult {
    let application = LocalApplication::find(&admin, &viewer, &application)?;
    run_query(admin, move |services| {
        look_up(&services.config(), &application, &parameters).map_err(|error| match error.downcast::<TooLarge>() {
            Ok(size) => anyhow!("That is too much for the console, since {size}. Use the command below."),
            Err(other) => other,
        })
    })
    .await
}

fn look_up(config: &Config, application: &LocalApplication, parameters: &Parameters) -> anyhow::Result<Value> {
    let (Parameters { part, key, .. }, compiled) = (parameters, &application.compiled);
    let time = clock::millis();
    let lookup = Lookup {
        kafka: &application.clients.kafka,
        key: Some(key.as_str()).filter(|key| !key.is_empty()),
        limit: MAX_ITEMS,
        max_offsets: MAX_OFFSETS,
        scratch: &Scratch::new(&config.data_directory)?,
        bar: &ProgressBar::hidden(),
    };

    let mut items = Vec::new();
    let mut add = |StateItem { kind, key, details, value }| {
        // The value is text, since a browser would round its numbers.
        let [key, value] = [key, value.to_string()].map(|text| application.show(text.as_bytes()));
        items.push(json!({"kind": kind, "key": key, "details": details, "value": value}));
        Ok(())
    };
    let has_more = match table_rows::source_of(&compiled.manifest, part, &compiled.formats, config) {
        Some(source) => lookup.visit_rows(source, &mut add)?,
        None => lookup.visit_state(&application.stored(config)?, part, &[], &mut add)?,
    };
    Ok(json!({"time": time, "items": items, "hasMore": has_more}))
}
