//! The fields that JSON Streams has and weir does not, each with what takes its place.

use crate::document::{Fields, Node, Result};

/// As [`Fields::strict`], with better advice for a field of JSON Streams.
pub fn strict_fields<'n>(node: &'n Node, known: &[&str]) -> Result<Fields<'n>> {
    for (name, value) in node.entries()? {
        if let Some(advice) = replacement_for(name) {
            return Err(
                value.invalid(format_args!("`{name}` is a JSON Streams field that weir does not have; {advice}"))
            );
        }
    }
    Fields::strict(node, known)
}

fn replacement_for(field: &str) -> Option<&'static str> {
    match field {
        "pipeline" => Some("write the logic as `jq` or as a `component`"),
        "validator" => Some("check the command in its reducer, and return `_error: true` with `errors`"),
        "preprocessor" => Some("put a stream part in front that writes to the command topic"),
        "uniqueExpression" => Some("derive `_id` from the unique fields in a stream part in front"),
        _ if field.ends_with("Collection") || field.ends_with("Collections") => {
            Some("weir has no MongoDB, so use a topic, and Kafka Connect to link it to the collection")
        }
        _ => None,
    }
}
