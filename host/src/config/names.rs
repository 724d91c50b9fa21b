//! Kafka's rules for the name of a topic, and for the entries that become part of one.

use crate::document::{Node, Result};

const MAX_TOPIC_LENGTH: usize = 249;
const MAX_SEGMENT_LENGTH: usize = 48;
const MAX_NAME_LENGTH: usize = 64;

pub fn is_topic_name(text: &str) -> bool {
    let has_valid_length = (1..=MAX_TOPIC_LENGTH).contains(&text.len());
    has_valid_length && text.bytes().all(is_topic_character) && text != "." && text != ".."
}

/// Whether the text can be the name of a team, an application or a part, which all become part of a topic's.
pub fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=MAX_NAME_LENGTH).contains(&text.len()) && text.bytes().all(is_allowed)
}

pub fn topic_name(node: &Node) -> Result<String> {
    node.checked_string("a topic name of letters, digits, dots, dashes and underscores", is_topic_name)
}

/// Reads text that becomes part of topic and group names. Empty text counts as unset.
pub fn name_segment(node: &Node) -> Result<Option<String>> {
    let is_valid = |text: &str| text.len() <= MAX_SEGMENT_LENGTH && text.bytes().all(is_topic_character);
    let text = node.checked_string("at most 48 letters, digits, dots, dashes and underscores", is_valid)?;
    if text.is_empty() { Ok(None) } else { Ok(Some(text)) }
}

fn is_topic_character(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(&byte)
}
