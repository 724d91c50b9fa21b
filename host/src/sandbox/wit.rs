//! The bindings that Wasmtime generates from the repository's `wit/` folder, and conversions of their types.

pub use self::generated::exports::weir::streams::{processor, reducer, timer_handler};
pub use self::generated::weir::streams::types::{Attribute, AttributeValue, Batch, Header, Results};
pub use self::generated::weir::streams::{
    clock, inputs, metrics, outputs, spans, state, tables, telemetry, timers, types,
};
use crate::config::Level;
use crate::telemetry::Value;

/// What stands for a tombstone in a batch.
pub const TOMBSTONE_TEXT: &[u8] = b"null";

mod generated {
    // No guest has this world. It names every interface once, so that all worlds share one set of Rust types.
    // Which interfaces a guest gets is up to `imports::linker`.
    wasmtime::component::bindgen!({
        path: "../wit",
        inline: "
            package weir:host;

            world every-interface {
                include weir:streams/converter@1.1.0;
                import weir:streams/timers@1.1.0;
                export weir:streams/reducer@1.1.0;
                export weir:streams/timer-handler@1.1.0;
            }
        ",
        world: "weir:host/every-interface",
        imports: { default: trappable },
        additional_derives: [PartialEq],
    });
}

impl Batch {
    /// Copies the values end to end into one buffer.
    pub fn of<'a>(values: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let text_length = values.clone().map(<[u8]>::len).sum();
        let (_, most_values) = values.size_hint();
        let mut text = Vec::with_capacity(text_length);
        let mut ends = Vec::with_capacity(most_values.unwrap_or(0));
        for value in values {
            text.extend_from_slice(value);
            ends.push(text.len() as u32);
        }
        Self { text, ends }
    }
}

impl From<AttributeValue> for Value {
    fn from(value: AttributeValue) -> Self {
        match value {
            AttributeValue::Text(text) => Self::Text(text),
            AttributeValue::Integer(number) => Self::Integer(number),
            AttributeValue::Real(number) => Self::Real(number),
            AttributeValue::Boolean(truth) => Self::Boolean(truth),
        }
    }
}

impl From<telemetry::Level> for Level {
    fn from(level: telemetry::Level) -> Self {
        match level {
            telemetry::Level::Finest => Self::Finest,
            telemetry::Level::Finer => Self::Finer,
            telemetry::Level::Fine => Self::Fine,
            telemetry::Level::Config => Self::Config,
            telemetry::Level::Info => Self::Info,
            telemetry::Level::Warning => Self::Warning,
            telemetry::Level::Severe => Self::Severe,
        }
    }
}
