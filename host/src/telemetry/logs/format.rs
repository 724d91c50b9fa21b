//! Log records as text or JSON, for standard error and the console.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::record::LogRecord;
use crate::config::LogFormat;
use crate::telemetry::clock;
use crate::telemetry::text::{printable, printable_json};

/// Starts each further line of a record, as of a backtrace. No record starts with it, so none can be forged.
const CONTINUATION: &str = "\n    | ";

/// The record as it goes to standard error, with a newline at its end.
pub fn line(record: &LogRecord, format: LogFormat) -> String {
    let mut line = match format {
        LogFormat::Text => as_text(record),
        LogFormat::Json => printable_json(&record.to_json().to_string()).into_owned(),
    };
    line.push('\n');
    line
}

fn as_text(record: &LogRecord) -> String {
    let source = &record.source;
    let mut line = format!("{} {:7} {}", clock::text(record.nanos), record.level.name(), source.logger);
    if let Some(part) = &source.part {
        let _ = write!(line, " [{part}]");
    }

    let text_lines: Vec<_> = record.text.trim_end().split('\n').map(printable).collect();
    let _ = write!(line, ": {}", text_lines.join(CONTINUATION));

    for (name, value) in &record.attributes {
        let _ = write!(line, " {}={}", printable(name), printable(&value.to_json().to_string()));
    }
    if let Some(team) = &source.team {
        let _ = write!(line, " team={team}");
    }
    if let Some(trace) = record.trace {
        let _ = write!(line, " traceId={}", trace.trace_id);
        if let Some(span_id) = trace.span_id {
            let _ = write!(line, " spanId={span_id}");
        }
    }
    line
}

impl LogRecord {
    /// The record as an object. What the record does not have is left out, not null.
    pub fn to_json(&self) -> Value {
        let source = &self.source;
        let mut fields = Map::new();
        fields.insert("time".into(), clock::text(self.nanos).into());
        fields.insert("level".into(), self.level.name().into());
        fields.insert("logger".into(), source.logger.as_str().into());
        fields.insert("message".into(), self.text.as_str().into());
        if let Some(team) = &source.team {
            fields.insert("team".into(), team.as_str().into());
        }
        if let Some(application) = source.application_name() {
            fields.insert("application".into(), application.into());
        }
        if let Some(application) = &source.application {
            fields.insert("version".into(), application.version.as_str().into());
        }
        if let Some(part) = &source.part {
            fields.insert("part".into(), part.as_str().into());
        }
        if let Some(trace) = self.trace {
            fields.insert("traceId".into(), trace.trace_id.to_string().into());
            if let Some(span_id) = trace.span_id {
                fields.insert("spanId".into(), span_id.to_string().into());
            }
        }
        if !self.attributes.is_empty() {
            let attributes = self.attributes.iter().map(|(name, value)| (name.clone(), value.to_json()));
            fields.insert("attributes".into(), attributes.collect());
        }
        Value::Object(fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Level;
    use crate::telemetry::{LogSource, Value};

    #[test]
    fn guest_text_cannot_forge_a_line_or_drive_the_terminal() {
        let hostile = "a\n2026-01-01T00:00:00.000Z SEVERE  other: b\r\x1b[2J\u{9b}\u{202e}";
        let record = LogRecord {
            nanos: 0,
            level: Level::Info,
            source: LogSource { logger: "orders".into(), ..LogSource::default() }.into(),
            text: hostile.into(),
            trace: None,
            attributes: vec![(hostile.into(), Value::Text(hostile.into()))],
        };
        let text = line(&record, LogFormat::Text);
        let json = line(&record, LogFormat::Json);
        assert!(text.lines().skip(1).all(|line| line.starts_with("    | ")), "{text}");
        assert_eq!(json.lines().count(), 1);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["message"], hostile);
        for line in [text, json] {
            assert!(!line.contains(['\r', '\x1b', '\u{9b}', '\u{202e}']), "{line:?}");
        }
    }
}
