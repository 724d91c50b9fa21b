//! Groups dead letters by their part and their cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;

use super::filter::Filter;
use super::letter::Letter;
use super::reader::OpenLetters;
use crate::telemetry::cut;

/// Beyond so many groups, each part gets just one more.
const MAX_GROUPS: usize = 200;
const OTHER_CAUSES: &str = "other causes";
const MAX_CAUSE_BYTES: usize = 200;
const ELLIPSIS: char = '…';

/// The letters of one part whose errors differ only in their values.
pub struct CauseGroup {
    pub part: String,
    pub cause: String,
    pub count: usize,
    /// In milliseconds since the epoch.
    pub first_time: i64,
    /// The one that failed last.
    pub example: Letter,
}

/// The open letters, with the largest group first.
pub struct Summary {
    pub count: usize,
    pub groups: Vec<CauseGroup>,
}

impl Summary {
    pub fn of(letters: &OpenLetters, filter: &Filter) -> Result<Self> {
        let mut groups = BTreeMap::<(String, String), CauseGroup>::new();
        letters.visit(filter, |letter| {
            // A part that was renamed is shown under its present name.
            let part = letters.application.layout.current_name(letter.part()).unwrap_or(letter.part());
            let mut key = (part.to_owned(), cause_of(letter.error()));
            if groups.len() >= MAX_GROUPS && !groups.contains_key(&key) {
                key.1 = OTHER_CAUSES.into();
            }

            match groups.get_mut(&key) {
                Some(group) => group.add(letter),
                None => {
                    let (part, cause) = key.clone();
                    groups
                        .insert(key, CauseGroup { part, cause, count: 1, first_time: letter.time(), example: letter });
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;

        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| Reverse(group.count));
        Ok(Self { count: groups.iter().map(|group| group.count).sum(), groups })
    }
}

impl CauseGroup {
    /// The longest text that all its letters have in their errors, for `--error`. Other letters may have it too.
    pub fn filter_text(&self) -> Option<&str> {
        let pieces = self.cause.split(ELLIPSIS).map(|piece| piece.trim_matches([' ', '(', ')', ',']));
        let pieces = pieces.filter(|piece| self.example.error().contains(piece));
        pieces.max_by_key(|piece| piece.len()).filter(|piece| !piece.is_empty() && *piece != OTHER_CAUSES)
    }

    fn add(&mut self, letter: Letter) {
        self.count += 1;
        self.first_time = self.first_time.min(letter.time());
        if letter.time() >= self.example.time() {
            self.example = letter;
        }
    }
}

/// An error's first line, without what looks like a value: quoted text, JSON in brackets, and words with digits.
pub fn cause_of(error: &str) -> String {
    let mut cause = String::new();
    let mut rest = error.lines().next().unwrap_or_default();
    while let Some(first) = rest.chars().next().filter(|_| cause.len() < MAX_CAUSE_BYTES) {
        let word = rest.split(|it: char| !it.is_alphanumeric() && !"-_.".contains(it)).next().unwrap_or_default();
        let length = match first {
            '"' | '{' | '[' => value_length(rest),
            _ if word.contains(|it: char| it.is_ascii_digit()) => word.len(),
            _ => 0,
        };

        let kept = if length > 0 { 0 } else { word.len().max(first.len_utf8()) };
        cause.push_str(&rest[..kept]);
        cause.extend((length > 0).then_some(ELLIPSIS));
        rest = &rest[kept + length..];
    }
    cut(&cause, MAX_CAUSE_BYTES).into_owned()
}

/// The bytes of the string, object or array that `text` starts with. jq cuts a long one short with `...)`.
fn value_length(text: &str) -> usize {
    let (mut depth, mut is_in_string, mut is_escaped) = (0_usize, false, false);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            b')' if text[..index].ends_with("...") => return index,
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b'{' | b'[' if !is_in_string => depth += 1,
            b'}' | b']' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && !is_in_string {
            return index + 1;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::random;

    #[test]
    fn errors_that_differ_in_their_values_have_one_cause() {
        for (error, cause) in [
            (
                r#"jq: string ("ten") and object ({"a":[1]}) cannot be added"#,
                "jq: string (…) and object (…) cannot be added",
            ),
            (r#"jq: object ({"a":"long ...) cannot be added"#, "jq: object (…) cannot be added"),
            ("order o-17 has 2.5 items (limits.cpuTime)\nat frame 3", "order … has … items (limits.cpuTime)"),
            (r#"it has no $price, but "a \" b""#, "it has no $price, but …"),
        ] {
            assert_eq!(cause_of(error), cause);
        }
    }

    #[test]
    fn any_json_value_is_left_out_and_any_text_has_a_cause() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            assert_eq!(cause_of(&format!("cannot take {} here", random::object(&mut random, 2))), "cannot take … here");
            assert!(cause_of(&random::text(&mut random).repeat(40)).len() < 2 * MAX_CAUSE_BYTES);
        }
    }
}
