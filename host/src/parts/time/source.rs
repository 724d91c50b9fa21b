//! Gives messages their times and their watermarks, where they enter from a topic.

use std::ops::RangeInclusive;

use crate::message::{Body, FieldPath, Message, NO_TIME, json};
use crate::parts::batch::BatchContext;
use crate::parts::failure::Failure;

/// From 1970 to the end of the year 9999.
const VALID_MILLIS: RangeInclusive<i64> = 0..=253_402_300_799_999;

/// How one reader of a topic tells the time of its messages.
pub struct Source {
    pub field: Option<FieldPath>,
    /// Its name among a partition's source times.
    pub name: String,
    /// Whether its messages reach a part that has a time.
    pub is_tracked: bool,
    /// The application's `limits.timeAhead`, in milliseconds.
    pub max_ahead: i64,
}

impl Source {
    /// Takes out the messages whose field has no time, and gives each with its failure.
    ///
    /// A replayed message is not `in_order` with its partition, so it gets no watermark and moves none.
    pub fn stamp(
        &self,
        messages: &mut Vec<Message>,
        in_order: bool,
        batch: &mut BatchContext,
    ) -> Vec<(Message, Failure)> {
        let now = batch.info.now;
        let is_tracked = self.is_tracked && in_order;
        let before = batch.info.source_times.get(&self.name).copied().unwrap_or(NO_TIME);
        let mut latest = before;
        let mut failed = Vec::new();

        messages.retain_mut(|message| {
            let time = match self.read_time(message) {
                Ok(time) => time,
                Err(failure) => {
                    failed.push((message.clone(), failure));
                    return false;
                }
            };
            message.record.timestamp = time.or(message.record.timestamp);
            if is_tracked {
                message.watermark = latest;
                // A record from the future must not make those after it late.
                let believed = time.filter(|time| time.saturating_sub(now) <= self.max_ahead);
                latest = latest.max(believed.map_or(NO_TIME, |time| time.min(now)));
            }
            true
        });

        if latest > before {
            batch.effects.source_times.insert(self.name.clone(), latest);
        }
        failed
    }

    /// Gives none for a message that says nothing about its partition's time.
    #[inline]
    fn read_time(&self, message: &Message) -> Result<Option<i64>, Failure> {
        let (field, value) = match (&self.field, &message.body) {
            (_, Body::Undecodable(_)) | (Some(_), Body::Tombstone) => return Ok(None),
            (Some(field), Body::Object(value)) if !message.is_due => (field, value),
            _ => return Ok(message.record.timestamp),
        };
        let Some(text) = field.find(value.bytes()) else {
            return Err(Failure::new(format!("it has no {field} to give its time")));
        };
        match parse_time(text) {
            Some(time) => Ok(Some(time)),
            None => Err(Failure::new(format!(
                "its {field} is no time from 1970 to 9999; it must be epoch milliseconds, or text such as 2026-01-01T00:00:00Z"
            ))),
        }
    }
}

/// Reads a JSON value that is epoch milliseconds or RFC 3339 text. Less than a millisecond is cut off.
pub fn parse_time(value: &[u8]) -> Option<i64> {
    let millis = match json::string(value) {
        Some(text) => text.parse::<jiff::Timestamp>().ok()?.as_millisecond(),
        // Every valid time is exact as a float.
        None => str::from_utf8(value).ok()?.parse::<f64>().ok()?.floor() as i64,
    };
    VALID_MILLIS.contains(&millis).then_some(millis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_reads_the_same_as_a_number_and_as_text_in_any_zone() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let millis = random.i64(0..250_000_000_000_000);
            let zone = jiff::tz::Offset::from_seconds(60 * random.i32(-720..=840)).unwrap();
            let text = jiff::Timestamp::from_millisecond(millis).unwrap().display_with_offset(zone).to_string();
            for value in [millis.to_string(), format!("{millis}.5"), format!("{millis}0e-1"), format!("{text:?}")] {
                assert_eq!(parse_time(value.as_bytes()), Some(millis), "{value}");
            }
        }
    }

    #[test]
    fn anything_else_is_no_time() {
        let texts = [r#""2026-01-01T00:00:00""#, r#""2026-01-01""#, r#""1767225600000""#, r#""1969-12-31T23:00:00Z""#];
        for value in texts.into_iter().chain(["-1", "-0.5", "1e99", "1767225600000000", "true", "[1]", "{}", r#""""#]) {
            assert_eq!(parse_time(value.as_bytes()), None, "{value}");
        }
    }
}
