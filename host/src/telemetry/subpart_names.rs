//! Which subparts belong to the host, and which names a guest may give its own.
//!
//! `wit/telemetry.wit` states the same rules for guests' authors.

const MAX_NAME_BYTES: usize = 128;

const RESERVED_NAMES: [&str; 12] = [
    "in",
    "out",
    "merged",
    "left.in",
    "left.out",
    "right.in",
    "right.out",
    "dead-letter",
    "skipped",
    "filtered",
    "duplicate",
    "other",
];
const RESERVED_PREFIXES: [&str; 5] = ["command.", "event.", "invalid-command.", "topic.", "weir."];

/// Whether only the host may count and trace under this subpart.
pub(super) fn is_reserved(subpart: &str) -> bool {
    RESERVED_NAMES.contains(&subpart) || RESERVED_PREFIXES.iter().any(|prefix| subpart.starts_with(prefix))
}

/// Checks that a guest of `part` may use a subpart, and says why if not.
pub fn check_subpart(part: &str, subpart: &str) -> Result<(), &'static str> {
    if !(1..=MAX_NAME_BYTES).contains(&subpart.len()) || subpart.contains(char::is_control) {
        return Err("a subpart has 1 to 128 bytes and no control characters");
    }

    // The converter takes `<part>.in` to mean `in`.
    let without_part = subpart.strip_prefix(part).and_then(|rest| rest.strip_prefix('.'));
    if is_reserved(subpart) || without_part.is_some_and(is_reserved) {
        return Err("that subpart belongs to the host");
    }
    Ok(())
}
