//! A message is an object, so a datum that is no record is wrapped as `{"value": ...}`.

use super::datum::{Datum, Misfit, TopLevel, UnknownFields};
use crate::message::object::Object;
use crate::message::{Bounds, Json, Malformed};

const FIELD: &str = "value";

impl Datum {
    /// The datum as a guest sees it.
    #[inline]
    pub fn into_message(self, bounds: Bounds) -> Result<Json, Malformed> {
        match self.known_members {
            Some(known_members) => Ok(Json::trusted(self.json.into(), known_members)),
            None if self.is_record => bounds.parse(self.json.into()),
            None => wrap(&self.json, bounds),
        }
    }
}

/// `value` must be one JSON value.
pub fn wrap(value: &[u8], bounds: Bounds) -> Result<Json, Malformed> {
    bounds.parse(Object::default().set(FIELD, value).write())
}

/// Gives `encode` the datum that a message stands for.
#[inline]
pub fn encode_message<T>(
    message: &[u8],
    top_level: TopLevel,
    unknown: UnknownFields,
    encode: impl Fn(&[u8], UnknownFields) -> Result<T, Misfit>,
) -> Result<T, Misfit> {
    let encode_wrapped = || encode(unwrap(message, unknown)?, unknown).map_err(|misfit| misfit.in_field(FIELD));
    match top_level {
        TopLevel::Records => encode(message, unknown),
        TopLevel::Others => encode_wrapped(),
        // Dropping comes last, since a record whose fields all have defaults would take any wrapper and lose its value.
        TopLevel::Both => {
            encode(message, UnknownFields::Fail).or_else(|_| encode_wrapped()).or_else(|_| encode(message, unknown))
        }
    }
}

fn unwrap(message: &[u8], unknown: UnknownFields) -> Result<&[u8], Misfit> {
    let object = Object::parse(message);
    if !object.names().any(|name| name == FIELD.as_bytes()) {
        return Err(Misfit::new(r#"is missing; the topic takes messages such as {"value": ...}"#).in_field(FIELD));
    }
    if let Some(name) = object.names().find(|&name| name != FIELD.as_bytes() && !unknown.drops(name)) {
        let problem = "would be lost, as only `value` is written; remove it, or give the topic `unknownFields: drop`";
        return Err(Misfit::new(problem).in_field(&String::from_utf8_lossy(name)));
    }
    Ok(object.get(FIELD).unwrap_or(b"null"))
}
