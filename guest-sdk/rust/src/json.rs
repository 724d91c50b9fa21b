//! The traits through which a part reads and writes JSON, with serde or with a `Message`.

use serde::{Deserialize, Serialize};

use crate::Result;

/// What a part can take as input: a [`Message`](crate::Message), or anything that serde reads.
pub trait FromJson<'a>: Sized {
    /// Reads JSON text.
    fn from_json(json: &'a str) -> Result<Self>;
}

impl<'a, T: Deserialize<'a>> FromJson<'a> for T {
    fn from_json(json: &'a str) -> Result<Self> {
        Ok(serde_json::from_str(json)?)
    }
}

/// What a part can give as output: a [`Message`](crate::Message), or anything that serde writes.
pub trait ToJson {
    /// Appends UTF-8 JSON text.
    fn write_json(&self, out: &mut Vec<u8>) -> Result;
}

impl<T: Serialize + ?Sized> ToJson for T {
    fn write_json(&self, out: &mut Vec<u8>) -> Result {
        Ok(serde_json::to_writer(out, self)?)
    }
}

/// Writes a value into a string of its own.
pub(crate) fn to_text(value: &(impl ToJson + ?Sized)) -> Result<String> {
    let mut out = Vec::new();
    value.write_json(&mut out)?;
    Ok(String::from_utf8(out)?)
}
