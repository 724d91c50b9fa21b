//! Finds strings, members and the ends of values in validated JSON text.

use std::borrow::Cow;

use crate::message::scan::{self, Name, Peeked, ScanError};
use crate::schema::datum::Misfit;

/// It is boxed, so that a result fits in registers.
pub type Result<T> = std::result::Result<T, Box<Misfit>>;

/// No limit of the host's lets a message nest further, even inside a wrapper.
pub const MAX_DEPTH: usize = 520;

/// A member of an object.
pub struct Member<'a> {
    pub name: Cow<'a, [u8]>,
    pub value: Peeked,
}

#[cold]
pub fn misfit(problem: impl std::fmt::Display) -> Box<Misfit> {
    Box::new(Misfit::new(problem))
}

#[cold]
pub fn wrong_type(first: Peeked, expected: impl std::fmt::Display) -> Box<Misfit> {
    Box::new(Misfit::wrong_type(&[first.byte], expected))
}

#[cold]
pub fn too_deep() -> Box<Misfit> {
    misfit(format_args!("is nested more than {MAX_DEPTH} deep"))
}

#[cold]
fn invalid(error: ScanError) -> Box<Misfit> {
    if matches!(error, ScanError::TooDeep) { too_deep() } else { misfit("is not valid JSON") }
}

/// The index after the value that starts at `first`.
pub fn end_of(json: &[u8], first: Peeked) -> Result<usize> {
    scan::value(json, first, MAX_DEPTH).map_err(invalid)
}

/// The text of the string that starts at `first`, and the index after it.
#[inline(always)]
pub fn string(json: &[u8], first: Peeked) -> Result<(Cow<'_, [u8]>, usize)> {
    let string = scan::rest_of_string(json, first.at + 1).map_err(invalid)?;
    let text = unquote(Name { quoted: &json[first.at..string.end], has_escapes: string.has_escapes });
    Ok((text.ok_or_else(|| misfit("has half a surrogate pair, which UTF-8 cannot hold"))?, string.end))
}

#[inline(always)]
fn unquote(string: Name<'_>) -> Option<Cow<'_, [u8]>> {
    if string.has_escapes {
        return string.unescaped().map(|text| text.into_bytes().into());
    }
    Some(string.unquoted().into())
}

/// Visits the members from `at`, which is after the object's brace or after a comma. Gives the index after the object.
pub fn members<'a>(json: &'a [u8], at: usize, mut visit: impl FnMut(Member<'a>) -> Result<()>) -> Result<usize> {
    let mut stopped_by = None;
    let end = scan::members(json, at, |name, value| {
        let name = unquote(name).ok_or_else(|| misfit("has a name with half a surrogate pair"));
        stopped_by = name.and_then(|name| visit(Member { name, value })).err();
        if stopped_by.is_some() {
            return Err(ScanError::Syntax { at: value.at });
        }
        scan::value(json, value, MAX_DEPTH)
    });
    end.map_err(|error| stopped_by.unwrap_or_else(|| invalid(error)))
}
