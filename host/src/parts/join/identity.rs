//! A message's identity, by which it replaces an earlier version of itself in a join.

use super::encoding::Hash;
use crate::message::object::{self, Object};
use crate::parts::side::BySide;

/// What a message is known by.
pub enum Identity {
    /// The hash of its `_id`.
    Id(Hash),
    /// It is a pair from another join. A pair's `_id` is only its `on` value, so it is known by its two sides.
    Pair(Hash),
}

/// A message with no `_id` has no identity, and neither has a pair of which a side has none.
pub fn of_message(message: &Object) -> Option<Identity> {
    let id = message.get("_id")?;
    match sides_of(message) {
        Some(sides) if is_on_value(id, &sides) => of_pair(&sides).map(Identity::Pair),
        _ => Some(Identity::Id(object::value_hash(id))),
    }
}

/// The identity of a message whose `_id` is a record's key.
pub fn of_key(key: &[u8]) -> Option<Hash> {
    let key = str::from_utf8(key).ok()?;
    Some(object::value_hash(&object::quote(key)))
}

/// A pair's sides. That of an unmatched message has none for its other side.
type Sides<'a> = BySide<Option<Object<'a>>>;

/// The members `left` and `right`, if both are objects, or one is and the other is `null`.
fn sides_of<'a>(message: &Object<'a>) -> Option<Sides<'a>> {
    let object_named = |name| message.get(name).filter(|value| value.starts_with(b"{"));
    let is_null = |name: &str| message.get(name).is_none() && message.names().any(|other| other == name.as_bytes());
    let (left, right) = (object_named("left"), object_named("right"));
    let is_pair = match (left, right) {
        (Some(_), Some(_)) => true,
        (Some(_), None) => is_null("right"),
        (None, Some(_)) => is_null("left"),
        (None, None) => false,
    };
    is_pair.then(|| BySide { left: left.map(Object::parse), right: right.map(Object::parse) })
}

fn of_pair(sides: &Sides) -> Option<Hash> {
    let hash = |side: &Option<Object>| side.as_ref().map_or(Some(Hash::default()), of_side);
    Some(hash_together(hash(&sides.left)?, hash(&sides.right)?))
}

/// A side may be a pair in its turn.
fn of_side(side: &Object) -> Option<Hash> {
    let id_hash = object::value_hash(side.get("_id")?);
    match sides_of(side) {
        Some(inner_sides) => Some(hash_together(id_hash, of_pair(&inner_sides)?)),
        None => Some(id_hash),
    }
}

fn hash_together(first: Hash, second: Hash) -> Hash {
    object::short_hash(&[first, second].concat())
}

/// Whether a message's `_id` can be the `on` value of its two sides.
///
/// That tells a pair from a message that only has the members `left` and `right`, or that was given an `_id`
/// of its own.
fn is_on_value(id: &[u8], sides: &Sides) -> bool {
    if !id.starts_with(b"\"") {
        return false;
    }
    let id = object::as_text(id);
    let with_value = [&sides.left, &sides.right].map(|side| side.as_ref().filter(|side| has_value(side, &id)));
    let side_with_value = match with_value {
        [Some(_), Some(_)] => return true,
        [None, None] => return false,
        [Some(side), None] | [None, Some(side)] => side,
    };

    // A stream may have cut the value out of one side. If it is then just the other's `_id`, it was copied from there.
    let is_copied = side_with_value.get("_id").is_some_and(|side_id| object::as_key(side_id) == id);
    !is_copied
}

/// Whether a field path could lead to a value with this text.
fn has_value(side: &Object, text: &str) -> bool {
    side.values().any(|value| match value {
        // Any object or array is taken to match one of its kind. Comparing them whole, at every depth, would let one
        // record take seconds.
        [first @ (b'{' | b'['), ..] if text.as_bytes().first() == Some(first) => true,
        [b'{', ..] => has_value(&Object::parse(value), text),
        [b'[', ..] => false,
        // A pair that format 1 stored has a number as it was written.
        scalar => object::as_key(scalar) == text || scalar == text.as_bytes(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(text: &str) -> &'static str {
        match of_message(&Object::parse(text.as_bytes())) {
            Some(Identity::Id(_)) => "id",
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
            (r#"{"_id":"c","left":{"_id":"o","k":"c"},"right":null}"#, "pair"),
            (r#"{"_id":"c","left":null,"right":{"k":"c"}}"#, "none"),
            (r#"{"_id":"c","left":{"_id":"o","k":"c"}}"#, "id"),
            (r#"{"_id":"node","left":{"_id":"a"},"right":null}"#, "id"),
            (r#"{"_id":"o","left":{"_id":"o","k":"c"},"right":{"_id":"c"}}"#, "id"),
            (r#"{"_id":"node","left":{"_id":"a"},"right":{"_id":"b"}}"#, "id"),
            (r#"{"_id":"a","left":"a","right":"a"}"#, "id"),
            (r#"{"left":{"_id":"a"},"right":{"_id":"a"}}"#, "none"),
        ] {
            assert_eq!(kind(text), expected, "{text}");
        }
    }
}
