//! Timers, with which a stateful part has the host call it back.

use std::marker::PhantomData;

use crate::bindings::weir::streams::timers::{self as wit, TimeBase};
use crate::host::timers;
use crate::{Error, FromJson, Result, ToJson};

/// The timers under the message's key, or under its `keyBy` value if the part has one.
///
/// They are state: what a message has set or cancelled commits with its outputs, and is undone if it fails. The part
/// needs `stateful: true`, and a handler: `stream!(on_message, on_timer = on_timer)`.
pub struct Timers<'a> {
    pub(crate) input: u32,
    /// This borrows the context, since `input` means something only while its message is being handled.
    pub(crate) context: PhantomData<&'a ()>,
}

impl Timers<'_> {
    /// Sets a timer for `time`, in milliseconds since the epoch, in place of any with this name.
    ///
    /// The name has 1 to 256 bytes. The payload has at most 4,096 as JSON; pass `&()` for none.
    pub fn set(&self, name: &str, base: TimeBase, time: i64, payload: &(impl ToJson + ?Sized)) -> Result {
        let mut timer = wit::Timer { name: name.into(), base, time, payload: Vec::new() };
        payload.write_json(&mut timer.payload)?;
        timers::set(self.input, &timer);
        Ok(())
    }

    /// Removes the timer with this name, if there is one.
    pub fn cancel(&self, name: &str) {
        timers::cancel(self.input, name);
    }
}

/// A timer whose time has come. [`Context::key`](crate::Context::key) gives its key.
#[derive(Clone, Debug, PartialEq)]
pub struct Timer {
    /// The name under which it was set.
    pub name: String,
    /// What has reached its time.
    pub base: TimeBase,
    /// The time for which it was set, in milliseconds since the epoch.
    pub time: i64,
    payload: Vec<u8>,
}

impl Timer {
    /// Reads the payload with which it was set. An empty one reads as `null`.
    pub fn payload<'a, T: FromJson<'a>>(&'a self) -> Result<T> {
        let json = if self.payload.is_empty() { "null" } else { str::from_utf8(&self.payload)? };
        T::from_json(json).map_err(|error| Error::new(format_args!("the payload of `{}`: {error}", self.name)))
    }
}

impl From<wit::Timer> for Timer {
    fn from(wit::Timer { name, base, time, payload }: wit::Timer) -> Self {
        Self { name, base, time, payload }
    }
}
