//! Starts and ends the export of each signal that has an endpoint.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::client::{Client, MAX_REQUEST_BYTES};
use super::encode::Encoder;
use super::signal::Signal;
use super::spans::SpanSender;
use crate::config::Config;
use crate::telemetry::{Logs, Metrics, Point, TEAM, Telemetry, clock};

const LOGS_INTERVAL: Duration = Duration::from_millis(500);
/// How soon a new counter is exported as zero.
const ZEROES_INTERVAL: Duration = Duration::from_secs(2);
/// OpenTelemetry's default for a whole export of metrics. It applies where a request has no timeout.
const DEFAULT_METRICS_TIMEOUT: Duration = Duration::from_secs(30);
/// Roughly what a point, each of its labels and each of its buckets take in a request, besides their texts.
const POINT_BYTES: usize = 512;
const LABEL_BYTES: usize = 32;
const BUCKET_BYTES: usize = 64;

/// The running exports of a process.
pub struct Exporters {
    /// `None` if spans have no endpoint.
    pub spans: Option<Arc<SpanSender>>,
    shutdown: watch::Sender<bool>,
    tasks: Vec<JoinHandle<()>>,
    runtime: Handle,
}

impl Exporters {
    /// Finds what is wrong with certificates and keys. It sends nothing.
    pub fn check(config: &Config, telemetry: &Telemetry, runtime: &Handle) -> anyhow::Result<()> {
        let _entered = runtime.enter();
        for signal in Signal::ALL {
            client_for(signal, config, telemetry)?;
        }
        Ok(())
    }

    pub fn start(config: &Config, telemetry: &Telemetry, runtime: &Handle) -> anyhow::Result<Self> {
        let _entered = runtime.enter();
        let (shutdown, is_shutting_down) = watch::channel(false);
        let mut tasks = Vec::new();

        if let Some(client) = client_for(Signal::Metrics, config, telemetry)? {
            let exporter = MetricsExporter {
                client,
                encoder: Encoder::new(config),
                metrics: telemetry.metrics.clone(),
                interval: config.otlp.metrics_interval,
            };
            tasks.push(tokio::spawn(exporter.run(Shutdown(is_shutting_down.clone()))));
        }
        if let Some(client) = client_for(Signal::Logs, config, telemetry)? {
            let exporter = LogsExporter { client, encoder: Encoder::new(config), logs: telemetry.logs.clone() };
            tasks.push(tokio::spawn(exporter.run(Shutdown(is_shutting_down))));
        }
        let spans_client = client_for(Signal::Spans, config, telemetry)?;
        let spans =
            spans_client.map(|client| Arc::new(SpanSender::new(client, runtime.clone(), telemetry.metrics.clone())));

        Ok(Self { spans, shutdown, tasks, runtime: runtime.clone() })
    }

    /// Exports the final counts and the logs that wait. Says whether that ended within `timeout`.
    pub fn finish(self, timeout: Duration) -> bool {
        self.shutdown.send_replace(true);
        let all_tasks = async {
            for task in self.tasks {
                let _ = task.await;
            }
        };
        self.runtime.block_on(async { tokio::time::timeout(timeout, all_tasks).await.is_ok() })
    }
}

/// Gives `None` for a signal that has no endpoint.
fn client_for(signal: Signal, config: &Config, telemetry: &Telemetry) -> anyhow::Result<Option<Client>> {
    match signal.endpoint(config) {
        Some(endpoint) => Client::new(endpoint, signal, telemetry).map(Some),
        None => Ok(None),
    }
}

/// Tells an exporter's task that the process is shutting down.
struct Shutdown(watch::Receiver<bool>);

impl Shutdown {
    /// Waits for the shutdown for up to `timeout`, and says whether it has begun.
    async fn wait(&mut self, timeout: Duration) -> bool {
        tokio::time::timeout(timeout, self.0.wait_for(|&has_begun| has_begun)).await.is_ok()
    }
}

/// Exports all metrics at an interval, and new counters as zeroes in between.
struct MetricsExporter {
    client: Client,
    encoder: Encoder,
    metrics: Arc<Metrics>,
    interval: Duration,
}

impl MetricsExporter {
    async fn run(self, mut shutdown: Shutdown) {
        let export_timeout = self.interval.max(self.client.timeout().unwrap_or(DEFAULT_METRICS_TIMEOUT));
        let mut full_export_at = Instant::now() + self.interval;
        loop {
            let pause = full_export_at.saturating_duration_since(Instant::now()).min(ZEROES_INTERVAL);
            let is_shutting_down = shutdown.wait(pause).await;
            if is_shutting_down {
                break;
            }
            // Sums are cumulative, so the next export makes up for one that is given up.
            tokio::select! {
                () = self.export_what_is_due(&mut full_export_at) => {}
                _ = shutdown.wait(export_timeout) => {}
            }
        }
        self.export_all().await;
    }

    /// A full export that is given up leaves `full_export_at` in the past, so the next begins at once.
    async fn export_what_is_due(&self, full_export_at: &mut Instant) {
        if Instant::now() < *full_export_at {
            self.export_news().await;
        } else {
            self.export_all().await;
            *full_export_at = Instant::now() + self.interval;
        }
    }

    async fn export_all(&self) {
        let totals = &self.metrics.totals;
        self.deliver(totals.take_initial_zeroes()).await;

        let now = clock::nanos();
        let mut export = self.metrics.begin_export();
        export.points.extend(totals.points(now));
        // These are read last, so that a task which ends meanwhile is not missed.
        let mut released = totals.released();
        export.points.append(&mut released.points);

        let all_accepted = self.deliver(export.points).await;
        if all_accepted {
            self.metrics.forget(export.ended);
            totals.note_exported(now);
            totals.forget(released);
        }
    }

    /// Exports what must not wait for the interval: new series as zeroes, and the totals that a task has left.
    async fn export_news(&self) {
        let totals = &self.metrics.totals;
        let mut zeroes = self.metrics.take_initial_zeroes();
        zeroes.extend(totals.take_initial_zeroes());
        self.deliver(zeroes).await;

        let mut released = totals.released();
        let all_accepted = self.deliver(std::mem::take(&mut released.points)).await;
        if all_accepted {
            totals.forget(released);
        }
    }

    async fn deliver(&self, mut points: Vec<Point>) -> bool {
        self.metrics.owners.label(&mut points);
        self.metrics.count_size_of(&points);
        // The sort is stable, so the points of one instrument stay together.
        points.sort_by(|a, b| a.label(TEAM).cmp(&b.label(TEAM)));
        self.client.deliver(&points, size_in_request, |points| self.encoder.metrics(points)).await
    }
}

fn size_in_request(point: &Point) -> usize {
    let label_bytes: usize = point.labels.iter().map(|(name, value)| LABEL_BYTES + name.len() + value.len()).sum();
    POINT_BYTES + label_bytes + point.buckets.len() * BUCKET_BYTES
}

/// Exports the log records that wait, at a short interval.
struct LogsExporter {
    client: Client,
    encoder: Encoder,
    logs: Arc<Logs>,
}

impl LogsExporter {
    async fn run(self, mut shutdown: Shutdown) {
        loop {
            let is_shutting_down = shutdown.wait(LOGS_INTERVAL).await;
            self.export_waiting_records().await;
            if is_shutting_down {
                return;
            }
        }
    }

    async fn export_waiting_records(&self) {
        loop {
            let records = self.logs.take_for_export(MAX_REQUEST_BYTES);
            if records.is_empty() {
                return;
            }
            self.client.deliver(&records, |record| record.size(), |records| self.encoder.logs(records)).await;
        }
    }
}
