//! Puts types in place of the values that jaq's errors quote.
//!
//! jaq gives an error only as text. What comes out here is made of fixed words alone, so a text that is
//! misread loses detail, and never shows a value.

use super::FailureReason;

/// jaq's errors, with `{}` for a value. After a `: ` at the end, any text may follow, and is dropped.
const FORMS: [&str; 22] = [
    "cannot calculate {} + {}",
    "cannot calculate {} - {}",
    "cannot calculate {} * {}",
    "cannot calculate {} / {}",
    "cannot calculate {} % {}",
    "cannot index {} with {}",
    "cannot use {} as integer",
    "cannot use {} as number",
    "cannot use {} as string",
    "cannot use {} as array",
    "cannot use {} as character",
    "cannot use {} as iterable (array or object)",
    "cannot use {} as rangeable (array or string)",
    "cannot use {} as a field's name",
    "cannot convert {} to bytes",
    "cannot convert {} to time",
    "cannot parse {} as JSON: ",
    "invalid path expression with input {}",
    "invalid regex: ",
    "invalid regex flag: ",
    "index {} out of bounds",
    "{} has no length",
];
const ANY_OTHER: &str = "a built-in function cannot use its input";
/// How many times a filter may have put words of its own, and a `: `, before an error that it caught.
const MAX_WRAPPINGS: usize = 4;

/// Reads what the stock jq guest gave as its reason. It starts with the kind of the error.
pub fn reason(text: &str) -> FailureReason {
    let (shown, whole) = match text.split_once(": ") {
        Some(("worded", error)) => (format!("jq: {}", worded(error)), format!("jq: {error}")),
        Some(("built-in", error)) => {
            (format!("jq: {}", with_types(error).as_deref().unwrap_or(ANY_OTHER)), format!("jq: {error}"))
        }
        // Such as "panicked at <place>: <message>".
        Some((start, _)) => (start.into(), text.into()),
        None => (text.into(), text.into()),
    };
    FailureReason { whole: (whole != shown).then_some(whole), shown }
}

/// A filter's own words stay. It may end them with an error of jaq's that it caught.
fn worded(error: &str) -> String {
    let later = error.match_indices(": ").map(|(place, mark)| place + mark.len()).take(MAX_WRAPPINGS);
    let caught = |start: usize| Some(format!("{}{}", &error[..start], with_types(&error[start..])?));
    std::iter::once(0).chain(later).find_map(caught).unwrap_or_else(|| error.into())
}

fn with_types(error: &str) -> Option<String> {
    FORMS.iter().find_map(|form| {
        let mut words = form.split("{}");
        let mut shown = words.next()?.to_owned();
        let mut rest = error.strip_prefix(shown.as_str())?;
        for words in words {
            let (value, after) = rest.split_at(value_length(rest));
            rest = after.strip_prefix(words)?;
            shown.extend([type_of(value)?, words]);
        }
        match shown.strip_suffix(": ") {
            Some(start) => Some(start.into()),
            None => rest.is_empty().then_some(shown),
        }
    })
}

/// A value ends at the first space that is in no string, array or object.
fn value_length(text: &str) -> usize {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    let ends_it = |byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => return byte == b' ' && depth == 0,
        }
        false
    };
    text.bytes().position(ends_it).unwrap_or(text.len())
}

fn type_of(value: &str) -> Option<&'static str> {
    Some(match value.as_bytes() {
        b"null" => "null",
        b"true" | b"false" => "boolean",
        [b'"', ..] | [b'b', b'"', ..] => "string",
        [b'[', ..] => "array",
        [b'{', ..] => "object",
        _ => value.parse::<f64>().map(|_| "number").ok()?,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::message::random;

    fn shown(text: &str) -> String {
        reason(text).shown
    }

    #[test]
    fn any_value_in_any_form_becomes_its_type() {
        let random = &mut fastrand::Rng::with_seed(1);
        for form in FORMS.iter().cycle().take(2000) {
            let (mut error, mut expected) = (String::new(), String::new());
            for (index, words) in form.split("{}").enumerate() {
                if index > 0 {
                    let object = random::object(random, 2);
                    let value = object.as_object().unwrap().values().next().unwrap_or(&object);
                    error += &value.to_string();
                    expected += match value {
                        Value::Null => "null",
                        Value::Bool(_) => "boolean",
                        Value::Number(_) => "number",
                        Value::String(_) => "string",
                        Value::Array(_) => "array",
                        Value::Object(_) => "object",
                    };
                }
                error += words;
                expected += words;
            }
            let expected = expected.trim_end_matches(": ");
            let read = reason(&format!("built-in: {error}"));
            assert_eq!(read.shown, format!("jq: {expected}"));
            assert_eq!(read.whole.unwrap_or(read.shown), format!("jq: {error}"));

            let mut damaged = error.into_bytes();
            random::damage(random, &mut damaged);
            let shown = shown(&format!("built-in: {}", String::from_utf8_lossy(&damaged)));
            assert!(!shown.contains(|letter: char| letter.is_ascii_digit() || "\"[{".contains(letter)), "{shown}");
        }
    }

    #[test]
    fn a_filter_s_own_words_stay_and_what_it_caught_loses_its_values() {
        let own = "cannot ship 5: parcel has no length";
        assert_eq!(reason(&format!("worded: {own}")), FailureReason { shown: format!("jq: {own}"), whole: None });
        assert_eq!(shown("worded: cannot calculate \"a: b\" + 7"), "jq: cannot calculate string + number");
        assert_eq!(
            shown("worded: bad order: cannot index 7 with \"a\""),
            "jq: bad order: cannot index number with string"
        );
    }

    #[test]
    fn a_text_of_no_known_form_is_not_shown() {
        assert_eq!(shown("built-in: failed to parse \"4111\""), format!("jq: {ANY_OTHER}"));
        assert_eq!(shown("panicked at src/lib.rs:1:2: byte 1 is inside `é4111`"), "panicked at src/lib.rs:1:2");
    }
}
