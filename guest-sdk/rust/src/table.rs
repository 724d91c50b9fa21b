//! Lookups in the tables that a part lists in its manifest.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::host::tables;
use crate::{Error, Result};

/// One of the part's `tables`. A lookup in a table that the part does not list fails the message.
pub struct Table<'a> {
    pub(crate) name: &'a str,
    pub(crate) input: u32,
    /// This borrows the context, since `input` means something only while its message is being handled.
    pub(crate) context: PhantomData<&'a ()>,
}

impl Table<'_> {
    /// Reads the row with this key, if there is one. Keys are text, so that of the number 7 is `"7"`.
    pub fn get<T: DeserializeOwned>(&self, key: impl AsRef<[u8]>) -> Result<Option<T>> {
        let Some(json) = tables::get(self.input, self.name, key.as_ref()) else { return Ok(None) };
        serde_json::from_slice(&json).map_err(|error| Error::new(format_args!("a row of `{}`: {error}", self.name)))
    }

    /// Gives the row as JSON text. [`Message::parse`](crate::Message::parse) reads that, and keeps its digits.
    pub fn get_json(&self, key: impl AsRef<[u8]>) -> Option<String> {
        let json = tables::get(self.input, self.name, key.as_ref())?;
        Some(String::from_utf8(json).expect("the host sends UTF-8"))
    }
}
