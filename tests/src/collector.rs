//! An OTLP receiver over HTTP and gRPC that can be told to misbehave.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use opentelemetry_proto::tonic::collector::logs::v1::{self as logs, logs_service_server as logs_server};
use opentelemetry_proto::tonic::collector::metrics::v1::{self as metrics, metrics_service_server as metrics_server};
use opentelemetry_proto::tonic::collector::trace::v1::{self as trace, trace_service_server as trace_server};
use prost::Message;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tonic::codec::CompressionEncoding::Gzip;
use tonic_types::StatusExt;

use crate::{Value, json};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mood {
    #[default]
    Accepting,
    Unavailable,
    Hanging,
    /// Asks for a second's pause.
    Throttling,
    Refusing,
    /// Takes all but the first item of each request.
    Picky,
    /// Takes no request with more than five items.
    Small,
    /// Over HTTP, takes everything without reading it.
    Forgetful,
}

#[derive(Default)]
pub struct Received {
    pub mood: Mood,
    /// Each span, log record or metric as in OTLP/JSON, with its `resource`, its `scope` and plain `attributes`.
    pub spans: Vec<Value>,
    pub logs: Vec<Value>,
    /// Data points of the latest export, with their metric's fields under `metric`.
    pub points: Vec<Value>,
    /// Each request's signal, time and headers, whatever came of it.
    pub requests: Vec<(&'static str, Instant, HeaderMap)>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Received>>);

pub struct Collector {
    pub url: String,
    shared: Shared,
    runtime: Runtime,
}

impl Collector {
    pub fn start() -> Self {
        let (runtime, shared) = (
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap(),
            Shared::default(),
        );
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let grpc =
            tonic::service::Routes::new(logs_server::LogsServiceServer::new(shared.clone()).accept_compressed(Gzip))
                .add_service(metrics_server::MetricsServiceServer::new(shared.clone()).accept_compressed(Gzip))
                .add_service(trace_server::TraceServiceServer::new(shared.clone()).accept_compressed(Gzip));
        let http = axum::routing::post(post).layer(DefaultBodyLimit::max(4 << 20)).with_state(shared.clone());
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, grpc.into_axum_router().route("/v1/{signal}", http)).into_future());
        Self { url, shared, runtime }
    }

    pub fn received(&self) -> MutexGuard<'_, Received> {
        self.shared.0.lock().unwrap()
    }

    /// Also serves TLS, and gives that URL.
    pub fn secure(&self, mut config: rustls::ServerConfig) -> String {
        config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
        let (acceptor, plain) = (tokio_rustls::TlsAcceptor::from(Arc::new(config)), self.url.replace("http://", ""));
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        self.runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (handshake, plain) = (acceptor.accept(client), plain.clone());
                tokio::spawn(async {
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(plain).await?).await
                });
            }
        });
        url
    }

    /// The latest values of a metric, by one of its attributes.
    pub fn metric(&self, name: &str, by: &str) -> Value {
        let points = self.received().points.clone().into_iter().filter(|point| point["metric"]["name"] == name);
        let number = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
        points
            .map(|point| (point["attributes"][by].as_str().unwrap_or_default().to_owned(), number(&point["asInt"])))
            .collect()
    }
}

/// The spans, log records or metrics of an OTLP/JSON request, each with its resource and scope.
pub fn flatten(request: &Value) -> Vec<Value> {
    let lists = |value: &Value| {
        value.as_object().unwrap().values().filter_map(Value::as_array).flatten().cloned().collect::<Vec<_>>()
    };
    let mut items = Vec::new();
    for resource in lists(request) {
        for scope in lists(&resource) {
            for mut item in lists(&scope) {
                (item["resource"], item["scope"]) =
                    (plain(&resource["resource"]["attributes"]), scope["scope"].clone());
                item["attributes"] = plain(&item["attributes"]);
                items.push(item);
            }
        }
    }
    items
}

fn plain(attributes: &Value) -> Value {
    let pair = |attribute: &Value| {
        (
            attribute["key"].as_str().unwrap().to_owned(),
            attribute["value"].as_object().unwrap().values().next().cloned(),
        )
    };
    attributes.as_array().into_iter().flatten().map(pair).collect()
}

impl Shared {
    /// Gives the number of items that it rejects, or the HTTP status.
    async fn take(&self, signal: &'static str, headers: HeaderMap, request: Value) -> Result<i64, u16> {
        let mood = {
            let mut received = self.0.lock().unwrap();
            received.requests.push((signal, Instant::now(), headers));
            received.mood
        };
        let (items, rejected) = (flatten(&request), usize::from(mood == Mood::Picky));
        match mood {
            Mood::Hanging => return (tokio::time::sleep(Duration::from_secs(3600)).await, Err(504)).1,
            Mood::Unavailable => return Err(503),
            Mood::Throttling => return Err(429),
            Mood::Refusing => return Err(400),
            Mood::Small if items.len() > 5 => return Err(413),
            _ => {}
        }
        let (mut received, items) = (self.0.lock().unwrap(), items.into_iter().skip(rejected));
        match signal {
            "traces" => received.spans.extend(items),
            "logs" => received.logs.extend(items),
            _ => received.points = items.flat_map(points).collect(),
        }
        Ok(rejected as i64)
    }
}

fn points(mut metric: Value) -> Vec<Value> {
    let kind = ["sum", "gauge", "histogram"].into_iter().find(|kind| metric.get(kind).is_some()).unwrap();
    let mut points: Vec<Value> = serde_json::from_value(metric[kind]["dataPoints"].take()).unwrap();
    points
        .iter_mut()
        .for_each(|point| (point["attributes"], point["metric"]) = (plain(&point["attributes"]), metric.clone()));
    points
}

async fn post(
    State(shared): State<Shared>,
    Path(signal): Path<String>,
    headers: HeaderMap,
    mut body: Bytes,
) -> Response {
    if shared.0.lock().unwrap().mood == Mood::Forgetful {
        return StatusCode::OK.into_response();
    }
    if headers.contains_key("content-encoding") {
        let mut plain = vec![0; u32::from_le_bytes(*body.last_chunk().unwrap()) as usize];
        libdeflater::Decompressor::new().gzip_decompress(&body, &mut plain).unwrap();
        body = plain.into();
    }
    let signal = ["traces", "logs", "metrics"].into_iter().find(|known| *known == signal).unwrap();
    let is_json = headers["content-type"] == "application/json";
    let request = match signal {
        _ if is_json => serde_json::from_slice(&body).unwrap(),
        "traces" => json!(trace::ExportTraceServiceRequest::decode(body).unwrap()),
        "logs" => json!(logs::ExportLogsServiceRequest::decode(body).unwrap()),
        _ => json!(metrics::ExportMetricsServiceRequest::decode(body).unwrap()),
    };
    match shared.take(signal, headers, request).await {
        Ok(rejected) if is_json => {
            json!({"partialSuccess": {"rejectedSpans": rejected.to_string()}}).to_string().into_response()
        }
        Ok(rejected) => partial(rejected).encode_to_vec().into_response(),
        Err(429) => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response(),
        Err(status) => StatusCode::from_u16(status).unwrap().into_response(),
    }
}

fn partial(rejected_spans: i64) -> trace::ExportTraceServiceResponse {
    trace::ExportTraceServiceResponse {
        partial_success: Some(trace::ExportTracePartialSuccess { rejected_spans, error_message: String::new() }),
    }
}

macro_rules! grpc_service {
    ($service:path, $signal:literal, $request:ty, $response:ty) => {
        #[tonic::async_trait]
        impl $service for Shared {
            async fn export(
                &self,
                request: tonic::Request<$request>,
            ) -> Result<tonic::Response<$response>, tonic::Status> {
                match self.take($signal, request.metadata().clone().into_headers(), json!(request.get_ref())).await {
                    Ok(rejected) => Ok(<$response>::decode(&partial(rejected).encode_to_vec()[..]).unwrap().into()),
                    Err(429) => {
                        let hint = tonic_types::ErrorDetails::with_retry_info(Some(Duration::from_secs(1)));
                        Err(tonic::Status::with_error_details(tonic::Code::ResourceExhausted, "slow down", hint))
                    }
                    Err(413) => Err(tonic::Status::resource_exhausted("too large")),
                    Err(400) => Err(tonic::Status::invalid_argument("refused")),
                    Err(_) => Err(tonic::Status::unavailable("down")),
                }
            }
        }
    };
}

grpc_service!(
    trace_server::TraceService,
    "traces",
    trace::ExportTraceServiceRequest,
    trace::ExportTraceServiceResponse
);
grpc_service!(logs_server::LogsService, "logs", logs::ExportLogsServiceRequest, logs::ExportLogsServiceResponse);
grpc_service!(
    metrics_server::MetricsService,
    "metrics",
    metrics::ExportMetricsServiceRequest,
    metrics::ExportMetricsServiceResponse
);
