//! Reads validated JSON into the tree that the validator takes.
//!
//! serde_json's own parser stops at 128 levels, fewer than a message may have. It also takes an object for a number or
//! for JSON text if its member has one of serde_json's private names.

use serde_json::{Map, Value};

use crate::message::json;
use crate::schema::datum::Misfit;

/// How deeply arrays and objects are nested.
pub fn depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest) = (0, 0);
    for token in json::tokens(json) {
        match token {
            b"{" | b"[" => depth += 1,
            b"}" | b"]" => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

pub fn read(json: &[u8]) -> Result<Value, Misfit> {
    let mut tokens = json::tokens(json).filter(|token| !matches!(*token, b"," | b":"));
    value(tokens.next().unwrap_or_default(), &mut tokens)
}

fn value<'a>(first: &[u8], tokens: &mut impl Iterator<Item = &'a [u8]>) -> Result<Value, Misfit> {
    match first {
        b"[" => {
            let mut elements = Vec::new();
            while let Some(token) = tokens.next().filter(|&token| token != b"]") {
                elements.push(value(token, tokens).map_err(|misfit| misfit.in_element(elements.len()))?);
            }
            Ok(Value::Array(elements))
        }
        b"{" => {
            let mut members = Map::new();
            while let Some(name) = tokens.next().filter(|&token| token != b"}") {
                let name = json::string(name).ok_or_else(half_a_pair)?.into_owned();
                let member =
                    value(tokens.next().unwrap_or_default(), tokens).map_err(|misfit| misfit.in_field(&name))?;
                members.insert(name, member);
            }
            Ok(Value::Object(members))
        }
        scalar => serde_json::from_slice(scalar).map_err(|_| half_a_pair()),
    }
}

fn half_a_pair() -> Misfit {
    Misfit::new("has half a surrogate pair, which UTF-8 cannot hold")
}
