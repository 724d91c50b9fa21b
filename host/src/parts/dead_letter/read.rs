//! Takes a dead letter apart, to show it or to replay it.

use super::headers::{PACKED_FORMAT, PLAIN_FORMAT, WeirHeaders};
use super::packed;
use super::pieces::is_piece;
use crate::message::{Origin, Record};
use crate::parts::side::Side;

/// A dead letter, taken apart.
pub struct DeadLetter {
    /// The part's input, if the dead letter [is whole](Self::is_whole).
    pub record: Record,
    is_whole: bool,
    headers: WeirHeaders,
}

impl DeadLetter {
    /// Gives nothing for a piece, and for a record that is no dead letter of a known format.
    pub fn read(stored: &Record) -> Option<Self> {
        let (input_headers, headers) = WeirHeaders::split(stored)?;
        let input = match headers.text("format")? {
            // Earlier releases left out an input that was too large, and said so in this header.
            PLAIN_FORMAT if headers.text("omitted").is_some() => None,
            PLAIN_FORMAT => Some(Record { headers: input_headers, ..stored.clone() }),
            PACKED_FORMAT if is_piece(stored) => return None,
            PACKED_FORMAT => match &stored.value {
                Some(value) => Some(packed::unpack(value)?),
                // The input is in pieces.
                None => None,
            },
            _ => return None,
        };
        let is_whole = input.is_some();
        let record = Record { timestamp: headers.number("timestamp"), ..input.unwrap_or_default() };
        Some(Self { record, is_whole, headers })
    }

    /// Whether it holds its input. One that does not may have it in pieces.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The value of the header `weir.<name>`.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.text(name)
    }

    /// Where the application read the record that led to the input.
    pub fn origin(&self) -> Option<Origin> {
        Some(Origin {
            topic: self.headers.text("topic")?.into(),
            partition: self.headers.number("partition")?,
            offset: self.headers.number("offset")?,
        })
    }

    /// Whether the input has the bytes that its origin has, since they could not be decoded.
    pub fn is_undecoded(&self) -> bool {
        self.headers.text("undecoded").is_some()
    }

    /// It is as in a `Message`.
    pub(in crate::parts) fn has_string_key(&self) -> bool {
        self.headers.text("stringKey").is_some()
    }

    /// It is as in a `Message`.
    pub(in crate::parts) fn is_due(&self) -> bool {
        self.headers.text("due").is_some()
    }

    /// The side at which the input failed.
    pub(in crate::parts) fn side(&self) -> Side {
        if self.headers.text("side") == Some(Side::Right.name()) { Side::Right } else { Side::Left }
    }
}
