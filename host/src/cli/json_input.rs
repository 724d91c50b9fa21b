//! Reads the input of `weir produce`: JSON objects that each start on a new line, or arrays of them.
//!
//! An object may take several lines. Blank lines and comments may stand between objects.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::message::{Bounds, Json, Malformed, json};

/// Files that were joined with `cat` have one at the start of each.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// A text is cut this far past the limit, and is then refused for its size.
const BYTES_PAST_LIMIT: usize = 8;

/// One message, or what stands in the place of one.
pub struct Line {
    /// That of the line on which it starts. It counts from 1.
    pub number: usize,
    pub message: Result<Json, Malformed>,
}

/// A reader of UTF-8, or of UTF-16 with a byte-order mark.
///
/// It gives each message as soon as it has arrived, and never holds much more than one.
pub struct JsonInput<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    bounds: Bounds,
    line_number: usize,
    /// The last byte that was taken.
    previous: u8,
    is_in_array: bool,
}

impl<R: Read> JsonInput<R> {
    pub fn new(input: R, bounds: Bounds) -> Self {
        // UTF-8 passes as it is, so that the JSON parser refuses what is wrong with it.
        let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input);
        Self { input: BufReader::new(decoder), bounds, line_number: 1, previous: 0, is_in_array: false }
    }

    /// Gives `None` at the end of the input.
    pub fn next_line(&mut self) -> io::Result<Option<Line>> {
        let mut text = Vec::new();
        while let Some(byte) = self.peek()? {
            let number = self.line_number;
            match (byte, self.is_in_array) {
                _ if byte.is_ascii_whitespace() => {}
                (b',', true) => {}
                (b'[', false) => self.is_in_array = true,
                (b']', true) => self.is_in_array = false,
                (b'{', _) => return Ok(Some(Line { number, message: self.read_object()? })),
                _ => {
                    // A byte-order mark ends the text early, since an object follows it.
                    self.read_rest_of_line(&mut text, |text| text == BYTE_ORDER_MARK)?;
                    if text != BYTE_ORDER_MARK && !text.starts_with(b"#") && !text.starts_with(b"//") {
                        return Ok(Some(Line { number, message: self.bounds.parse(text.into()) }));
                    }
                    text.clear();
                    continue;
                }
            }
            self.take(byte);
        }

        let unclosed = Malformed::new("the end of the input, where an array has no `]`");
        Ok(std::mem::take(&mut self.is_in_array).then_some(Line { number: self.line_number, message: Err(unclosed) }))
    }

    /// An object of several lines is made compact, so that it is the same however it was indented and saved.
    fn read_object(&mut self) -> io::Result<Result<Json, Malformed>> {
        let first_line = self.line_number;
        let mut text = self.read_to_closing_brace()?;
        let has_several_lines = self.line_number > first_line;
        if !self.is_in_array {
            self.read_rest_of_line(&mut text, |_| false)?;
        }

        let message = self.bounds.parse(text.trim_ascii_end().to_vec().into());
        Ok(match message {
            Ok(message) if has_several_lines => self.bounds.parse(json::compact(message.bytes()).into()),
            other => other,
        })
    }

    /// It ends early where the text cannot be JSON, so that one line that is cut short does not swallow the rest.
    fn read_to_closing_brace(&mut self) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        let (mut depth, mut is_in_string, mut is_escaped, mut is_indent) = (0_usize, false, false, false);
        while let Some(byte) = self.peek()?.filter(|_| self.has_room(&text)) {
            let is_line_end = matches!(byte, b'\n' | b'\r');
            let is_misplaced_object =
                byte == b'{' && !matches!(text.trim_ascii_end().last(), None | Some(b':' | b',' | b'['));
            if (is_in_string && is_line_end) || (!is_in_string && is_misplaced_object) {
                break;
            }

            self.take(byte);
            // Indents do not count towards the limit.
            if !(is_indent && byte.is_ascii_whitespace()) {
                text.push(byte);
                is_indent = is_line_end;
            }
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = is_in_string,
                b'"' => is_in_string = !is_in_string,
                b'{' | b'[' if !is_in_string => depth += 1,
                b'}' | b']' if !is_in_string => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
        Ok(text)
    }

    fn read_rest_of_line(&mut self, text: &mut Vec<u8>, ends_early: impl Fn(&[u8]) -> bool) -> io::Result<()> {
        while self.has_room(text) && !ends_early(text) {
            let Some(byte) = self.peek()?.filter(|byte| !matches!(byte, b'\n' | b'\r')) else { break };
            self.take(byte);
            text.push(byte);
        }
        Ok(())
    }

    fn has_room(&self, text: &[u8]) -> bool {
        text.len() < self.bounds.size + BYTES_PAST_LIMIT
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.fill_buf()?.first().copied())
    }

    /// `byte` is what `peek` gave.
    fn take(&mut self, byte: u8) {
        self.input.consume(1);
        self.line_number += usize::from(byte == b'\r' || (byte == b'\n' && self.previous != b'\r'));
        self.previous = byte;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOUNDS: Bounds = Bounds { size: 100, depth: 8 };

    /// Each line's number with its message, up to and including the first error.
    fn read(input: impl Read) -> Vec<String> {
        let mut lines = JsonInput::new(input, BOUNDS);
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
    fn a_message_on_one_line_is_never_changed() {
        let input = "{\"a\":\t1}\n\u{feff}{\"b\":\"\u{fffd}\"}";
        assert_eq!(read(input.as_bytes()), ["1 {\"a\":\t1}", "2 {\"b\":\"\u{fffd}\"}"]);
    }

    #[test]
    fn lines_indented_objects_and_arrays_give_the_same_messages() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let values = Vec::from_iter((0..random.usize(..4)).map(|_| crate::message::random::object(&mut random, 2)));
            let array = serde_json::Value::from(values.clone());
            let texts = [
                values.iter().map(|value| format!("{value}\n")).collect(),
                values.iter().map(|value| format!("{value:#}\n")).collect(),
                array.to_string(),
                format!("{array:#}\n"),
            ];
            for text in texts {
                let text = text.replace('\n', ["\n", "\r\n", "\r"][random.usize(..3)]);
                let mut input = JsonInput::new(text.as_bytes(), Bounds { size: 1 << 20, depth: 16 });
                let found = std::iter::from_fn(|| input.next_line().unwrap()).map(|line| line.message.unwrap());
                let found = found.map(|message| String::from_utf8(message.bytes().to_vec()).unwrap());
                assert_eq!(Vec::from_iter(found), Vec::from_iter(values.iter().map(ToString::to_string)));
            }
        }
    }

    #[test]
    fn what_is_cut_short_is_refused_at_its_own_line() {
        assert_eq!(read(&b"[{},\n{}"[..]).last().unwrap(), "2 is the end of the input, where an array has no `]`");
        let found = read(b"{}\n{\"a\":1\n{}\n".chain(io::repeat(b'\n')));
        assert!(found.len() == 2 && found[1].starts_with("2 is "), "{found:?}");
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
            let mut lines = JsonInput::new(typed.chain(Waiting), BOUNDS);
            assert!(lines.next_line().unwrap().unwrap().message.is_ok());
        }
    }
}
