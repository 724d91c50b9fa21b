//! Starts the registry, which takes only the schemas that weir can parse.

use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::runtime::Handle;

use super::routes;
use super::store::{Content, Import, Language};
use crate::dev::listener;
use crate::schema::{AvroSchema, JsonSchema, ProtobufSchema, Reference, Source};

/// The embedded registry, on the loopback address. It serves for as long as its runtime does.
pub struct Registry {
    pub url: String,
}

impl Registry {
    /// The port of Confluent's registry.
    pub const DEFAULT_PORT: u16 = 8081;

    /// Without a `port`, the registry takes the default one, or a free one if that is in use.
    pub fn start(port: Option<u16>, runtime: &Handle) -> Result<Self> {
        let listener = listener::bind(port, Self::DEFAULT_PORT, "--registry-port", runtime)?;
        let url = format!("http://{}", listener.local_addr()?);
        runtime.spawn(axum::serve(listener, routes::router(parse)).into_future());
        Ok(Self { url })
    }
}

fn parse(content: &Content, imports: &[Arc<Import>]) -> Result<Option<String>, String> {
    let to_reference =
        |import: &Arc<Import>| Reference { name: import.name.clone(), source: Arc::new(Source::new(&*import.text)) };
    let source = Source { text: content.text.to_string(), references: imports.iter().map(to_reference).collect() };
    let serialized = match content.language {
        Language::Avro => AvroSchema::parse(&source).map(|_| None),
        Language::Json => JsonSchema::parse(&source).map(|_| None),
        Language::Protobuf => {
            ProtobufSchema::parse(&source).map(|schema| Some(BASE64_STANDARD.encode(schema.serialized())))
        }
    };
    serialized.map_err(|invalid| invalid.reason)
}
