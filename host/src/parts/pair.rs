//! The pair that every kind of join gives: `{"_id": …, "left": …, "right": …}`.

use std::ops::Range;

use bytes::Bytes;

use super::context::PartContext;
use super::failure::Failure;
use super::side::BySide;
use crate::message::object::{self, Object};
use crate::message::{Bounds, Json, KnownMembers, Malformed, Message, json};

/// The members that a pair takes over from the message that made it.
const INHERITED: [&str; 2] = ["_corr", "_jwt"];
/// What a member has besides its name and its value. The closing brace makes one more byte.
const MEMBER_PUNCTUATION: &str = r#","":"#;

/// An `on` value, as a pair's `_id` and as its key.
pub struct PairKey {
    /// It is also the key of a table's row.
    pub text: Bytes,
    id: Vec<u8>,
    is_string: bool,
}

impl PairKey {
    pub fn of(on_json: &[u8]) -> Self {
        let on_value = object::as_key(on_json);
        Self {
            text: Bytes::copy_from_slice(on_value.as_bytes()),
            id: object::quote(&on_value),
            is_string: on_json.starts_with(b"\"") && json::is_value(&on_value),
        }
    }
}

/// The pair that a message with these fields gives. It is in no trace yet. With no `key` it keeps the message's.
///
/// Each side is validated JSON.
pub fn make_pair(
    part: &PartContext,
    message: &Message,
    fields: &Object,
    key: Option<&PairKey>,
    sides: BySide<&[u8]>,
) -> Result<Message, Failure> {
    let id = key.map_or(&b"null"[..], |key| &key.id);
    let json = write(id, sides, fields, part.limits.message()).map_err(|cause| Failure::malformed("a pair", &cause))?;

    let mut pair = message.with_value(json);
    if let Some(key) = key {
        pair.record.key = Some(key.text.clone());
        pair.has_string_key = key.is_string;
    }
    Ok(pair)
}

fn write(id: &[u8], sides: BySide<&[u8]>, fields: &Object, bounds: Bounds) -> Result<Json, Malformed> {
    let [corr, jwt] = INHERITED.map(|name| Some((name, fields.get(name)?)));
    let members = [Some(("_id", id)), Some(("left", sides.left)), Some(("right", sides.right)), corr, jwt];
    let size = |(name, value): &(&str, &[u8])| name.len() + value.len() + MEMBER_PUNCTUATION.len();

    let mut text = Vec::with_capacity(members.iter().flatten().map(size).sum::<usize>() + 1);
    let mut known = KnownMembers::default();
    for (name, value) in members.into_iter().flatten() {
        known.note(name, put_member(&mut text, name, value));
    }
    text.push(b'}');

    // Text with so few brackets cannot be nested too deeply, which saves a scan of nearly every pair.
    let brackets = memchr::memchr2_iter(b'{', b'[', &text).count();
    if text.len() <= bounds.size && brackets <= bounds.depth {
        return Ok(Json::trusted(text.into(), known));
    }
    bounds.parse(text.into())
}

/// Gives where the value is.
fn put_member(text: &mut Vec<u8>, name: &str, value: &[u8]) -> Range<usize> {
    text.extend_from_slice(if text.is_empty() { b"{\"" } else { b",\"" });
    text.extend_from_slice(name.as_bytes());
    text.extend_from_slice(b"\":");
    text.extend_from_slice(value);
    text.len() - value.len()..text.len()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::message::random;

    #[test]
    fn a_pair_is_taken_just_if_a_scan_would_take_it_and_then_reads_the_same() {
        let random = &mut fastrand::Rng::with_seed(1);
        let mut taken = 0;
        for _ in 0..2000 {
            let [mut left, right] = [(); 2].map(|()| random::object(random, 3));
            let mut expected = json!({"_id": "7", "left": null, "right": right});
            if random.bool() {
                left["_corr"] = json!("93024f6a-2124-4819-953a-997cf941256f");
                left["_jwt"] = json!({"sub": "ada"});
            }
            for name in INHERITED.into_iter().filter(|name| !left[name].is_null()) {
                expected[name] = left[name].clone();
            }
            expected["left"] = left.clone();

            let bounds = Bounds { size: random.usize(50..2000), depth: random.usize(1..8) };
            let (left, right) = (left.to_string(), right.to_string());
            let sides = BySide { left: left.as_bytes(), right: right.as_bytes() };
            let written = write(br#""7""#, sides, &Object::parse(left.as_bytes()), bounds).ok();
            let scanned = bounds.parse(expected.to_string().into()).ok();

            let summary = |json: &Json| (json.bytes().clone(), json.corr(), json.username().map(<[u8]>::to_vec));
            assert_eq!(written.as_ref().map(summary), scanned.as_ref().map(summary));
            taken += usize::from(written.is_some());
        }
        assert!((200..1800).contains(&taken), "{taken}");
    }
}
