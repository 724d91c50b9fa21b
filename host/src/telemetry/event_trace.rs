//! Writes event traces from bytes that are prepared once for each part.

use std::sync::Arc;

use bytes::{BufMut, Bytes, BytesMut};
use serde_json::{Value, json};

use super::{SERVICE, Sampler, clock};
use crate::config::{Config, Secrets};
use crate::message::{Corr, FieldPath, Json};

/// Longer ones are no names, and would let a message make its trace too large to write.
const LONGEST_USERNAME: usize = 4096;

/// Event traces as JSON text, each after its key, in one buffer.
#[derive(Debug, Default)]
pub struct EventTraces {
    text: BytesMut,
    ends: Vec<usize>,
}

impl EventTraces {
    const KEY_LENGTH: usize = 36;

    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// Adds the traces of `other` at whose places `is_kept` holds.
    pub fn extend_from(&mut self, other: &EventTraces, is_kept: impl Fn(usize) -> bool) {
        let mut start = 0;
        for (index, &end) in other.ends.iter().enumerate() {
            if is_kept(index) {
                self.text.put_slice(&other.text[start..end]);
                self.ends.push(self.text.len());
            }
            start = end;
        }
    }

    /// Each trace's key and value.
    pub fn into_records(self) -> impl Iterator<Item = (Bytes, Bytes)> {
        let text = self.text.freeze();
        self.ends.into_iter().scan(0, move |start, end| {
            let key = std::mem::replace(start, end);
            Some((text.slice(key..key + Self::KEY_LENGTH), text.slice(key + Self::KEY_LENGTH..end)))
        })
    }
}

pub(super) struct Tracer {
    /// The fields that are the same in all of a part's traces, up to the value of `name`.
    head: Vec<u8>,
    sampler: Arc<Sampler>,
    redact: Vec<FieldPath>,
    secrets: Secrets,
    payload_limit: usize,
}

impl Tracer {
    pub fn new(config: &Config, sampler: Arc<Sampler>, who: &super::voice::Identity) -> Self {
        let fixed = json!({
            "attributes": {
                "application": who.application,
                "instance": config.instance,
                "part": who.part,
                "profile.frame.type": SERVICE,
                "profile.frame.version": crate::VERSION,
            },
            "serviceNamespace": config.namespace,
            "serviceName": who.application,
            "serviceVersion": who.version,
        });
        let mut head = fixed.to_string().into_bytes();
        head.pop();
        head.extend(br#","name":"#);
        let (redact, secrets) = (config.traces.redact.clone(), who.secrets.clone());
        Self { head, sampler, redact, secrets, payload_limit: who.limits.trace_payload }
    }

    /// The message's trace id, if it has one that is kept.
    pub fn kept(&self, message: &Json) -> Option<Corr> {
        message.corr().filter(|&corr| self.sampler.keeps(corr))
    }

    /// `name` is JSON text.
    pub fn write(&self, out: &mut EventTraces, corr: Corr, message: &Json, name: &[u8], payload: Option<&[u8]>) {
        let (id, text) = (corr.lower_case(), &mut out.text);
        text.put_slice(&id);
        text.put_slice(&self.head);
        text.put_slice(name);
        text.put_slice(br#","timestampNanos":"#);
        text.put_slice(itoa::Buffer::new().format(clock::nanos()).as_bytes());
        text.put_slice(br#","traceId":""#);
        text.put_slice(&id);
        text.put_u8(b'"');
        if let Some(username) = message.username().filter(|name| name.len() <= LONGEST_USERNAME) {
            text.put_slice(br#","username":"#);
            text.put_slice(username);
        }
        if let Some(payload) = payload {
            text.put_slice(br#","payload":"#);
            text.put_slice(payload);
        }
        text.put_u8(b'}');
        out.ends.push(text.len());
    }

    /// A valid JSON object as it may be shown. `Err` has what stands in for one that may not.
    pub fn clean(&self, payload: &[u8]) -> Result<Vec<u8>, Vec<u8>> {
        let stand_in = |size: usize| json!({"truncated": true, "bytes": size}).to_string().into_bytes();
        let text = String::from_utf8_lossy(payload);
        // An escape could hide a secret from the search in the text.
        let has_secret = self.secrets.mask(&text) != text || !self.secrets.is_empty() && text.contains('\\');
        let has_jwt = text.contains("_jwt") || text.contains("\\u00");
        let cleaned = if self.redact.is_empty() && !has_secret && !has_jwt {
            payload.to_vec()
        } else {
            let mut tree = serde_json::from_slice(payload).map_err(|_| stand_in(payload.len()))?;
            self.redact.iter().for_each(|path| path.remove(&mut tree));
            keep_only_subjects(&mut tree);
            self.mask(&mut tree);
            tree.to_string().into_bytes()
        };
        if cleaned.len() > self.payload_limit { Err(stand_in(cleaned.len())) } else { Ok(cleaned) }
    }

    fn mask(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.secrets.mask(text).into_owned(),
            Value::Number(number) if self.secrets.mask(number.as_str()) != number.as_str() => {
                *value = crate::config::MASK.into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.mask(field));
                let masked = |(name, field): (String, Value)| (self.secrets.mask(&name).into_owned(), field);
                *fields = std::mem::take(fields).into_iter().map(masked).collect();
            }
            _ => {}
        }
    }
}

/// Leaves of each `_jwt` only its `sub`. They lie at any depth, as in a join's pair.
fn keep_only_subjects(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(keep_only_subjects),
        Value::Object(fields) => {
            match fields.get_mut("_jwt") {
                Some(Value::Object(claims)) => {
                    claims.retain(|name, claim| name == "sub" && (claim.is_string() || claim.is_number()))
                }
                Some(_) => drop(fields.shift_remove("_jwt")),
                None => {}
            }
            fields.values_mut().for_each(keep_only_subjects);
        }
        _ => {}
    }
}
