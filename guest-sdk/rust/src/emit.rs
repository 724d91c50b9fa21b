//! A part's outputs: the buffer that collects their values, and the handle that changes the rest of one.

use std::marker::PhantomData;

use crate::bindings::weir::streams::types::{Batch, Results};
use crate::host::outputs;
use crate::{Header, Result, ToJson};

/// The outputs of the current call, in the form in which the host takes them.
pub(crate) struct OutputBuffer {
    results: Results,
}

impl OutputBuffer {
    pub fn empty() -> Self {
        Self::with_room_for(&Batch { text: Vec::new(), ends: Vec::new() })
    }

    /// A buffer with room for one output for each input, and for a quarter more text than they have.
    pub fn with_room_for(inputs: &Batch) -> Self {
        let values = Batch {
            text: Vec::with_capacity(inputs.text.len() + inputs.text.len() / 4),
            ends: Vec::with_capacity(inputs.ends.len()),
        };
        Self { results: Results { values, inputs: Vec::with_capacity(inputs.ends.len()) } }
    }

    /// Appends an output of `input`, and returns its index. After an error, the buffer is as it was.
    pub fn push(&mut self, input: u32, value: &(impl ToJson + ?Sized)) -> Result<u32> {
        let Results { values, inputs } = &mut self.results;
        let start = values.text.len();
        if let Err(error) = value.write_json(&mut values.text) {
            values.text.truncate(start);
            return Err(error);
        }
        let index = inputs.len() as u32;
        values.ends.push(values.text.len() as u32);
        inputs.push(input);
        Ok(index)
    }

    pub fn into_results(self) -> Results {
        self.results
    }
}

/// An output that has just been emitted. Left alone, it has its input's key, headers and time.
pub struct Output<'a> {
    pub(crate) index: u32,
    /// This borrows the context, since an index means something only while its message is being handled.
    pub(crate) context: PhantomData<&'a ()>,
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
