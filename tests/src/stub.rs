//! An HTTP server whose answers a test decides, and which keeps every request.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::net::{serve_tls, server_runtime};
use crate::wait::until;

/// A server on a free port of the loopback address. It stops when it is dropped.
pub struct Stub {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    runtime: Runtime,
}

/// What a [`Stub`] was asked.
#[derive(Clone, Debug)]
pub struct Request {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Request {
    /// It is empty if the request has none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Stub {
    /// `answer` gives the status and the body.
    pub fn start(answer: impl Fn(&Request) -> (u16, String) + Send + Sync + 'static) -> Self {
        let runtime = server_runtime();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());

        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let (answer, kept) = (Arc::new(answer), requests.clone());
        let handler = async move |uri, headers, body| {
            let request = Request { uri, headers, body };
            let (status, body) = answer(&request);
            kept.lock().unwrap().push(request);
            (StatusCode::from_u16(status).unwrap(), body)
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Self { url, requests, runtime }
    }

    /// Serves TLS too, on another port, and returns that URL.
    pub fn secure(&self, config: rustls::ServerConfig) -> String {
        serve_tls(&self.runtime, config, &self.url)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Waits for there to be one.
    #[track_caller]
    pub fn first_request(&self) -> Request {
        until(|| self.requests(), |requests| !requests.is_empty()).remove(0)
    }
}
