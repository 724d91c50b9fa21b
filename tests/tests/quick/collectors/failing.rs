//! A receiver that objects in the code and words that it is given. It takes spans, and over HTTP metrics too.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use prost::Message;
use tokio::runtime::Runtime;
use weir_tests::collector::flatten;
use weir_tests::{Value, json};

#[derive(Default)]
pub struct Script {
    /// An HTTP status or a gRPC code, and the words.
    pub objection: Option<(u16, String)>,
    /// A request with at most this many items is taken all the same.
    pub tolerated: usize,
    /// The number of items in each request that it objected to.
    pub objected: Vec<usize>,
    /// The spans or metrics of every request that it took.
    pub taken: Vec<Value>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Script>>);

pub struct Objector {
    pub address: String,
    shared: Shared,
    _runtime: Runtime,
}

impl Objector {
    pub fn start(code: u16, words: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let shared = Shared::default();
        shared.0.lock().unwrap().objection = Some((code, words.into()));
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let routes = axum::Router::new()
            .route_service(
                "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
                TraceServiceServer::new(shared.clone()),
            )
            .fallback(post)
            .with_state(shared.clone());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { address, shared, _runtime: runtime }
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.shared.0.lock().unwrap()
    }

    /// Each value that a part's counter was exported with.
    pub fn counts(&self, name: &str, part: &str) -> Vec<u64> {
        let metrics = self.script().taken.clone().into_iter().filter(|metric| metric["name"] == name);
        let label = json!({"key": "part", "value": {"stringValue": part}});
        (metrics.flat_map(|metric| metric["sum"]["dataPoints"].as_array().cloned().unwrap()))
            .filter(|point| point["attributes"].as_array().unwrap().contains(&label))
            .map(|point| point["asInt"].to_string().trim_matches('"').parse().unwrap())
            .collect()
    }
}

impl Shared {
    fn take(&self, request: &Value) -> Result<(), (u16, String)> {
        let (items, mut script) = (flatten(request), self.0.lock().unwrap());
        if let Some(objection) = script.objection.clone().filter(|_| items.len() > script.tolerated) {
            script.objected.push(items.len());
            return Err(objection);
        }
        script.taken.extend(items);
        Ok(())
    }
}

async fn post(State(shared): State<Shared>, uri: Uri, body: Bytes) -> Response {
    let request = match uri.path().rsplit('/').next() {
        Some("metrics") => json!(ExportMetricsServiceRequest::decode(body).unwrap()),
        _ => json!(ExportTraceServiceRequest::decode(body).unwrap()),
    };
    let Err((status, message)) = shared.take(&request) else { return StatusCode::OK.into_response() };
    let body = tonic_types::Status { message, ..Default::default() }.encode_to_vec();
    (StatusCode::from_u16(status).unwrap(), [("content-type", "application/x-protobuf")], body).into_response()
}

#[tonic::async_trait]
impl TraceService for Shared {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, tonic::Status> {
        match self.take(&json!(request.get_ref())) {
            Ok(()) => Ok(ExportTraceServiceResponse::default().into()),
            Err((code, words)) => Err(tonic::Status::new(i32::from(code).into(), words)),
        }
    }
}
