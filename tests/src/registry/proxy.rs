//! Passes requests on to a registry, notes them, and fails them on demand.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::sync::watch;

/// How a registry fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// Connections are closed, and so is each new one.
    Down,
    /// Requests get no answer for as long as this lasts.
    Hanging,
    /// Every request is answered with this HTTP status, such as 401 or 500.
    Status(u16),
}

/// A request that a registry has had.
#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET /schemas/ids/1?subject=a`.
    pub line: String,
    pub headers: HeaderMap,
}

pub struct Proxy {
    pub fault: watch::Sender<Fault>,
    pub requests: Mutex<Vec<Request>>,
    /// The paths at which a schema is refused as incompatible, unless the subject has it already.
    pub closed_subjects: Mutex<HashSet<String>>,
    upstream: String,
    client: reqwest::Client,
}

impl Proxy {
    pub fn new(upstream: &str, client: reqwest::Client) -> Self {
        let (requests, closed_subjects) = Default::default();
        Self { fault: watch::Sender::new(Fault::None), requests, closed_subjects, upstream: upstream.into(), client }
    }

    async fn forward(&self, method: Method, target: &str, body: Bytes) -> Response {
        let request = self.client.request(method, format!("{}{target}", self.upstream));
        let answer = request.header(header::CONTENT_TYPE, "application/json").body(body).send().await.unwrap();
        let media_type = answer.headers()[header::CONTENT_TYPE].clone();
        (answer.status(), [(header::CONTENT_TYPE, media_type)], answer.bytes().await.unwrap()).into_response()
    }

    async fn is_incompatible(&self, method: &Method, path: &str, body: &Bytes) -> bool {
        let Some(subject_path) = path.strip_suffix("/versions") else { return false };
        let is_closed = self.closed_subjects.lock().unwrap().contains(subject_path);
        method == Method::POST
            && is_closed
            && self.forward(Method::POST, subject_path, body.clone()).await.status() != StatusCode::OK
    }
}

pub async fn answer(
    State(proxy): State<Arc<Proxy>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    proxy.requests.lock().unwrap().push(Request { line: format!("{method} {uri}"), headers });

    let mut faults = proxy.fault.subscribe();
    let fault = *faults.wait_for(|fault| *fault != Fault::Hanging).await.unwrap();
    if let Fault::Status(status) = fault {
        return error(status, "The test has the registry fail");
    }
    if proxy.is_incompatible(&method, uri.path(), &body).await {
        return error(409, "Schema being registered is incompatible with an earlier schema");
    }
    proxy.forward(method, &uri.to_string(), body).await
}

fn error(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({"error_code": status, "message": message}))).into_response()
}
