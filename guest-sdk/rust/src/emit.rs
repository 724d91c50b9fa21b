use crate::bindings::weir::streams::types::{Batch, Results};
use crate::host::outputs;
use crate::{Header, Result, ToJson};

/// The outputs of the current call.
pub(crate) struct Emitted(pub Results);

impl Emitted {
    pub fn with_room_for(inputs: &Batch) -> Self {
        let values = Batch {
            text: Vec::with_capacity(inputs.text.len() + inputs.text.len() / 4),
            ends: Vec::with_capacity(inputs.ends.len()),
        };
        Self(Results { values, inputs: Vec::with_capacity(inputs.ends.len()) })
    }

    pub fn push(&mut self, input: u32, value: &(impl ToJson + ?Sized)) -> Result<u32> {
        let Results { values, inputs } = &mut self.0;
        let start = values.text.len();
        value.write_json(&mut values.text).inspect_err(|_| values.text.truncate(start))?;
        values.ends.push(values.text.len() as u32);
        inputs.push(input);
        Ok(inputs.len() as u32 - 1)
    }
}

/// An output that has just been emitted. Left alone, it has its input's key, headers and time.
pub struct Output<'a> {
    pub(crate) index: u32,
    /// An index means something only while its message is being handled.
    pub(crate) during: std::marker::PhantomData<&'a ()>,
}

impl Output<'_> {
    /// Sends it to one of the part's `routes`, in place of the part's own stream.
    pub fn route(self, name: &str) -> Self {
        outputs::set_route(self.index, name);
        self
    }

    /// Replaces its key.
    pub fn key(self, key: impl AsRef<[u8]>) -> Self {
        outputs::set_key(self.index, Some(key.as_ref()));
        self
    }

    /// Removes its key.
    pub fn without_key(self) -> Self {
        outputs::set_key(self.index, None);
        self
    }

    /// Replaces all its headers.
    pub fn headers(self, headers: &[Header]) -> Self {
        outputs::set_headers(self.index, headers);
        self
    }

    /// Replaces its time, in milliseconds since the epoch.
    pub fn timestamp(self, millis: i64) -> Self {
        outputs::set_timestamp(self.index, millis);
        self
    }
}

impl Header {
    /// A header with a value.
    pub fn new(name: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), value: Some(value.into()) }
    }
}
