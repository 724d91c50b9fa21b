//! The built-in functions, by their names. Those for `collections`, `numbers`, `strings` and `urls` have files.

mod collections;
mod numbers;
mod strings;
mod urls;

use super::operators::compare;
use super::types::{Numeric, array, double, elements, is_true, text, wrong_type};
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::text::{base64_decode, base64_encode, uri_decode, uri_encode};
use crate::time::{Instant, NANOS_PER_SECOND, format_time, parse_time};
use crate::value::Value;

const MANY: usize = usize::MAX;
const MILLIS_PER_SECOND: i64 = 1000;

pub type BuiltIn = fn(&[Value], &dyn Host) -> Result<Value>;

/// Makes a [`BuiltIn`] that gives null if its first argument is null.
macro_rules! unless_null {
    (|$arguments:ident| $body:expr) => {
        |$arguments, _| if $arguments[0].is_null() { Ok(Value::Null) } else { $body }
    };
}

/// Gives a function after the least and the most arguments that it takes.
pub fn find(name: &str) -> Option<(usize, usize, BuiltIn)> {
    [for_any, for_numbers, for_strings, for_collections].into_iter().find_map(|group| group(name))
}

fn for_any(name: &str) -> Option<(usize, usize, BuiltIn)> {
    Some(match name {
        "contains" => (2, 2, |it, _| collections::contains(&it[0], &it[1])),
        "size" => (1, 1, unless_null!(|it| collections::size(&it[0]))),
        "error" => (1, 1, |it, _| Err(Failure::with_detail("the script has raised an error", text(&it[0])))),
        "min" => (2, 2, |it, _| Ok(it[usize::from(compare(&it[0], &it[1])?.is_ge())].clone())),
        "max" => {
            (2, 2, unless_null!(|it| Ok(it[usize::from(it[1].is_null() || compare(&it[0], &it[1])?.is_le())].clone())))
        }
        "not" => (1, 1, |it, _| Ok((!is_true(&it[0])).into())),
        "boolean" => (1, 1, |it, _| Ok(is_true(&it[0]).into())),
        "is-boolean" => (1, 1, |it, _| Ok(matches!(it[0], Value::Bool(_)).into())),
        "now" => (0, 0, |_, host| double(host.now() as f64 / MILLIS_PER_SECOND as f64)),
        "parse-time" => (2, 3, seconds_of_text),
        "format-time" => (2, 3, unless_null!(|it| text_of_seconds(it))),
        "parse-iso-instant" => (1, 1, |it, _| Ok(it[0].as_str().and_then(Instant::parse).map(rounded_seconds).into())),
        "trace" => (1, 1, |it, host| Ok(it[0].clone()).inspect(|value| host.trace(value))),
        _ => return None,
    })
}

fn for_numbers(name: &str) -> Option<(usize, usize, BuiltIn)> {
    Some(match name {
        "number" => (1, 2, |it, _| numbers::number(&it[0], it.get(1))),
        "is-number" => (1, 1, |it, _| Ok(it[0].as_number().is_some().into())),
        "is-integer" => (1, 1, |it, _| Ok(it[0].as_number().is_some_and(|it| it.is_written_whole()).into())),
        "is-decimal" => (1, 1, |it, _| Ok(it[0].as_number().is_some_and(|it| !it.is_written_whole()).into())),
        "round" => (1, 1, unless_null!(|it| numbers::to_whole(&it[0], numbers::round_half_up))),
        "floor" => (1, 1, unless_null!(|it| numbers::to_whole(&it[0], f64::floor))),
        "ceiling" => (1, 1, unless_null!(|it| numbers::to_whole(&it[0], f64::ceil))),
        "sum" => (1, 1, unless_null!(|it| numbers::sum(array(&it[0])?))),
        "mod" => (2, 2, unless_null!(|it| numbers::modulo(&it[0], &it[1]))),
        "random" => (0, 0, |_, _| double(numbers::random())),
        _ => return None,
    })
}

fn for_strings(name: &str) -> Option<(usize, usize, BuiltIn)> {
    Some(match name {
        "string" => (1, 1, |it, _| Ok(text(&it[0]).as_ref().into())),
        "is-string" => (1, 1, |it, _| Ok(it[0].as_str().is_some().into())),
        "test" => (2, 2, |it, _| Ok((!it[0].is_null() && strings::pattern(&it[1])?.is_match(&text(&it[0]))?).into())),
        "capture" => (2, 2, unless_null!(|it| strings::capture(&text(&it[0]), &it[1]))),
        "split" => (2, 2, unless_null!(|it| strings::split(&text(&it[0]), &it[1]))),
        "replace" => (3, 3, unless_null!(|it| strings::replace(&text(&it[0]), &it[1], &text(&it[2])))),
        "join" => {
            (2, 2, unless_null!(|it| Ok(Vec::from_iter(array(&it[0])?.iter().map(text)).join(&text(&it[1])).into())))
        }
        "lowercase" => (1, 1, unless_null!(|it| Ok(text(&it[0]).to_lowercase().into()))),
        "uppercase" => (1, 1, unless_null!(|it| Ok(text(&it[0]).to_uppercase().into()))),
        "trim" => (1, 1, unless_null!(|it| Ok(text(&it[0]).trim_matches(|character| character <= ' ').into()))),
        "starts-with" => (2, 2, |it, _| Ok(text(&it[0]).starts_with(&*text(&it[1])).into())),
        "ends-with" => (2, 2, |it, _| Ok(text(&it[0]).ends_with(&*text(&it[1])).into())),
        "substr" => (2, 3, unless_null!(|it| strings::substr(&text(&it[0]), &it[1], it.get(2)))),
        "sha256-hex" => (1, 1, unless_null!(|it| Ok(strings::sha256_hex(&text(&it[0]))))),
        "to-json" => (1, 1, |it, _| Ok(it[0].to_json().into())),
        "from-json" => (1, 2, unless_null!(|it| strings::from_json(&text(&it[0]), it.get(1)))),
        "parse-url" => (1, 1, unless_null!(|it| urls::parse(&text(&it[0])))),
        "uuid" => (0, 0, |_, _| Ok(uuid::Uuid::new_v4().to_string().into())),
        "base64-encode" => (1, 1, |it, _| Ok(base64_encode(string(&it[0])?).into())),
        "base64-decode" => (1, 1, |it, _| Ok(base64_decode(string(&it[0])?)?.into())),
        "uri-encode" => (1, 1, unless_null!(|it| Ok(uri_encode(&text(&it[0])).into()))),
        "uri-decode" => (1, 1, unless_null!(|it| Ok(uri_decode(&text(&it[0]))?.into()))),
        _ => return None,
    })
}

fn for_collections(name: &str) -> Option<(usize, usize, BuiltIn)> {
    Some(match name {
        "is-object" => (1, 1, |it, _| Ok(it[0].as_object().is_some().into())),
        "is-array" => (1, 1, |it, _| Ok(it[0].as_array().is_some().into())),
        "get-key" => (2, 3, unless_null!(|it| collections::get_key(&it[0], &it[1], it.get(2)))),
        "array" => (1, 1, unless_null!(|it| Ok(elements(&it[0])?.into_owned().into()))),
        "flatten" => (1, 1, unless_null!(|it| Ok(collections::flatten(array(&it[0])?).into()))),
        "all" => (1, 1, unless_null!(|it| Ok(array(&it[0])?.iter().all(is_true).into()))),
        "any" => (1, 1, unless_null!(|it| Ok(array(&it[0])?.iter().any(is_true).into()))),
        "zip" => (2, 2, unless_null!(|it| collections::zip(&it[0], &it[1]))),
        "zip-with-index" => (1, 1, unless_null!(|it| Ok(collections::zip_with_index(array(&it[0])?)))),
        "index-of" => (2, 2, unless_null!(|it| Ok(collections::index_of(array(&it[0])?, &it[1])))),
        "pointer" => (0, MANY, |it, _| Ok(collections::pointer(it))),
        "get-pointer" => (2, 3, |it, _| Ok(collections::get_pointer(&it[0], &it[1], it.get(2)))),
        "set-pointer" => (3, 3, |it, _| collections::set_pointer(&it[0], &it[1], &it[2])),
        _ => return None,
    })
}

fn string(value: &Value) -> Result<&str> {
    value.as_str().ok_or_else(|| wrong_type("a string", value))
}

fn seconds_of_text(arguments: &[Value], host: &dyn Host) -> Result<Value> {
    if arguments[0].is_null() {
        return Ok(Value::Null);
    }
    match parse_time(&text(&arguments[0]), &text(&arguments[1]), host.now())? {
        Some(millis) if millis % MILLIS_PER_SECOND == 0 => Ok((millis / MILLIS_PER_SECOND).into()),
        Some(millis) => double(millis as f64 / MILLIS_PER_SECOND as f64),
        None => arguments.get(2).cloned().ok_or_else(|| Failure::new("the text does not fit the format")),
    }
}

fn text_of_seconds(arguments: &[Value]) -> Result<Value> {
    let millis = (Numeric::of(&numbers::number(&arguments[0], None)?)?.to_double() * MILLIS_PER_SECOND as f64).round();
    format_time(millis as i64, &text(&arguments[1]), arguments.get(2).map(text).as_deref()).map(Value::from)
}

fn rounded_seconds(instant: Instant) -> i64 {
    (instant.nanos() + NANOS_PER_SECOND / 2).div_euclid(NANOS_PER_SECOND) as i64
}
