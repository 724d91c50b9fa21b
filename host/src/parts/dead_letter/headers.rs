//! The headers that weir adds to a dead letter. Their values are text.

use std::str::FromStr;

use crate::message::headers::Header;
use crate::message::{Headers, Record};

/// The first of weir's headers.
pub const FORMAT_HEADER: &str = "weir.format";
pub const PLAIN_FORMAT: &str = "1";
pub const PACKED_FORMAT: &str = "2";

pub fn text_header<'a>(name: &'a str, value: &'a str) -> Header<'a> {
    (name.as_bytes(), Some(value.as_bytes()))
}

/// weir's headers in a record of the dead-letter topic, which follow those of the input.
pub struct WeirHeaders(Headers);

impl WeirHeaders {
    /// Gives the input's own headers, and weir's.
    pub fn split(record: &Record) -> Option<(Headers, Self)> {
        let headers: Vec<_> = record.headers.iter().collect();
        // The input may itself be a dead letter, so weir's headers start at the last one of this name.
        let start = headers.iter().rposition(|(name, _)| *name == FORMAT_HEADER.as_bytes())?;
        let input_headers = headers[..start].iter().copied().collect();
        let weir_headers = headers[start..].iter().copied().collect();
        Some((input_headers, Self(weir_headers)))
    }

    /// The value of the header `weir.<name>`.
    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.0.get(&format!("weir.{name}"))?).ok()
    }

    /// As [`text`](Self::text), for a header that holds a number.
    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }
}
