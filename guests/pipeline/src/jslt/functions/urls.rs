//! Takes a URL apart as Java does, which leaves every piece as it is written. The url crate would normalize them.

use std::rc::Rc;

use crate::failure::{Failure, Result};
use crate::text::uri_decode;
use crate::value::{Object, Value};

/// A piece that the URL lacks is left out.
pub fn parse(url: &str) -> Result<Value> {
    let invalid = || Failure::new("the text is no URL");
    let (rest, fragment) = split(url.trim(), '#');
    let (rest, query) = split(rest, '?');
    let (scheme, rest) = rest.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).ok_or_else(invalid)?;
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    let (user, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (host, port) = address.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((address, ""));
    let port = (!port.is_empty()).then(|| port.parse::<u32>().map(i64::from)).transpose().map_err(|_| invalid())?;

    let pieces = [
        ("host", host.into()),
        ("port", port.into()),
        ("path", path.into()),
        ("scheme", scheme.to_ascii_lowercase().into()),
        ("query", query.into()),
        ("parameters", (!query.is_empty()).then(|| parameters(query)).transpose()?.into()),
        ("fragment", fragment.into()),
        ("userinfo", user.into()),
    ];
    let is_there = |(_, piece): &(&str, Value)| !piece.is_null() && piece.as_str() != Some("");
    Ok(Value::object(pieces.into_iter().filter(is_there)))
}

fn split(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

/// Each name has the list of its values. One without a value has null.
fn parameters(query: &str) -> Result<Object> {
    let mut parameters = Object::default();
    for parameter in query.trim_end_matches('&').split('&') {
        let (name, value) = split(parameter, '=');
        let value = (!value.is_empty()).then(|| uri_decode(value)).transpose()?;
        if let Value::Array(values) = parameters.entry(uri_decode(name)?.into()).or_insert_with(|| Vec::new().into()) {
            Rc::make_mut(values).push(value.into());
        }
    }
    Ok(parameters)
}
