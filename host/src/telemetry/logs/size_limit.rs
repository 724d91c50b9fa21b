//! Masks a log record's text and attributes, and holds them together to `limits.logRecord`.

use crate::config::Secrets;
use crate::telemetry::text::cut;
use crate::telemetry::value::Value;

/// The room that is left in one log record.
pub struct RecordBudget<'a> {
    secrets: &'a Secrets,
    bytes_left: usize,
    was_exceeded: bool,
}

impl<'a> RecordBudget<'a> {
    pub fn new(max_bytes: usize, secrets: &'a Secrets) -> Self {
        Self { secrets, bytes_left: max_bytes, was_exceeded: false }
    }

    /// Whether anything was cut or left out.
    pub fn was_exceeded(&self) -> bool {
        self.was_exceeded
    }

    /// Masks the text, and cuts it to the room that is left. Gives `None` if there is no room at all.
    pub fn fit(&mut self, text: &str) -> Option<String> {
        // The text is masked before it is cut, or half a secret could stay.
        let masked = self.secrets.mask(text);
        let room = self.bytes_left;
        self.bytes_left = room.saturating_sub(masked.len());
        if masked.len() > room {
            self.was_exceeded = true;
        }
        if room == 0 {
            return None;
        }
        Some(cut(&masked, room).into_owned())
    }

    /// As [`fit`](Self::fit), for an attribute's name and then its value.
    pub fn fit_attribute(&mut self, name: &str, value: Value) -> Option<(String, Value)> {
        let name = self.fit(name)?;
        let value = match value {
            Value::Text(text) => Value::Text(self.fit(&text)?),
            other => other,
        };
        Some((name, value))
    }
}
