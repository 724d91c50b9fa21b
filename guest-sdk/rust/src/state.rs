//! The key-value store of a stateful part.

use std::marker::PhantomData;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::host::state;
use crate::json::to_text;
use crate::{Result, Scan, ToJson};

/// Keys and values that are private to the part and the message's partition.
///
/// Writes commit with the outputs, and are dropped if the message fails. A key has at most 4,096
/// bytes.
pub struct State<'a> {
    pub(crate) input: u32,
    /// This borrows the context, since `input` means something only while its message is being handled.
    pub(crate) context: PhantomData<&'a ()>,
}

impl<'a> State<'a> {
    /// Reads a value that was stored as JSON.
    pub fn get<T: DeserializeOwned>(&self, key: impl AsRef<[u8]>) -> Result<Option<T>> {
        let Some(json) = self.get_bytes(key) else { return Ok(None) };
        Ok(Some(serde_json::from_slice(&json)?))
    }

    /// Stores a value as JSON. It never expires.
    pub fn set(&self, key: impl AsRef<[u8]>, value: &(impl ToJson + ?Sized)) -> Result {
        let json = to_text(value)?;
        self.set_bytes(key, json.as_bytes(), None);
        Ok(())
    }

    /// Stores a value as JSON until `lifetime` has passed on the host's clock.
    pub fn set_for(&self, key: impl AsRef<[u8]>, value: &(impl ToJson + ?Sized), lifetime: Duration) -> Result {
        let json = to_text(value)?;
        self.set_bytes(key, json.as_bytes(), Some(lifetime));
        Ok(())
    }

    /// Reads a value as it was stored.
    pub fn get_bytes(&self, key: impl AsRef<[u8]>) -> Option<Vec<u8>> {
        state::get(self.input, key.as_ref())
    }

    /// Stores bytes, which expire after `lifetime` if there is one.
    pub fn set_bytes(&self, key: impl AsRef<[u8]>, value: &[u8], lifetime: Option<Duration>) {
        let millis = lifetime.map(|lifetime| u64::try_from(lifetime.as_millis()).unwrap_or(u64::MAX));
        state::set(self.input, key.as_ref(), value, millis);
    }

    /// Removes a key, if it is there.
    pub fn delete(&self, key: impl AsRef<[u8]>) {
        state::delete(self.input, key.as_ref());
    }

    /// Goes through the entries whose keys start with `prefix`, in key order.
    pub fn scan(&self, prefix: impl AsRef<[u8]>) -> Scan<'a> {
        Scan::new(self.input, prefix.as_ref())
    }
}
