//! Makes text from guests, records and servers fit to be shown.

use std::borrow::Cow;
use std::fmt::Write;

/// Escapes text so that it stays on its line, and cannot drive a terminal or reorder what that shows.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape_unprintable(text, |out, character| out.extend(character.escape_default()))
}

/// As [`printable`], for JSON text on one line. The result is JSON with the same meaning.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    escape_unprintable(json, |out, character| {
        let _ = write!(out, "\\u{:04x}", u32::from(character));
    })
}

fn escape_unprintable(text: &str, write_escape: impl Fn(&mut String, char)) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if is_unprintable(character) {
            write_escape(&mut escaped, character);
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

fn is_unprintable(character: char) -> bool {
    let is_line_separator = matches!(character, '\u{2028}' | '\u{2029}');
    let changes_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_line_separator || changes_direction
}

/// Keeps at most `limit` bytes of the text. If that is not all, a note with the whole length follows.
pub fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let kept = &text[..text.floor_char_boundary(limit)];
    format!("{kept}… ({} bytes in all)", text.len()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(cut("aé", 3), "aé");
        assert_eq!(cut("aéb", 2), "a… (4 bytes in all)");
    }
}
