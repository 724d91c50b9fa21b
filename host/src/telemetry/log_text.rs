//! Log records as lines on standard error.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::json;

use super::logs::non_finite_name;
use super::{LogRecord, Value, clock};
use crate::config::LogFormat;

/// Text that stays on its line and cannot drive or reorder a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |out, character| out.extend(character.escape_default()))
}

fn escape(text: &str, write: impl Fn(&mut String, char)) -> Cow<'_, str> {
    let is_unsafe = |character: char| {
        character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut out = String::new();
    text.chars()
        .for_each(|character| if is_unsafe(character) { write(&mut out, character) } else { out.push(character) });
    out.into()
}

/// At most `limit` bytes of the text, and a mark if that is not all.
pub fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    match text.len().checked_sub(limit) {
        None | Some(0) => text.into(),
        Some(_) => format!("{}… ({} bytes in all)", &text[..text.floor_char_boundary(limit)], text.len()).into(),
    }
}

pub(super) fn line(record: &LogRecord, format: LogFormat) -> String {
    let mut line = match format {
        LogFormat::Text => text(record),
        LogFormat::Json => {
            let unicode_escape = |out: &mut String, character| _ = write!(out, "\\u{:04x}", u32::from(character));
            escape(&record.to_json().to_string(), unicode_escape).into_owned()
        }
    };
    line.push('\n');
    line
}

fn text(record: &LogRecord) -> String {
    let mut line = format!("{} {:7} {}", clock::text(record.nanos), record.level.name(), record.speaker.logger);
    if let Some(part) = &record.speaker.part {
        let _ = write!(line, " [{part}]");
    }
    // Further lines, as of a backtrace, get a margin that no record starts with.
    let lines: Vec<_> = record.text.trim_end().split('\n').map(printable).collect();
    let _ = write!(line, ": {}", lines.join("\n    | "));
    for (name, value) in &record.attributes {
        let _ = write!(line, " {}={}", printable(name), printable(&value.to_json().to_string()));
    }
    if let Some(corr) = record.corr {
        let _ = write!(line, " traceId={}", String::from_utf8_lossy(&corr.lower_case()));
    }
    line
}

impl LogRecord {
    pub fn to_json(&self) -> serde_json::Value {
        let attributes = self.attributes.iter().map(|(name, value)| (name.clone(), value.to_json()));
        let speaker = &self.speaker;
        let mut fields = json!({
            "time": clock::text(self.nanos),
            "level": self.level.name(),
            "logger": speaker.logger,
            "message": self.text,
            "application": speaker.application.as_ref().map(|(name, _)| name),
            "version": speaker.application.as_ref().map(|(_, version)| version),
            "part": speaker.part,
            "traceId": self.corr.map(|corr| String::from_utf8_lossy(&corr.lower_case()).into_owned()),
            "attributes": (!self.attributes.is_empty()).then(|| attributes.collect::<serde_json::Value>()),
        });
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        fields
    }
}

impl Value {
    fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Text(text) => json!(text),
            Self::Integer(number) => json!(number),
            Self::Real(number) => non_finite_name(*number).map_or_else(|| json!(number), |name| json!(name)),
            Self::Boolean(truth) => json!(truth),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Level;
    use crate::telemetry::LogSource;

    #[test]
    fn guest_text_cannot_forge_a_line_or_drive_the_terminal() {
        let hostile = "a\n2026-01-01T00:00:00.000Z SEVERE  other: b\r\x1b[2J\u{9b}\u{202e}";
        let record = LogRecord {
            nanos: 0,
            level: Level::Info,
            speaker: LogSource { logger: "orders".into(), application: None, part: None }.into(),
            text: hostile.into(),
            corr: None,
            attributes: vec![(hostile.into(), Value::Text(hostile.into()))],
        };
        let (text, json) = (line(&record, LogFormat::Text), line(&record, LogFormat::Json));
        assert!(text.lines().skip(1).all(|line| line.starts_with("    | ")), "{text}");
        assert_eq!(json.lines().count(), 1);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["message"], hostile);
        for line in [text, json] {
            assert!(!line.contains(['\r', '\x1b', '\u{9b}', '\u{202e}']), "{line:?}");
        }
    }

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(cut("aé", 3), "aé");
        assert_eq!(cut("aéb", 2), "a… (4 bytes in all)");
    }
}
