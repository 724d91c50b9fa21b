//! Reads the values of flags. Each error says what to write.

use std::time::Duration;

use reqwest::Url;

use crate::config::{Level, check_own_name, is_topic_name, parse_url};
use crate::document;
use crate::operations::reset::Target;
use crate::parts::time::parse_time;
use crate::telemetry::clock;

/// A replay stores the text of its filter.
const MAX_ERROR_TEXT_BYTES: usize = 1000;
/// Epoch seconds are below this, and epoch milliseconds from 1973 on are not.
const MIN_EPOCH_MILLIS: i64 = 100_000_000_000;

pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    /// A longer duration could overflow a deadline.
    const TOO_LONG: Duration = Duration::from_secs(1 << 32);

    match document::parse_duration(text) {
        Some(duration) if duration < TOO_LONG => Ok(duration),
        _ => Err("write a duration such as 30s, 2h or 1d"),
    }
}

pub fn parse_time_up_to(text: &str, longest: Duration) -> Result<Duration, String> {
    let time = parse_duration(text)?;
    if !(Duration::from_secs(1)..=longest).contains(&time) {
        return Err(format!(
            "write a duration from 1s to {:#}",
            jiff::SignedDuration::from_secs(longest.as_secs() as i64)
        ));
    }
    Ok(time)
}

pub fn parse_level(text: &str) -> Result<Level, &'static str> {
    Level::parse(text).ok_or("write one of SEVERE, WARNING, INFO, CONFIG, FINE, FINER, FINEST")
}

pub fn parse_team(text: &str) -> Result<String, String> {
    check_own_name(text).map(|()| text.into())
}

pub fn parse_header(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write NAME=VALUE"),
    }
}

pub fn parse_registry(text: &str) -> Result<Url, &'static str> {
    parse_url(text).ok_or("write an http:// or https:// URL")
}

pub fn parse_topic(text: &str) -> Result<String, &'static str> {
    if !is_topic_name(text) {
        return Err("write letters, digits, dots, dashes and underscores");
    }
    Ok(text.into())
}

/// A time that has passed, in milliseconds since the epoch.
pub fn parse_past_time(text: &str) -> Result<i64, &'static str> {
    let now = clock::millis();
    let time = if text.bytes().all(|byte| byte.is_ascii_digit()) {
        text.parse().ok().filter(|&millis| millis >= MIN_EPOCH_MILLIS)
    } else {
        let ago = parse_duration(text).ok().map(|age| (now - age.as_millis() as i64).max(0));
        ago.or_else(|| parse_time(serde_json::Value::from(text).to_string().as_bytes()))
    };
    match time {
        Some(time) if time <= now => Ok(time),
        Some(_) => Err("that is in the future; check its time zone"),
        None => Err("write how long ago, such as 2h, or a time with its zone, such as 2027-01-01T08:00:00Z"),
    }
}

pub fn parse_target(text: &str) -> Result<Target, String> {
    match text {
        "earliest" => Ok(Target::Earliest),
        "latest" => Ok(Target::Latest),
        _ => parse_past_time(text)
            .map(Target::Time)
            .map_err(|problem| format!("it is neither earliest nor latest; {problem}")),
    }
}

pub fn parse_topic_partition(text: &str) -> Result<(String, Option<i32>), &'static str> {
    let Some((topic, partition)) = text.split_once(':') else { return Ok((parse_topic(text)?, None)) };
    Ok((parse_topic(topic)?, Some(partition.parse().map_err(|_| "write TOPIC or TOPIC:PARTITION")?)))
}

pub fn parse_error_text(text: &str) -> Result<String, String> {
    if !(1..=MAX_ERROR_TEXT_BYTES).contains(&text.len()) {
        return Err(format!("write 1 to {MAX_ERROR_TEXT_BYTES} bytes of the error"));
    }
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_an_age_or_has_its_zone_and_is_never_guessed() {
        assert_eq!(parse_past_time("2026-01-01T01:00:00+01:00"), Ok(1_767_225_600_000));
        assert_eq!(parse_past_time("1767225600000"), Ok(1_767_225_600_000));
        let before = clock::millis();
        assert!((before..=clock::millis() + 60_000).contains(&(parse_past_time("2h").unwrap() + 7_200_000)));

        for unclear in ["2026-01-01T00:00:00", "2026-01-01", "1767225600", "12", "", "-1h", "9000-01-01T00:00:00Z"] {
            assert!(parse_past_time(unclear).is_err(), "{unclear}");
        }
    }
}
