//! Starts a registry, and lets a test fill it, look into it and break it.

use std::process::Command;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::proxy::{self, Fault, Proxy, Request};
use super::routes;
use crate::files::repository;
use crate::host::Host;
use crate::link::{Condition, Link};
use crate::net::{get, http, server_runtime};
use crate::services;

/// A registry on free ports of the loopback address. It stops when it is dropped.
pub struct Registry {
    /// The address for weir, with the faults.
    pub url: String,
    /// The address for the test and its other parties, which never fails and is not counted.
    pub direct_url: String,
    proxy: Arc<Proxy>,
    link: Link,
    _runtime: Runtime,
    process: Option<Host>,
}

// Starting.
impl Registry {
    /// The registry of `weir dev`, except that it takes any text for a schema.
    pub fn start() -> Self {
        let runtime = server_runtime();
        let address = serve(routes::router(|_, _| Ok(None)), &runtime);
        Self::before(format!("http://{address}"), runtime)
    }

    /// franz-go's `srfake`, which shares no code with weir. `make services` builds it.
    pub fn srfake() -> Self {
        let process = Host::start(&mut Command::new(services::folder().join("registry")));
        let mut registry = Self::before(process.says(&["http://"]), server_runtime());
        registry.process = Some(process);
        registry
    }

    /// A registry that something else has started on the loopback address.
    pub fn at(url: &str) -> Self {
        Self::before(url.into(), server_runtime())
    }

    fn before(direct_url: String, runtime: Runtime) -> Self {
        // The first client installs the provider of TLS, without which no other can be made.
        http();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let proxy = Arc::new(Proxy::new(&direct_url, client));
        let router = Router::new().fallback(proxy::answer).layer(DefaultBodyLimit::disable());

        let link = Link::open();
        let url = format!("http://{}", link.lead_to(&serve(router.with_state(proxy.clone()), &runtime)));
        Self { url, direct_url, proxy, link, _runtime: runtime, process: None }
    }

    /// The entry for [`Rig::configure`](crate::Rig::configure).
    pub fn config(&self) -> String {
        format!("kafka.schema.registry.url = \"{}\"", self.url)
    }
}

fn serve(router: Router, runtime: &Runtime) -> String {
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(axum::serve(listener, router).into_future());
    address
}

// Schemas.
impl Registry {
    /// Returns the id. `kind` is `AVRO`, `PROTOBUF` or `JSON`, and a reference is a name, a subject and a version.
    #[track_caller]
    pub fn register(&self, subject: &str, kind: &str, text: &str, references: &[(&str, &str, u32)]) -> u32 {
        let to_json = |(name, subject, version): &_| json!({"name": name, "subject": subject, "version": version});
        let references: Vec<_> = references.iter().map(to_json).collect();
        self.submit(subject, &json!({"schemaType": kind, "schema": text, "references": references}))
    }

    /// Registers a body of the REST API, and returns the id. Except with `srfake`, it may choose its `id` and `guid`.
    #[track_caller]
    pub fn submit(&self, subject: &str, body: &Value) -> u32 {
        let request = http().post(format!("{}{}/versions", self.direct_url, path_of(subject)));
        let answer = request.header("content-type", "application/json").body(body.to_string()).send().unwrap();
        let answer: Value = serde_json::from_str(&answer.text().unwrap()).unwrap();
        let Some(id) = answer["id"].as_u64() else { panic!("{subject} is not registered: {answer}") };
        id as u32
    }

    /// Registers the schemas of `host/tests/vectors/formats.json` under their ids, and returns the whole file.
    pub fn load_vectors(&self) -> Value {
        let text = std::fs::read_to_string(repository().join("host/tests/vectors/formats.json")).unwrap();
        let vectors: Value = serde_json::from_str(&text).unwrap();
        for schema in vectors["schemas"].as_array().unwrap() {
            assert_eq!(self.submit(schema["subject"].as_str().unwrap(), schema), schema["id"]);
        }
        vectors
    }

    /// The subjects, in order.
    pub fn subjects(&self) -> Vec<String> {
        serde_json::from_value(self.get("/subjects")).unwrap()
    }

    /// A subject's latest version, with its `id`, `guid`, `version`, `schema` and any `references`.
    #[track_caller]
    pub fn latest(&self, subject: &str) -> Value {
        self.get(&format!("{}/versions/latest", path_of(subject)))
    }

    /// The answer to a GET request, which must succeed.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = get(&format!("{}{path}", self.direct_url));
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }
}

fn path_of(subject: &str) -> String {
    format!("/subjects/{}", subject.replace('/', "%2F"))
}

// Requests and faults.
impl Registry {
    /// The requests that have come to [`url`](Self::url), except while it was down.
    pub fn requests(&self) -> Vec<Request> {
        self.proxy.requests.lock().unwrap().clone()
    }

    /// Replaces the present fault.
    pub fn set(&self, fault: Fault) {
        // No request may pass between one fault and the next.
        if fault == Fault::Down {
            self.link.set(Condition::Closed);
        } else {
            self.proxy.fault.send_replace(fault);
            self.link.set(Condition::Open);
        }
    }

    /// From now on the subject refuses, with 409, any schema that it does not have yet.
    pub fn refuse(&self, subject: &str) {
        self.proxy.closed_subjects.lock().unwrap().insert(path_of(subject));
    }
}
