//! Converts between JSON text and jaq's values, which are a superset of JSON.

use std::borrow::Borrow;
use std::io::Write;

use jaq_json::{Num, Val};
use weir_guest::serde_json::value::RawValue;
use weir_guest::{Error, Result, ToJson};

use crate::errors;

pub fn parse(json: &RawValue) -> Result<Val> {
    jaq_json::read::parse_single(json.get().as_bytes()).map_err(Error::new)
}

/// Returns `None` if the field is missing, or the value is not an object.
pub fn field<'v>(value: &'v Val, name: &'static str) -> Option<&'v Val> {
    match value {
        Val::Obj(fields) => fields.get(&Val::utf8_str(name)),
        _ => None,
    }
}

pub fn object<const N: usize>(fields: [(&'static str, Val); N]) -> Val {
    Val::obj(fields.into_iter().map(|(name, value)| (Val::utf8_str(name), value)).collect())
}

/// A value as a record's key or an error's text. A string loses its quotes, and `null` has no text.
pub fn unquoted_text(value: &Val) -> Option<String> {
    match value {
        Val::Null => None,
        Val::TStr(text) | Val::BStr(text) => Some(String::from_utf8_lossy(text).into_owned()),
        other => Some(other.to_string()),
    }
}

/// A value that is written as strict JSON, as jq would write it: NaN becomes `null`, and infinity the largest number.
pub struct Json<V>(pub V);

impl<V: Borrow<Val>> ToJson for Json<V> {
    fn write_json(&self, out: &mut Vec<u8>) -> Result {
        match self.0.borrow() {
            Val::Num(Num::Float(number)) if number.is_nan() => write!(out, "null")?,
            Val::Num(Num::Float(number)) if number.is_infinite() => write!(out, "{:e}", f64::MAX.copysign(*number))?,
            Val::TStr(text) | Val::BStr(text) => String::from_utf8_lossy(text).write_json(out)?,
            Val::Arr(items) => {
                out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        out.push(b',');
                    }
                    Json(item).write_json(out)?;
                }
                out.push(b']');
            }
            Val::Obj(fields) => {
                out.push(b'{');
                for (index, (name, value)) in fields.iter().enumerate() {
                    if !matches!(name, Val::TStr(_)) {
                        return Err(errors::built_in(format_args!("cannot use {name} as a field's name")));
                    }
                    if index > 0 {
                        out.push(b',');
                    }
                    Json(name).write_json(out)?;
                    out.push(b':');
                    Json(value).write_json(out)?;
                }
                out.push(b'}');
            }
            scalar => write!(out, "{scalar}")?,
        }
        Ok(())
    }
}
