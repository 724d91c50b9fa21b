//! What an event's name means for its span.

use weir_guest::spans::SpanKind;

pub struct SpanName {
    /// This is `<part>.<subpart>`, if the part is known.
    pub name: String,
    pub is_failure: bool,
    /// The kind that OpenTelemetry's conventions for messaging suggest.
    pub kind: SpanKind,
}

impl SpanName {
    /// An event's name is its subpart, which some programs write with the part in front.
    pub fn of(event_name: &str, part: Option<&str>) -> Self {
        let Some(part) = part else {
            // Without the attribute there is no telling whether a part is in front, so both readings count.
            let after_dot = event_name.split_once('.').map_or("", |(_, subpart)| subpart);
            return Self::with_readings(event_name.to_owned(), &[event_name, after_dot]);
        };
        let without_part = event_name.strip_prefix(part).and_then(|rest| rest.strip_prefix('.'));
        let subpart = without_part.unwrap_or(event_name);
        Self::with_readings([part, ".", subpart].concat(), &[subpart])
    }

    fn with_readings(name: String, subparts: &[&str]) -> Self {
        Self {
            name,
            is_failure: subparts.iter().any(|subpart| is_failure(subpart)),
            kind: subparts.iter().find_map(|subpart| messaging_kind(subpart)).unwrap_or(SpanKind::Internal),
        }
    }
}

fn is_failure(subpart: &str) -> bool {
    matches!(subpart, "dead-letter" | "skipped") || subpart.starts_with("invalid-command.")
}

fn messaging_kind(subpart: &str) -> Option<SpanKind> {
    match subpart {
        "in" | "left.in" | "right.in" => Some(SpanKind::Consumer),
        "out" | "merged" | "left.out" | "right.out" | "left.unmatched" | "right.unmatched" => Some(SpanKind::Producer),
        _ if subpart.starts_with("command.") => Some(SpanKind::Consumer),
        _ if subpart.starts_with("event.") => Some(SpanKind::Producer),
        _ => None,
    }
}
