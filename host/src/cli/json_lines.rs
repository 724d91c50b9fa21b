//! Reads the input of `weir produce`: one JSON object on each line, with blank lines and comments between them.

use std::io::{self, BufRead, BufReader, Read};

use bytes::Bytes;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::de::IgnoredAny;

use crate::message::{Bounds, Json, Malformed};

/// Files that were joined with `cat` have one at the start of each.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// How many bytes a line may have beside its message, for a byte-order mark and a line end.
const LINE_OVERHEAD: u64 = 8;

/// A line that is neither blank nor a comment.
pub struct Line {
    /// It counts from 1.
    pub number: usize,
    pub message: Result<Json, Malformed>,
}

/// A reader of JSON lines in UTF-8, or in UTF-16 with a byte-order mark.
///
/// It gives each line as soon as its line feed has arrived, and never holds much more than one message.
pub struct JsonLines<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    bounds: Bounds,
    /// What has been read and not yet given. It has several lines if they end in a carriage return alone.
    unread: Bytes,
    line_number: usize,
}

impl<R: Read> JsonLines<R> {
    pub fn new(input: R, bounds: Bounds) -> Self {
        // UTF-8 passes as it is, so that the JSON parser refuses what is wrong with it.
        let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input);
        Self { input: BufReader::new(decoder), bounds, unread: Bytes::new(), line_number: 0 }
    }

    /// Gives `None` at the end of the input.
    pub fn next_line(&mut self) -> io::Result<Option<Line>> {
        loop {
            if self.unread.is_empty() {
                let bytes_read = self.read_to_line_feed()?;
                if bytes_read == 0 {
                    return Ok(None);
                }
            }
            let text = self.take_line();
            self.line_number += 1;

            let is_comment = text.starts_with(b"#") || text.starts_with(b"//");
            if !text.is_empty() && !is_comment {
                return Ok(Some(Line { number: self.line_number, message: self.bounds.parse(text) }));
            }
        }
    }

    /// A line that is too long is cut just past the limit, and is then refused for its size.
    fn read_to_line_feed(&mut self) -> io::Result<usize> {
        let mut line = Vec::new();
        let longest = self.bounds.size as u64 + LINE_OVERHEAD;
        let bytes_read = self.input.by_ref().take(longest).read_until(b'\n', &mut line)?;

        let line = Bytes::from(line);
        let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
        self.unread = line.slice_ref(text.trim_ascii_end());
        Ok(bytes_read)
    }

    /// Takes the first line of what is unread, without the white space around it.
    fn take_line(&mut self) -> Bytes {
        let line = match first_line_end(&self.unread) {
            Some(end) => self.unread.split_to(end + 1),
            None => std::mem::take(&mut self.unread),
        };
        line.slice_ref(line.trim_ascii())
    }
}

/// Finds the carriage return that ends the first line. One inside a JSON value is only white space.
fn first_line_end(text: &[u8]) -> Option<usize> {
    let first_return = memchr::memchr(b'\r', text)?;
    if text[..first_return].trim_ascii().is_empty() {
        return Some(first_return);
    }
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    let Some(Ok(IgnoredAny)) = values.next() else { return Some(first_return) };
    let value_end = values.byte_offset();
    Some(value_end + memchr::memchr(b'\r', &text[value_end..])?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOUNDS: Bounds = Bounds { size: 100, depth: 8 };

    /// Each line's number with its message, up to and including the first error.
    fn read(input: impl Read) -> Vec<String> {
        let mut lines = JsonLines::new(input, BOUNDS);
        let mut found = Vec::new();
        while let Some(Line { number, message }) = lines.next_line().unwrap() {
            match message {
                Ok(message) => found.push(format!("{number} {}", str::from_utf8(message.bytes()).unwrap())),
                Err(error) => {
                    found.push(format!("{number} is {error}"));
                    break;
                }
            }
        }
        found
    }

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn every_way_to_save_the_input_gives_the_same_messages_and_line_numbers() {
        let clean = "# first\n{\"a\": \"é😀\"}\n\n\t{\"n\": 1.10} \n// last\n{}\n";
        for line_end in ["\n", "\r\n", "\r"] {
            let text = clean.replace('\n', line_end);
            let marked = format!("\u{feff}{text}").into_bytes();
            for saved in [utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), marked, text.into_bytes()] {
                assert_eq!(read(&saved[..]), ["2 {\"a\": \"é😀\"}", "4 {\"n\": 1.10}", "6 {}"]);
            }
        }
    }

    #[test]
    fn a_message_is_never_changed() {
        let input = "{\"a\":\r1}\n\u{feff}{\"b\":\"\u{fffd}\"}";
        assert_eq!(read(input.as_bytes()), ["1 {\"a\":\r1}", "2 {\"b\":\"\u{fffd}\"}"]);
    }

    #[test]
    fn no_part_of_a_bad_line_is_given() {
        let bad_lines: [&[u8]; 6] = [b"{} {}", b"{},", b"{\"a\":", b"[1]", b"{\"a\":\"\xe9\"}", b"{} # why"];
        for bad_line in bad_lines {
            for line_end in [b"\n", b"\r"] {
                let found = read(&[b"\xef\xbb\xbf{}", &line_end[..], bad_line, line_end, b"{}"].concat()[..]);
                assert!(found.len() == 2 && found[1].starts_with("2 is "), "{found:?}");
            }
        }
    }

    #[test]
    fn a_line_without_end_is_refused_at_the_limit() {
        let found = read(b"{\"a\":\"".chain(io::repeat(b'x')));
        assert!(found[0].starts_with("1 is 108 bytes, over the limit of 100 (limits.messageSize)"), "{found:?}");
    }

    #[test]
    fn a_line_is_given_before_any_more_is_read() {
        /// A terminal at which nothing more has been typed.
        struct Waiting;

        impl Read for Waiting {
            fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
                Err(io::ErrorKind::WouldBlock.into())
            }
        }

        for typed in [b"{}\n".to_vec(), utf16("{}\n", u16::to_le_bytes)] {
            let mut lines = JsonLines::new(typed.chain(Waiting), BOUNDS);
            assert!(lines.next_line().unwrap().unwrap().message.is_ok());
        }
    }
}
