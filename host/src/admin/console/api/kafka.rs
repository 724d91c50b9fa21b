//! Reads from Kafka on behalf of a request.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::ApiResult;
use crate::admin::state::Admin;
use crate::kafka::{Failure, Kafka};
use crate::message::Incoming;
use crate::runtime::Services;

const MAX_CONCURRENT_QUERIES: usize = 3;
/// How long a query may wait for one of the others to end.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);
const MIN_OFFSETS_PER_PARTITION: i64 = 10;

const KAFKA_ADVICE: &str = "weir cannot read this from Kafka. Kafka may be down, or weir's user may lack a right.";

static RUNNING_QUERIES: Semaphore = Semaphore::const_new(MAX_CONCURRENT_QUERIES);

/// Runs a query that blocks on Kafka, off the network's threads and only a few at a time.
pub async fn run_query(
    admin: Arc<Admin>,
    query: impl FnOnce(&Services) -> anyhow::Result<Value> + Send + 'static,
) -> ApiResult {
    let Ok(permit) = tokio::time::timeout(QUEUE_TIMEOUT, RUNNING_QUERIES.acquire()).await else {
        return unavailable("Other questions to Kafka are still open.".into());
    };
    let task = tokio::task::spawn_blocking(move || {
        // The query goes on if the browser hangs up, so the permit goes with the query.
        let _permit = permit;
        let services = admin.services();
        query(services).map_err(|error| services.config().secrets.mask(&explain(&error)).into_owned())
    });
    match task.await {
        Ok(Ok(value)) => Ok(Json(value)),
        Ok(Err(message)) => unavailable(message),
        Err(panicked) => unavailable(panicked.to_string()),
    }
}

/// The page shows the first line, and the rest only when it is asked to.
fn explain(error: &anyhow::Error) -> String {
    match error.downcast_ref::<Failure>() {
        Some(Failure::Broken(_) | Failure::Aborted(_)) => format!("{KAFKA_ADVICE}\n{error}"),
        _ => error.to_string(),
    }
}

fn unavailable(message: String) -> ApiResult {
    Err((StatusCode::SERVICE_UNAVAILABLE, message))
}

/// Visits the records at about the last `offsets` offsets of a topic, if it exists. Each partition has an equal share.
pub fn visit_tail(
    kafka: &Kafka,
    topic: &str,
    offsets: i64,
    mut visit: impl FnMut(i32, Incoming),
) -> anyhow::Result<()> {
    let Some(partitions) = kafka.partition_count(topic)? else {
        return Ok(());
    };
    let share = (offsets / i64::from(partitions)).max(MIN_OFFSETS_PER_PARTITION);

    let mut tails = Vec::new();
    for (partition, whole) in (0..).zip(kafka.offset_ranges(topic, 0..partitions, None)?) {
        let start = whole.start.max(whole.end - share);
        tails.push((partition, start..whole.end));
    }

    kafka.scan(topic, &tails, |partition, incoming| {
        visit(partition, incoming);
        ControlFlow::Continue(())
    })?;
    Ok(())
}
