//! Removes from an event trace's payload what may not be shown: redacted fields, a token's claims, and secrets.

use serde_json::{Value, json};

use crate::config::{Config, MASK, Secrets};
use crate::manifest::Manifest;
use crate::message::FieldPath;

/// Redacts the payloads of one application.
pub(super) struct PayloadRedactor {
    redacted_fields: Vec<FieldPath>,
    secrets: Secrets,
    max_bytes: usize,
}

/// The error for a payload that is too large, or that could not be parsed to be redacted.
pub(super) struct PayloadRefused {
    /// The JSON object that the event trace has instead.
    pub placeholder: Vec<u8>,
}

impl PayloadRefused {
    fn of_size(bytes: usize) -> Self {
        Self { placeholder: json!({"truncated": true, "bytes": bytes}).to_string().into_bytes() }
    }
}

impl PayloadRedactor {
    pub fn new(config: &Config, manifest: &Manifest) -> Self {
        Self {
            redacted_fields: config.traces.redact.clone(),
            secrets: manifest.secrets.clone(),
            max_bytes: manifest.limits.trace_payload,
        }
    }

    /// Gives a valid JSON object as it may be shown.
    pub fn redact(&self, payload: &[u8]) -> Result<Vec<u8>, PayloadRefused> {
        let redacted = if self.may_need_changes(payload) { self.rewrite(payload)? } else { payload.to_vec() };
        if redacted.len() > self.max_bytes {
            return Err(PayloadRefused::of_size(redacted.len()));
        }
        Ok(redacted)
    }

    /// Searches the text, which saves parsing most payloads. An escape could hide a secret or the name `_jwt` from
    /// the search, so one counts as a find.
    fn may_need_changes(&self, payload: &[u8]) -> bool {
        let text = String::from_utf8_lossy(payload);
        let has_secret = self.secrets.mask(&text) != text;
        let may_hide_secret = !self.secrets.is_empty() && text.contains('\\');
        let may_have_jwt = text.contains("_jwt") || text.contains("\\u00");
        !self.redacted_fields.is_empty() || has_secret || may_hide_secret || may_have_jwt
    }

    fn rewrite(&self, payload: &[u8]) -> Result<Vec<u8>, PayloadRefused> {
        let mut tree = serde_json::from_slice(payload).map_err(|_| PayloadRefused::of_size(payload.len()))?;
        for path in &self.redacted_fields {
            path.remove(&mut tree);
        }
        remove_jwt_claims(&mut tree);
        self.mask_secrets(&mut tree);
        Ok(tree.to_string().into_bytes())
    }

    fn mask_secrets(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.secrets.mask(text).into_owned(),
            Value::Number(number) => {
                let has_secret = self.secrets.mask(number.as_str()) != number.as_str();
                if has_secret {
                    *value = MASK.into();
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.mask_secrets(item);
                }
            }
            Value::Object(fields) => {
                // A field's name may hold a secret too, so the object is built again.
                for (name, mut field) in std::mem::take(fields) {
                    self.mask_secrets(&mut field);
                    fields.insert(self.secrets.mask(&name).into_owned(), field);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
}

/// Leaves of each `_jwt` only its `sub`. A `_jwt` may lie at any depth, as in a join's pair.
fn remove_jwt_claims(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_jwt_claims),
        Value::Object(fields) => {
            match fields.get_mut("_jwt") {
                Some(Value::Object(claims)) => {
                    claims.retain(|name, claim| name == "sub" && (claim.is_string() || claim.is_number()));
                }
                // Anything else may be the encoded token itself.
                Some(_) => {
                    fields.shift_remove("_jwt");
                }
                None => {}
            }
            fields.values_mut().for_each(remove_jwt_claims);
        }
        _ => {}
    }
}
