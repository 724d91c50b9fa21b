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
///
/// `is_taken` says which names the host uses in this part, besides those that are reserved in all.
pub(super) fn check_subpart(part: &str, subpart: &str, is_taken: impl Fn(&str) -> bool) -> Result<(), &'static str> {
    if !(1..=MAX_NAME_BYTES).contains(&subpart.len()) || subpart.contains(char::is_control) {
        return Err("a subpart has 1 to 128 bytes and no control characters");
    }

    let is_hosts = |name: &str| is_reserved(name) || is_taken(name);
    if is_hosts(subpart) || without_part(part, subpart).is_some_and(is_hosts) {
        return Err("that subpart belongs to the host");
    }
    Ok(())
}

/// The converter takes `<part>.in` to mean `in`.
fn without_part<'s>(part: &str, subpart: &'s str) -> Option<&'s str> {
    subpart.strip_prefix(part)?.strip_prefix('.')
}
