//! Which subparts belong to the host, and which names a guest may give its own.
//!
//! `wit/telemetry.wit` states the same rules for guests' authors.

const MAX_NAME_BYTES: usize = 128;
const BELONGS_TO_HOST: &str = "that subpart belongs to the host";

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
pub(super) fn check_subpart(part: &str, subpart: &str) -> Result<(), &'static str> {
    if !(1..=MAX_NAME_BYTES).contains(&subpart.len()) || subpart.contains(char::is_control) {
        return Err("a subpart has 1 to 128 bytes and no control characters");
    }

    if is_reserved(subpart) || without_part(part, subpart).is_some_and(is_reserved) {
        return Err(BELONGS_TO_HOST);
    }
    Ok(())
}

/// As [`check_subpart`], for an event trace. With full detail, the host has one more event.
pub fn check_traced_subpart(part: &str, subpart: &str, has_full_detail: bool) -> Result<(), &'static str> {
    check_subpart(part, subpart)?;
    if has_full_detail && without_part(part, subpart).unwrap_or(subpart) == "tombstone" {
        return Err(BELONGS_TO_HOST);
    }
    Ok(())
}

/// The converter takes `<part>.in` to mean `in`.
fn without_part<'s>(part: &str, subpart: &'s str) -> Option<&'s str> {
    subpart.strip_prefix(part)?.strip_prefix('.')
}
