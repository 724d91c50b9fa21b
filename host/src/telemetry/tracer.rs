//! Writes a part's event traces as JSON. What they all have in common is serialized only once.

use std::sync::Arc;

use bytes::BufMut;
use serde_json::json;

use super::event_traces::EventTraces;
use super::payload::PayloadRedactor;
use super::sampler::Sampler;
use super::{SERVICE, clock};
use crate::config::Config;
use crate::manifest::Manifest;
use crate::message::{Corr, Json};

/// A longer username is left out. It is no real name, and would let a message make its event trace too large to write.
const MAX_USERNAME_BYTES: usize = 4096;

/// Makes the event traces of one part.
pub(super) struct Tracer {
    /// The JSON text that each event trace starts with, up to the value of `name`.
    prefix: Vec<u8>,
    sampler: Arc<Sampler>,
    pub redactor: PayloadRedactor,
}

impl Tracer {
    pub fn new(config: &Config, sampler: Arc<Sampler>, manifest: &Manifest, part: &str) -> Self {
        let common_fields = json!({
            "attributes": {
                "application": manifest.name,
                "instance": config.instance,
                "part": part,
                "profile.frame.type": SERVICE,
                "profile.frame.version": crate::VERSION,
            },
            "serviceNamespace": config.namespace,
            "serviceName": manifest.name,
            "serviceVersion": manifest.version,
        });
        let mut prefix = common_fields.to_string().into_bytes();
        // The object stays open, so its closing brace goes.
        prefix.pop();
        prefix.extend(br#","name":"#);

        Self { prefix, sampler, redactor: PayloadRedactor::new(config, manifest) }
    }

    /// The message's trace id, if it has one that the sampler keeps.
    pub fn sampled_id(&self, message: &Json) -> Option<Corr> {
        message.corr().filter(|&corr| self.sampler.keeps(corr))
    }

    /// Adds an event trace to `out`. `quoted_name` is a JSON string, and `payload` has been redacted.
    pub fn write(&self, out: &mut EventTraces, corr: Corr, message: &Json, quoted_name: &[u8], payload: Option<&[u8]>) {
        let trace_id = corr.lower_case();
        out.push(&trace_id, |text| {
            text.put_slice(&self.prefix);
            text.put_slice(quoted_name);
            text.put_slice(br#","timestampNanos":"#);
            text.put_slice(itoa::Buffer::new().format(clock::nanos()).as_bytes());
            text.put_slice(br#","traceId":""#);
            text.put_slice(&trace_id);
            text.put_u8(b'"');
            if let Some(username) = message.username()
                && username.len() <= MAX_USERNAME_BYTES
            {
                text.put_slice(br#","username":"#);
                text.put_slice(username);
            }
            if let Some(payload) = payload {
                text.put_slice(br#","payload":"#);
                text.put_slice(payload);
            }
            text.put_u8(b'}');
        });
    }
}
