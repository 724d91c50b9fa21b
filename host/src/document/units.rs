//! Durations and sizes as HOCON writes them. Manifests and flags use the same notation.

use std::time::Duration;

use hocon::{HoconValue, ScalarValue};

const KEY: &str = "value";

/// Reads text such as `500ms` or `2 hours`. A bare number is milliseconds.
pub fn parse_duration(text: &str) -> Option<Duration> {
    config_with(text).get_duration(KEY).ok()
}

/// Reads text such as `64KiB`. A bare number is bytes.
pub fn parse_size(text: &str) -> Option<usize> {
    let bytes = config_with(text).get_bytes(KEY).ok()?;
    bytes.try_into().ok()
}

/// The library parses units only when it reads an entry, so this makes a config with one.
fn config_with(text: &str) -> hocon::Config {
    let value = HoconValue::Scalar(ScalarValue::string(text.to_owned()));
    hocon::Config::new([(KEY.to_owned(), value)].into_iter().collect())
}
