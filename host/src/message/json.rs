//! Takes JSON text apart without building a tree. The text must have been validated.

use std::borrow::Cow;

use super::scan::{self, Name, peek};

/// Calls `on_member` with the name and the value of each member. Anything but an object has no members.
pub(super) fn for_each_member<'a>(json: &'a [u8], mut on_member: impl FnMut(Name<'a>, &'a [u8])) {
    // The text is valid, so the only error is that it is no object.
    let _ = scan::document(json, usize::MAX, |name, value| on_member(name, &json[value]));
}

/// The value of the last member with this name.
pub fn member<'a>(json: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut last = None;
    for_each_member(json, |candidate, value| {
        if candidate.is(name) {
            last = Some(value);
        }
    });
    last
}

/// The name of each member, with its quotes, and its value. Anything but an object has none.
pub fn members(json: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    // The index of the brace or the comma that comes before the next member, if there is one.
    let mut separator = index_if_next(json, 0, b'{');
    std::iter::from_fn(move || {
        let name = peek(json, separator? + 1);
        let name_end = scan::value(json, name, 0).ok()?;
        let value = peek(json, index_if_next(json, name_end, b':')? + 1);
        let value_end = scan::value(json, value, usize::MAX).ok()?;
        separator = index_if_next(json, value_end, b',');
        Some((&json[name.at..name_end], &json[value.at..value_end]))
    })
}

/// The elements of an array. Anything else has none.
pub fn elements(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    // The index of the bracket or the comma that comes before the next element, if there is one.
    let mut separator = index_if_next(json, 0, b'[');
    std::iter::from_fn(move || {
        let start = peek(json, separator? + 1);
        let end = scan::value(json, start, usize::MAX).ok()?;
        separator = index_if_next(json, end, b',');
        Some(&json[start.at..end])
    })
}

/// The index of the first byte after any white space, if that byte is `expected`.
fn index_if_next(json: &[u8], from: usize, expected: u8) -> Option<usize> {
    let next = peek(json, from);
    if next.byte == expected { Some(next.at) } else { None }
}

/// The text of a value, if it is a string of whole characters.
pub fn string(json: &[u8]) -> Option<Cow<'_, str>> {
    match json {
        [b'"', unquoted @ .., b'"'] if !unquoted.contains(&b'\\') => str::from_utf8(unquoted).ok().map(Cow::Borrowed),
        [b'"', ..] => serde_json::from_slice(json).ok().map(Cow::Owned),
        _ => None,
    }
}

/// The strings, numbers, literals and punctuation marks, without white space.
pub fn tokens(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = peek(json, end);
        end = match start.byte {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => start.at + 1,
            // What is left is a scalar, which needs no depth.
            _ => scan::value(json, start, 0).ok()?,
        };
        Some(&json[start.at..end])
    })
}

/// Whether text, which need not have been validated, is one JSON value.
pub fn is_value(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// The same JSON on one line.
pub fn compact(json: &[u8]) -> String {
    let tokens: Vec<_> = tokens(json).collect();
    String::from_utf8_lossy(&tokens.concat()).into_owned()
}
