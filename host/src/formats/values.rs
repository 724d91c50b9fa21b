//! Writes a message as a record's value.

use bytes::Bytes;

use super::serde::{PlainSerde, Serde, WriteRules};
use crate::schema::{Misfit, TopLevel, encode_message};

/// `message` is a validated JSON object.
#[inline]
pub fn encode(serde: &Serde, message: &Bytes, rules: WriteRules) -> Result<Bytes, Misfit> {
    let WriteRules { unknown_fields, bounds } = rules;
    let encoded = match serde {
        Serde::Object(codec) => return codec.encode(message).map_err(|cause| Misfit::new(format_args!("is {cause}"))),
        Serde::Plain(plain) => encode_message(message, top_level(plain), unknown_fields, |datum, unknown_fields| {
            plain.encode(datum, WriteRules { unknown_fields, bounds })
        }),
        Serde::Framed(framed) => framed.with_schema(|schema| {
            encode_message(message, schema.datum_type.top_level(), unknown_fields, |datum, unknown_fields| {
                WriteRules { unknown_fields, bounds }.encode_framed(schema, datum)
            })
        }),
    };
    // The buffer is as large as the JSON, and a record that waits for its commit must hold no more than it has.
    encoded.map(|buffer| Bytes::copy_from_slice(&buffer))
}

fn top_level(plain: &PlainSerde) -> TopLevel {
    match plain {
        PlainSerde::Schema(datum_type) => datum_type.top_level(),
        _ => TopLevel::Others,
    }
}
