//! Decodes the value of a dead letter that has kept its bytes.

use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::formats::{DecodeError, Formats, Recogniser, RecordReader};
use crate::message::Json;
use crate::parts::dead_letter::DeadLetter;

/// How long one request waits for the registry in all. A lookup goes on, so the page's next request may find more.
const REGISTRY_PATIENCE: Duration = Duration::from_secs(1);

/// Decodes the values of one request.
pub struct ValueDecoder<'a> {
    formats: &'a Formats,
    recogniser: Recogniser,
    /// It is set at the first value, so that the time to reach Kafka does not count.
    deadline: Option<Instant>,
}

impl<'a> ValueDecoder<'a> {
    pub fn new(formats: &'a Formats, recogniser: Recogniser) -> Self {
        Self { formats, recogniser, deadline: None }
    }

    /// Gives none for a value that is neither framed nor from a topic with a format. An error is a sentence to show.
    pub fn decode(&mut self, dead_letter: &DeadLetter, value: &Bytes) -> Option<Result<Json, String>> {
        let record = &dead_letter.record;
        let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + REGISTRY_PATIENCE);
        let format = dead_letter.origin().and_then(|origin| self.formats.of(&origin.topic));
        let by_format = format
            .filter(|format| !format.has_json_values())
            .map(|format| RecordReader::new(deadline).decode_value(format, value, record));

        let decoded = match by_format {
            // The topic's format may be missing or wrong, which is often why the record is here.
            None | Some(Err(DecodeError::Malformed(_))) if Recogniser::has_framed_value(record) => {
                self.recogniser.value(value, record, deadline)
            }
            outcome => outcome?,
        };
        Some(decoded.map_err(|error| match error {
            DecodeError::Malformed(cause) => format!("The value is not decoded, since it is {cause}."),
            DecodeError::AwaitsSchema(awaited) => format!("The value is not decoded, since {}.", awaited.reason),
        }))
    }
}
