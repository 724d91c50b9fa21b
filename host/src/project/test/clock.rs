//! Where a case's clock starts, and how far it goes on after the last input of a case that has no script.

use super::case::Case;
use super::records::{self, Input};
use crate::manifest::{Kind, Manifest, Source, Window, WindowShape};
use crate::parts::CompiledApplication;
use crate::parts::time::parse_time;

/// 2026-01-01T00:00:00Z. It is fixed, so that windows have the same bounds in every run.
const DEFAULT_START: i64 = 1_767_225_600_000;

/// Gives none for a case that runs on the system's clock, since nothing in it has to do with time.
pub fn start(case: &Case, compiled: &CompiledApplication) -> Option<i64> {
    if case.steps.is_empty() && !compiled.time.is_used() {
        return None;
    }
    let first_timestamp = case.all_inputs().find_map(|input| input.record.timestamp);
    // No input is then from the future.
    let after_all_inputs =
        || case.all_inputs().flat_map(|input| time_of(input, compiled)).fold(DEFAULT_START, i64::max);
    Some(first_timestamp.unwrap_or_else(after_all_inputs))
}

/// The latest time that a part reads from an input, in its timestamp or in a `time` field.
pub fn time_of(input: &Input, compiled: &CompiledApplication) -> Option<i64> {
    let topic = Source::Topic(input.topic.clone());
    let value = records::value_of(&records::decode(input.record.clone(), &input.topic, compiled)).to_string();
    let readers = compiled.manifest.parts.iter().flat_map(|part| &part.inputs).filter(|it| it.source == topic);
    let times = readers.filter_map(|reader| match &reader.time {
        Some(field) => parse_time(field.find(value.as_bytes())?),
        None => input.record.timestamp,
    });
    times.max()
}

/// The milliseconds without input after which every window and join has closed, even if each feeds the next.
pub fn time_to_close(manifest: &Manifest) -> i64 {
    let idle = manifest.parts.iter().filter_map(|part| part.idle).max().unwrap_or(0);
    let open_times = manifest.parts.iter().filter_map(|part| match &part.kind {
        Kind::Stream(_) => None,
        Kind::Window(Window { shape: WindowShape::Fixed { size, .. }, .. }) => Some(size + part.kind.delay()?),
        other => other.delay(),
    });
    open_times.map(|open_time| open_time + idle).sum()
}

/// A time as RFC 3339 text.
pub fn text(millis: i64) -> String {
    jiff::Timestamp::from_millisecond(millis).map_or_else(|_| millis.to_string(), |time| time.to_string())
}
