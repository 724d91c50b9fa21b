//! Puts types in place of the values that jaq's errors quote.
//!
//! A value may be personal data, which does not belong in logs and event traces. jaq gives an error only as text,
//! so the text is what is read here. What comes out is made of fixed words alone, so a text that is misread
//! loses detail, and never shows a value.

use super::failure_reason::FailureReason;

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
/// What is shown for an error of no known form.
const UNKNOWN_FORM: &str = "a built-in function cannot use its input";
/// How many times a filter may have put words of its own, and a `: `, before an error that it caught.
const MAX_WRAPPINGS: usize = 4;

/// Reads the reason that the stock jq guest gave for failing an input. It starts with the kind of the error.
pub fn reason(text: &str) -> FailureReason {
    let Some((kind, error)) = text.split_once(": ") else {
        return FailureReason::verbatim(text);
    };
    let shown = match kind {
        // The filter raised it, with words of its own.
        "worded" => redact_caught_error(error),
        "built-in" => redact(error).unwrap_or_else(|| UNKNOWN_FORM.into()),
        // Such as "panicked at <place>: <message>".
        _ => return FailureReason { shown: kind.into(), unredacted: Some(text.into()) },
    };

    let unredacted = if shown == error { None } else { Some(format!("jq: {error}")) };
    FailureReason { shown: format!("jq: {shown}"), unredacted }
}

/// Keeps a filter's own words. It may end them with an error of jaq's that it caught, and that is redacted.
fn redact_caught_error(error: &str) -> String {
    let after_colons = error.match_indices(": ").map(|(index, colon)| index + colon.len()).take(MAX_WRAPPINGS);
    for start in std::iter::once(0).chain(after_colons) {
        let (own_words, caught) = error.split_at(start);
        if let Some(redacted) = redact(caught) {
            return format!("{own_words}{redacted}");
        }
    }
    error.into()
}

/// The error with types in place of its values, if it has a known form.
fn redact(error: &str) -> Option<String> {
    FORMS.iter().find_map(|form| redact_as(form, error))
}

/// The error with types in place of its values, if it has this form.
fn redact_as(form: &str, error: &str) -> Option<String> {
    let mut fixed_parts = form.split("{}");
    let opening = fixed_parts.next()?;
    let mut unread = error.strip_prefix(opening)?;
    let mut redacted = opening.to_owned();

    for fixed in fixed_parts {
        let (value, after_value) = unread.split_at(value_length(unread));
        unread = after_value.strip_prefix(fixed)?;
        redacted.push_str(type_of(value)?);
        redacted.push_str(fixed);
    }

    if let Some(without_free_text) = redacted.strip_suffix(": ") {
        return Some(without_free_text.into());
    }
    if unread.is_empty() { Some(redacted) } else { None }
}

/// The length of the value that `text` starts with. It ends at the first space that is in no string, array or object.
fn value_length(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b' ' if depth == 0 => return index,
            _ => {}
        }
    }
    text.len()
}

fn type_of(value: &str) -> Option<&'static str> {
    match value.as_bytes() {
        b"null" => Some("null"),
        b"true" | b"false" => Some("boolean"),
        // jaq writes a string of bytes as b"...".
        [b'"', ..] | [b'b', b'"', ..] => Some("string"),
        [b'[', ..] => Some("array"),
        [b'{', ..] => Some("object"),
        _ if value.parse::<f64>().is_ok() => Some("number"),
        _ => None,
    }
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
            let mut error = String::new();
            let mut expected = String::new();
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
            assert_eq!(read.unredacted.unwrap_or(read.shown), format!("jq: {error}"));

            let mut damaged = error.into_bytes();
            random::damage(random, &mut damaged);
            let shown = shown(&format!("built-in: {}", String::from_utf8_lossy(&damaged)));
            assert!(!shown.contains(|c: char| c.is_ascii_digit() || "\"[{".contains(c)), "{shown}");
        }
    }

    #[test]
    fn a_filter_s_own_words_stay_and_what_it_caught_loses_its_values() {
        let own = "cannot ship 5: parcel has no length";
        assert_eq!(reason(&format!("worded: {own}")), FailureReason { shown: format!("jq: {own}"), unredacted: None });
        assert_eq!(shown("worded: cannot calculate \"a: b\" + 7"), "jq: cannot calculate string + number");
        assert_eq!(
            shown("worded: bad order: cannot index 7 with \"a\""),
            "jq: bad order: cannot index number with string"
        );
    }

    #[test]
    fn a_text_of_no_known_form_is_not_shown() {
        assert_eq!(shown("built-in: failed to parse \"4111\""), format!("jq: {UNKNOWN_FORM}"));
        assert_eq!(shown("panicked at src/lib.rs:1:2: byte 1 is inside `é4111`"), "panicked at src/lib.rs:1:2");
    }
}
