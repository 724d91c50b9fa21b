//! The WIT's types. They are written out, so that imports can read a guest's strings in place.

use wasmtime::component::{ComponentType, Lift, Lower};

use crate::{config, telemetry};

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub struct Batch {
    pub text: Vec<u8>,
    pub ends: Vec<u32>,
}

impl Batch {
    pub fn of<'a>(values: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let mut text = Vec::with_capacity(values.clone().map(<[u8]>::len).sum());
        let append = |value| {
            text.extend_from_slice(value);
            text.len() as u32
        };
        Self { ends: values.map(append).collect(), text }
    }
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Results {
    pub values: Batch,
    pub inputs: Vec<u32>,
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub struct Header {
    pub name: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

#[derive(ComponentType, Lift, PartialEq)]
#[component(variant)]
pub enum AttributeValue {
    #[component(name = "text")]
    Text(String),
    #[component(name = "integer")]
    Integer(i64),
    #[component(name = "real")]
    Real(f64),
    #[component(name = "boolean")]
    Boolean(bool),
}

#[derive(ComponentType, Lift, PartialEq)]
#[component(record)]
pub struct Attribute {
    pub name: String,
    pub value: AttributeValue,
}

impl From<&AttributeValue> for telemetry::Value {
    fn from(value: &AttributeValue) -> Self {
        match value {
            AttributeValue::Text(text) => Self::Text(text.clone()),
            AttributeValue::Integer(number) => Self::Integer(*number),
            AttributeValue::Real(number) => Self::Real(*number),
            AttributeValue::Boolean(truth) => Self::Boolean(*truth),
        }
    }
}

impl From<Attribute> for (String, telemetry::Value) {
    fn from(Attribute { name, value }: Attribute) -> Self {
        match value {
            AttributeValue::Text(text) => (name, telemetry::Value::Text(text)),
            other => (name, (&other).into()),
        }
    }
}

#[derive(ComponentType, Lift, Clone, Copy)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "only guests make these")]
pub enum Level {
    #[component(name = "finest")]
    Finest,
    #[component(name = "finer")]
    Finer,
    #[component(name = "fine")]
    Fine,
    #[component(name = "config")]
    Config,
    #[component(name = "info")]
    Info,
    #[component(name = "warning")]
    Warning,
    #[component(name = "severe")]
    Severe,
}

impl From<Level> for config::Level {
    fn from(level: Level) -> Self {
        [Self::Finest, Self::Finer, Self::Fine, Self::Config, Self::Info, Self::Warning, Self::Severe][level as usize]
    }
}

/// In OTLP's order.
#[derive(ComponentType, Lift, Clone, Copy)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "only guests make these")]
pub enum SpanKind {
    #[component(name = "internal")]
    Internal,
    #[component(name = "server")]
    Server,
    #[component(name = "client")]
    Client,
    #[component(name = "producer")]
    Producer,
    #[component(name = "consumer")]
    Consumer,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Span {
    #[component(name = "trace-id")]
    pub trace_id: (u64, u64),
    #[component(name = "span-id")]
    pub span_id: u64,
    #[component(name = "parent-span-id")]
    pub parent_span_id: Option<u64>,
    pub name: String,
    pub kind: SpanKind,
    #[component(name = "start-time")]
    pub start_time: u64,
    #[component(name = "end-time")]
    pub end_time: u64,
    pub error: Option<String>,
    pub attributes: Vec<Attribute>,
    pub resource: Vec<Attribute>,
    #[component(name = "scope-name")]
    pub scope_name: String,
    #[component(name = "scope-version")]
    pub scope_version: String,
}
