//! The collector's side of OTLP/gRPC.

use opentelemetry_proto::tonic::collector::logs::v1::logs_service_server::{LogsService, LogsServiceServer};
use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsServiceRequest, ExportLogsServiceResponse};
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use prost::Message;
use serde_json::json;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::service::Routes;
use tonic::{Code, Request, Response, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::receiver::{RETRY_AFTER, Receiver, Refusal, Signal};

/// The routes of the three services.
pub(super) fn router(receiver: &Receiver) -> axum::Router {
    Routes::new(LogsServiceServer::new(receiver.clone()).accept_compressed(Gzip))
        .add_service(MetricsServiceServer::new(receiver.clone()).accept_compressed(Gzip))
        .add_service(TraceServiceServer::new(receiver.clone()).accept_compressed(Gzip))
        .into_axum_router()
}

/// Implements one signal's service. The three differ only in their types.
macro_rules! implement_service {
    ($service:path, $signal:expr, $request:ty, $response:ty) => {
        #[tonic::async_trait]
        impl $service for Receiver {
            async fn export(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                let headers = request.metadata().clone().into_headers();
                let body = json!(request.get_ref());
                let accepted = Receiver::export(self, $signal, headers, body).await.map_err(error_status)?;
                Ok(Response::new(<$response>::decode(accepted.encode().as_slice()).unwrap()))
            }
        }
    };
}

implement_service!(TraceService, Signal::Traces, ExportTraceServiceRequest, ExportTraceServiceResponse);
implement_service!(LogsService, Signal::Logs, ExportLogsServiceRequest, ExportLogsServiceResponse);
implement_service!(MetricsService, Signal::Metrics, ExportMetricsServiceRequest, ExportMetricsServiceResponse);

fn error_status(refusal: Refusal) -> Status {
    match refusal {
        Refusal::Throttled => {
            let details = ErrorDetails::with_retry_info(Some(RETRY_AFTER));
            Status::with_error_details(Code::ResourceExhausted, "slow down", details)
        }
        Refusal::TooLarge => Status::resource_exhausted("too large"),
        Refusal::Invalid => Status::invalid_argument("refused"),
        Refusal::Unavailable | Refusal::TimedOut => Status::unavailable("down"),
    }
}
