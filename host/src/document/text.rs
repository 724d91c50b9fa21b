//! Turns the bytes of a file that a person wrote into text.

use std::path::Path;

use encoding_rs::UTF_8;

use super::error::{Location, Result};

/// Reads text as editors save it: UTF-8, or UTF-16 with a byte-order mark. Any line end becomes `\n`.
pub fn decode_text(bytes: &[u8], file: &Path) -> Result<String> {
    let (decoded, encoding, is_malformed) = UTF_8.decode(bytes);
    let text = decoded.replace("\r\n", "\n").replace('\r', "\n");

    if is_malformed {
        // The decoder has put a replacement character where it could not read.
        let readable = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let at = Location { file: file.into(), line: 1 + readable.matches('\n').count() };
        let problem = if encoding == UTF_8 { "this is not UTF-8" } else { "this is not valid UTF-16" };
        return Err(at.invalid(format_args!("{problem}; save the file as UTF-8")));
    }
    if text.contains('\0') {
        return Err(Location::whole(file).invalid("this is not text; save the file as UTF-8"));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> std::result::Result<String, String> {
        decode_text(bytes, Path::new("a.yaml")).map_err(|error| error.to_string())
    }

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn every_way_to_save_a_file_gives_the_same_text() {
        let clean = "a: é\nb: 😀 \u{fffd}\n";
        for line_end in ["\n", "\r\n", "\r"] {
            let text = clean.replace('\n', line_end);
            let marked = format!("\u{feff}{text}").into_bytes();
            for saved in [utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), marked, text.into_bytes()] {
                assert_eq!(decode(&saved).unwrap(), clean);
            }
        }
    }

    #[test]
    fn what_cannot_be_decoded_is_refused_with_its_line() {
        assert_eq!(decode(b"a\r\nb\r\n\xe9\n").unwrap_err(), "a.yaml:3: this is not UTF-8; save the file as UTF-8");

        let lone_surrogate: &[u8] = b"\x00\xd8a\x00";
        let half_a_unit: &[u8] = b"a";
        for ending in [lone_surrogate, half_a_unit] {
            let saved = [&utf16("a\n", u16::to_le_bytes), ending].concat();
            assert_eq!(decode(&saved).unwrap_err(), "a.yaml:2: this is not valid UTF-16; save the file as UTF-8");
        }
    }

    #[test]
    fn utf16_without_a_byte_order_mark_is_refused() {
        assert_eq!(decode(b"a\0:\0").unwrap_err(), "a.yaml: this is not text; save the file as UTF-8");
    }
}
