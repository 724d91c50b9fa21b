//! A receiver that answers with the error that it is given. It takes spans, and over HTTP metrics too.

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

/// The error with which requests are answered.
#[derive(Clone)]
pub struct ErrorAnswer {
    /// An HTTP status or a gRPC code.
    code: u16,
    message: String,
}

/// How the receiver answers, and what it has seen.
#[derive(Default)]
pub struct ReceiverState {
    /// With none, every request is accepted.
    pub error: Option<ErrorAnswer>,
    /// A request with at most this many items is accepted all the same.
    pub max_accepted_items: usize,
    /// The number of items in each request that was refused.
    pub refused_sizes: Vec<usize>,
    /// The spans or metrics of every request that was accepted.
    pub accepted: Vec<Value>,
}

/// The state that the test and the handlers share.
#[derive(Clone, Default)]
struct Shared(Arc<Mutex<ReceiverState>>);

/// The receiver, on a free port of the loopback address.
pub struct FailingCollector {
    pub address: String,
    shared: Shared,
    _runtime: Runtime,
}

impl FailingCollector {
    pub fn start(code: u16, message: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let shared = Shared::default();
        shared.0.lock().unwrap().error = Some(ErrorAnswer { code, message: message.into() });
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

    pub fn state(&self) -> MutexGuard<'_, ReceiverState> {
        self.shared.0.lock().unwrap()
    }

    /// Each value that a part's counter was exported with.
    pub fn counts(&self, name: &str, part: &str) -> Vec<u64> {
        let label = json!({"key": "part", "value": {"stringValue": part}});
        let mut counts = Vec::new();
        for metric in self.state().accepted.iter().filter(|metric| metric["name"] == name) {
            for point in metric["sum"]["dataPoints"].as_array().unwrap() {
                if point["attributes"].as_array().unwrap().contains(&label) {
                    // OTLP/JSON may write the number as text.
                    counts.push(point["asInt"].to_string().trim_matches('"').parse().unwrap());
                }
            }
        }
        counts
    }
}

impl Shared {
    fn take(&self, request: &Value) -> Result<(), ErrorAnswer> {
        let items = flatten(request);
        let mut state = self.0.lock().unwrap();
        if let Some(error) = state.error.clone()
            && items.len() > state.max_accepted_items
        {
            state.refused_sizes.push(items.len());
            return Err(error);
        }
        state.accepted.extend(items);
        Ok(())
    }
}

async fn post(State(shared): State<Shared>, uri: Uri, body: Bytes) -> Response {
    let request = match uri.path().rsplit('/').next() {
        Some("metrics") => json!(ExportMetricsServiceRequest::decode(body).unwrap()),
        _ => json!(ExportTraceServiceRequest::decode(body).unwrap()),
    };
    let Err(ErrorAnswer { code, message }) = shared.take(&request) else { return StatusCode::OK.into_response() };
    let body = tonic_types::Status { message, ..Default::default() }.encode_to_vec();
    (StatusCode::from_u16(code).unwrap(), [("content-type", "application/x-protobuf")], body).into_response()
}

#[tonic::async_trait]
impl TraceService for Shared {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, tonic::Status> {
        match self.take(&json!(request.get_ref())) {
            Ok(()) => Ok(ExportTraceServiceResponse::default().into()),
            Err(ErrorAnswer { code, message }) => Err(tonic::Status::new(i32::from(code).into(), message)),
        }
    }
}
