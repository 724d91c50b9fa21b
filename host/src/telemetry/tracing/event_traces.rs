//! A buffer of event traces on their way to the traces topic.

use bytes::{BufMut, Bytes, BytesMut};

/// A key is a trace id, which is a UUID as text.
const KEY_LENGTH: usize = 36;

/// Event traces end to end in one buffer. Each is its record's key followed by its JSON text.
#[derive(Debug, Default)]
pub struct EventTraces {
    text: BytesMut,
    /// Where each event trace ends in `text`.
    ends: Vec<usize>,
}

impl EventTraces {
    /// The bytes of all keys and values.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// Adds an event trace. `write_value` appends its JSON text to the buffer.
    #[inline]
    pub(super) fn push(&mut self, key: &[u8; KEY_LENGTH], write_value: impl FnOnce(&mut BytesMut)) {
        self.text.put_slice(key);
        write_value(&mut self.text);
        self.ends.push(self.text.len());
    }

    /// Gives each event trace's key and value. They share the buffer.
    pub fn into_records(self) -> impl Iterator<Item = (Bytes, Bytes)> {
        let mut unread = self.text.freeze();
        let mut start = 0;
        self.ends.into_iter().map(move |end| {
            let key = unread.split_to(KEY_LENGTH);
            let value = unread.split_to(end - start - KEY_LENGTH);
            start = end;
            (key, value)
        })
    }
}
