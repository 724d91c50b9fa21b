//! Sends metrics, logs and spans to a collector, from tokio's threads.
//!
//! This uses the protocol's own types, since an offset may move only on a true verdict, which the
//! OpenTelemetry SDK does not give.

mod answer;
mod client;
mod encode;
mod grpc;
mod http;
mod json;
mod spans;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use encode::attribute;
pub use spans::{Delivery, Span, SpanSender, SpanSink};

use self::client::Client;
use super::{Point, Telemetry};
use crate::config::{Config, Endpoint};

/// Below the 4 MiB that a collector takes by default.
const REQUEST_BYTES: usize = 3 << 20;
const LOG_INTERVAL: Duration = Duration::from_millis(500);
/// How soon a new counter is exported as zero.
const ZEROES_INTERVAL: Duration = Duration::from_secs(2);
/// OpenTelemetry's default for a whole export of metrics. It applies where a request has no limit.
const METRICS_PATIENCE: Duration = Duration::from_secs(30);
const USER_AGENT: &str = concat!("weir/", env!("CARGO_PKG_VERSION"));

pub struct Exporters {
    pub spans: Option<Arc<SpanSender>>,
    closing: watch::Sender<bool>,
    tasks: Vec<JoinHandle<()>>,
    runtime: Handle,
}

impl Exporters {
    /// Finds what is wrong with certificates and keys. It sends nothing.
    pub fn check(config: &Config, telemetry: &Telemetry, runtime: &Handle) -> anyhow::Result<()> {
        let _entered = runtime.enter();
        let endpoints = [(&config.otlp.metrics, "metrics"), (&config.otlp.logs, "logs"), (&config.otlp.spans, "spans")];
        endpoints.iter().try_for_each(|(endpoint, signal)| {
            endpoint.iter().try_for_each(|endpoint| Client::new(endpoint, signal, telemetry).map(drop))
        })
    }

    pub fn start(config: &Config, telemetry: &Telemetry, runtime: &Handle) -> anyhow::Result<Self> {
        let _entered = runtime.enter();
        let client = |endpoint: &Option<Endpoint>, signal| {
            endpoint.as_ref().map(|endpoint| Client::new(endpoint, signal, telemetry)).transpose()
        };
        let resources = Arc::new(encode::Resources::new(config));
        let (closing, closed) = watch::channel(false);
        let metrics = client(&config.otlp.metrics, "metrics")?.map(|client| {
            let interval = config.otlp.metrics_interval;
            tokio::spawn(export_metrics(client, telemetry.clone(), resources.clone(), interval, closed.clone()))
        });
        let logs = client(&config.otlp.logs, "logs")?
            .map(|client| tokio::spawn(export_logs(client, telemetry.clone(), resources, closed)));
        let spans =
            client(&config.otlp.spans, "spans")?.map(|client| Arc::new(SpanSender::new(client, runtime.clone())));
        Ok(Self { spans, closing, tasks: metrics.into_iter().chain(logs).collect(), runtime: runtime.clone() })
    }

    /// Exports the final counts and the logs that wait. Says whether that ended within `patience`.
    pub fn finish(self, patience: Duration) -> bool {
        self.closing.send_replace(true);
        self.runtime.block_on(async {
            let all = async {
                for task in self.tasks {
                    let _ = task.await;
                }
            };
            tokio::time::timeout(patience, all).await.is_ok()
        })
    }
}

/// Waits out an interval, and says whether the process is closing.
async fn rest(interval: Duration, closed: &mut watch::Receiver<bool>) -> bool {
    tokio::time::timeout(interval, closed.wait_for(|&closed| closed)).await.is_ok()
}

async fn export_metrics(
    client: Client,
    telemetry: Telemetry,
    resources: Arc<encode::Resources>,
    interval: Duration,
    mut closed: watch::Receiver<bool>,
) {
    let deliver = async |points: Vec<Point>| {
        client.deliver(&points, |point| 512 + point.labels.len() * 64, |points| resources.metrics(points)).await
    };
    let export_all = async || {
        let (points, ended) = telemetry.metrics.points_to_export();
        if deliver(points).await {
            telemetry.metrics.forget(ended);
        }
    };
    let patience = interval.max(client.timeout().unwrap_or(METRICS_PATIENCE));
    let mut due = Instant::now() + interval;
    while !rest(due.saturating_duration_since(Instant::now()).min(ZEROES_INTERVAL), &mut closed).await {
        let export = async {
            if Instant::now() < due {
                deliver(telemetry.metrics.zeroes_to_export()).await;
            } else {
                export_all().await;
                due = Instant::now() + interval;
            }
        };
        // Sums are cumulative, so the next export makes up for one that is given up.
        tokio::select! {
            () = export => {}
            _ = rest(patience, &mut closed) => {}
        }
    }
    export_all().await;
}

async fn export_logs(
    client: Client,
    telemetry: Telemetry,
    resources: Arc<encode::Resources>,
    mut closed: watch::Receiver<bool>,
) {
    loop {
        let is_closing = rest(LOG_INTERVAL, &mut closed).await;
        loop {
            let records = telemetry.logs.take_for_export(REQUEST_BYTES);
            if records.is_empty() {
                break;
            }
            client.deliver(&records, |record| record.size(), |records| resources.logs(records)).await;
        }
        if is_closing {
            return;
        }
    }
}
