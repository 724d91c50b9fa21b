//! By what a message replaces another.

use super::label::Hash;
use crate::message::object::{self, Object};

pub enum Identity {
    /// Its `_id`.
    Own(Hash),
    /// A pair's `_id` is only its `on` value, so it is known by its two sides.
    Pair(Hash),
}

/// A message with no `_id` has none, and neither has a pair of which a side has none.
pub fn of(message: &Object) -> Option<Identity> {
    let id = message.get("_id")?;
    match sides(message).filter(|sides| is_on_value(id, sides)) {
        Some(sides) => of_sides(&sides).map(Identity::Pair),
        None => Some(Identity::Own(object::value_hash(id))),
    }
}

/// That of a message whose `_id` is a record's key.
pub fn of_key(key: &[u8]) -> Option<Hash> {
    Some(object::value_hash(&object::quote(str::from_utf8(key).ok()?)))
}

fn sides<'a>(message: &Object<'a>) -> Option<[Object<'a>; 2]> {
    let side = |name| message.get(name).filter(|side| side.starts_with(b"{"));
    Some([side("left")?, side("right")?].map(Object::parse))
}

fn of_sides([left, right]: &[Object; 2]) -> Option<Hash> {
    let of_side = |side: &Object| {
        let own = object::value_hash(side.get("_id")?);
        match sides(side) {
            Some(inner) => Some(object::short_hash(&[own, of_sides(&inner)?].concat())),
            None => Some(own),
        }
    };
    Some(object::short_hash(&[of_side(left)?, of_side(right)?].concat()))
}

/// Tells a pair from a message that only has the members `left` and `right`, or that was given an `_id` of its own.
fn is_on_value(id: &[u8], [left, right]: &[Object; 2]) -> bool {
    if !id.starts_with(b"\"") {
        return false;
    }
    let id = object::as_text(id);
    // A stream may have cut the value out of one side. If it is then just the other's `_id`, it was copied from there.
    let is_copied_from = |side: &Object| side.get("_id").is_some_and(|own| object::as_key(own) == id);
    match (holds(left, &id), holds(right, &id)) {
        (true, true) => true,
        (true, false) => !is_copied_from(left),
        (false, true) => !is_copied_from(right),
        (false, false) => false,
    }
}

/// Whether a field path could lead to a value with this text.
fn holds(side: &Object, text: &str) -> bool {
    side.values().any(|value| match value {
        // Comparing these whole, at every depth, would let one record take seconds.
        [first @ (b'{' | b'['), ..] if text.as_bytes().first() == Some(first) => true,
        [b'{', ..] => holds(&Object::parse(value), text),
        [b'[', ..] => false,
        // A pair that format 1 stored has a number as it was written.
        scalar => object::as_key(scalar) == text || scalar == text.as_bytes(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(text: &str) -> &'static str {
        match of(&Object::parse(text.as_bytes())) {
            Some(Identity::Own(_)) => "own",
            Some(Identity::Pair(_)) => "pair",
            None => "none",
        }
    }

    #[test]
    fn a_pair_is_told_from_what_only_looks_like_one() {
        for (text, expected) in [
            (r#"{"_id":"c","left":{"_id":"o","to":{"id":"c"}},"right":{"_id":"c"},"more":1}"#, "pair"),
            (r#"{"_id":"7","left":{"_id":"o","k":7.0},"right":{"_id":7}}"#, "pair"),
            (r#"{"_id":"[1]","left":{"_id":"o","k":[1]},"right":{"_id":[1]}}"#, "pair"),
            (r#"{"_id":"c","left":{"_id":"o","k":"c"},"right":{"_id":"p"}}"#, "pair"),
            (r#"{"_id":"c","left":{"_id":"o","k":"c"},"right":{"email":"e"}}"#, "none"),
            (r#"{"_id":"o","left":{"_id":"o","k":"c"},"right":{"_id":"c"}}"#, "own"),
            (r#"{"_id":"node","left":{"_id":"a"},"right":{"_id":"b"}}"#, "own"),
            (r#"{"_id":"a","left":"a","right":"a"}"#, "own"),
            (r#"{"left":{"_id":"a"},"right":{"_id":"a"}}"#, "none"),
        ] {
            assert_eq!(kind(text), expected, "{text}");
        }
    }
}
