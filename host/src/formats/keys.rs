//! A decoded key is text: a string bare, and anything else as canonical JSON. So equal keys have equal bytes, whatever
//! their schema's id or the order of its fields.

use bytes::Bytes;

use super::serde::{PlainSerde, Serde, WriteRules};
use crate::message::object::{as_key, quote};
use crate::message::{Bounds, Malformed, json};
use crate::schema::{Misfit, decode_json, wrap};

/// A key as parts see it.
pub struct DecodedKey {
    pub text: Bytes,
    /// It is a string, though its text reads as JSON too, as `7` does.
    pub is_string: bool,
}

impl DecodedKey {
    /// `datum` is one JSON value, which need not have been validated.
    pub fn of(datum: &[u8], bounds: Bounds) -> Result<Self, Malformed> {
        match json::string(datum) {
            Some(text) => Ok(Self { is_string: json::is_value(&text), text: text.into_owned().into() }),
            None => {
                // This bounds the depth, over which `as_key` recurses.
                wrap(datum, bounds)?;
                Ok(Self { text: as_key(datum).into_owned().into(), is_string: false })
            }
        }
    }
}

/// Writes a key's text as the JSON that it reads as, or else as a string. With `is_string` the order is the reverse.
pub fn encode(serde: &Serde, key: &[u8], is_string: bool, rules: WriteRules) -> Result<Bytes, Misfit> {
    let text = str::from_utf8(key).map_err(|_| Misfit::new("is not text; does its input topic lack a `keyFormat`?"))?;
    let as_string = || encode_datum(serde, &quote(text), rules);
    let Some(as_json) = read_as_json(serde, key, rules.bounds) else { return as_string() };

    if is_string {
        return as_string().or_else(|misfit| encode_datum(serde, &as_json, rules).map_err(|_| misfit));
    }
    match encode_datum(serde, &as_json, rules) {
        // An object that does not fit is at fault, and must not slip through as a string that holds its text.
        Err(misfit) if misfit.depth() > 0 => Err(misfit),
        outcome => outcome.or_else(|misfit| as_string().map_err(|_| misfit)),
    }
}

fn read_as_json(serde: &Serde, key: &[u8], bounds: Bounds) -> Option<Vec<u8>> {
    // Quotes are a string's own, unless the format is JSON, where nothing else could say that `7` is a string.
    let is_json_value = matches!(serde, Serde::Plain(PlainSerde::JsonValue));
    if key.trim_ascii_start().starts_with(b"\"") && !is_json_value {
        return None;
    }
    let datum = decode_json(key, bounds).ok()?.json;
    wrap(&datum, bounds).ok().map(|_| datum)
}

fn encode_datum(serde: &Serde, datum: &[u8], rules: WriteRules) -> Result<Bytes, Misfit> {
    match serde {
        Serde::Object(_) if !datum.starts_with(b"{") => Err(Misfit::wrong_type(datum, "an object")),
        Serde::Object(codec) => {
            codec.encode(&Bytes::copy_from_slice(datum)).map_err(|cause| Misfit::new(format_args!("is {cause}")))
        }
        Serde::Plain(plain) => plain.encode(datum, rules).map(Bytes::from),
        Serde::Framed(framed) => framed.with_schema(|schema| rules.encode_framed(schema, datum)).map(Bytes::from),
    }
}
