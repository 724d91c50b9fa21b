//! A failed record with the facts of its failure, and the way back from there.
//!
//! Format 1: the part's input as it came, then headers of text, the first of which is `weir.format`.

use super::TopicFacts;
use crate::config::Config;
use crate::message::{Headers, Message, Origin, Record};
use crate::telemetry::Voice;

const FORMAT: &str = "weir.format";
const FORMAT_VERSION: &str = "1";
const SIDES: [&str; 2] = ["left", "right"];

pub fn topic(config: &Config, application: &str) -> String {
    format!("{}.{application}.dead-letters", config.prefix())
}

pub(super) struct Cause<'a> {
    pub voice: &'a Voice,
    pub version: &'a str,
    pub side: Option<usize>,
    pub component: Option<&'a str>,
    pub error: &'a str,
}

/// The letter, and whether it holds the record. One that would be too large holds only the facts.
pub(super) fn write(message: &Message, cause: &Cause, topic: &TopicFacts) -> Option<(Record, bool)> {
    let Message { record, origin, .. } = message;
    let letter = |record: &Record, omitted: Option<String>| {
        let facts = [
            (FORMAT, Some(FORMAT_VERSION.to_owned())),
            ("weir.application", Some(cause.voice.application.clone())),
            ("weir.version", Some(cause.version.into())),
            ("weir.part", Some(cause.voice.part.clone())),
            ("weir.side", cause.side.map(|side| SIDES[side].into())),
            ("weir.component", cause.component.map(|digest| format!("sha256:{digest}"))),
            ("weir.topic", Some(origin.topic.to_string())),
            ("weir.partition", Some(origin.partition.to_string())),
            ("weir.offset", Some(origin.offset.to_string())),
            ("weir.timestamp", message.record.timestamp.map(|time| time.to_string())),
            ("weir.error", Some(cause.error.into())),
            ("weir.omitted", omitted),
        ];
        let facts = facts.iter().filter_map(|(name, value)| Some((name.as_bytes(), Some(value.as_ref()?.as_bytes()))));
        // The time is that of the failure: the broker may refuse the record's own.
        Record { headers: record.headers.iter().chain(facts).collect(), timestamp: None, ..record.clone() }
    };
    let whole = letter(record, None);
    if whole.size() <= topic.largest && topic.refusal.is_none() {
        return Some((whole, true));
    }
    let note = letter(&Record::default(), Some(record.size().to_string()));
    (note.size() <= topic.largest).then_some((note, false))
}

/// A dead letter, taken apart.
pub struct Letter {
    /// The part's input.
    pub record: Record,
    facts: Headers,
}

impl Letter {
    /// Gives nothing for a record that is no dead letter of a known format.
    pub fn read(letter: &Record) -> Option<Self> {
        let headers: Vec<_> = letter.headers.iter().collect();
        let (own, facts) = headers.split_at(headers.iter().rposition(|(name, _)| *name == FORMAT.as_bytes())?);
        let mut read = Self { record: letter.clone(), facts: facts.iter().copied().collect() };
        read.record.headers = own.iter().copied().collect();
        read.record.timestamp = read.number("timestamp");
        (read.fact("format") == Some(FORMAT_VERSION)).then_some(read)
    }

    /// The header `weir.<name>`.
    pub fn fact(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.facts.get(&format!("weir.{name}"))?).ok()
    }

    pub fn origin(&self) -> Option<Origin> {
        Some(Origin {
            topic: self.fact("topic")?.into(),
            partition: self.number("partition")?,
            offset: self.number("offset")?,
        })
    }

    pub(super) fn side(&self) -> usize {
        usize::from(self.fact("side") == Some(SIDES[1]))
    }

    fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.fact(name)?.parse().ok()
    }
}
