//! Starts the collector, and lets a test look at what it has received.

use std::sync::MutexGuard;

use serde_json::{Map, Value};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::receiver::{Received, Receiver};
use super::{grpc, http};
use crate::net::{serve_tls, server_runtime};

/// A collector on a free port of the loopback address. It stops when it is dropped.
pub struct Collector {
    /// The one endpoint for both gRPC and HTTP.
    pub url: String,
    receiver: Receiver,
    runtime: Runtime,
}

impl Collector {
    pub fn start() -> Self {
        let runtime = server_runtime();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());

        let receiver = Receiver::default();
        let routes = grpc::router(&receiver).route("/v1/{signal}", http::handler(receiver.clone()));
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, receiver, runtime }
    }

    /// The collector answers no request while the result is held.
    pub fn received(&self) -> MutexGuard<'_, Received> {
        self.receiver.lock()
    }

    /// Serves TLS too, on another port, and returns that URL.
    pub fn secure(&self, mut config: rustls::ServerConfig) -> String {
        config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
        serve_tls(&self.runtime, config, &self.url)
    }

    /// An object with the latest values of a metric, by the value of one of its attributes.
    pub fn metric(&self, name: &str, by_attribute: &str) -> Value {
        let mut values = Map::new();
        for point in self.received().points.iter().filter(|point| point["metric"]["name"] == name) {
            let key = point["attributes"][by_attribute].as_str().unwrap_or_default();
            values.insert(key.to_owned(), integer(&point["asInt"]).into());
        }
        values.into()
    }
}

/// OTLP/JSON may write a 64-bit integer as a number or as text.
fn integer(value: &Value) -> Option<u64> {
    match value {
        Value::String(digits) => digits.parse().ok(),
        other => other.as_u64(),
    }
}
