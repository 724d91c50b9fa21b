//! Goes through a part's state in the order of its keys.

use std::marker::PhantomData;

use crate::bindings::weir::streams::state::{Entry, Page};
use crate::host::state;
use crate::{FromJson, Result};

/// How many entries are fetched from the host at once.
const PAGE_ENTRIES: u32 = 100;

/// The entries whose keys start with a prefix, in the order of the keys' bytes.
///
/// It fetches a page at a time, so it may be left early at little cost. State may be written meanwhile, but a page
/// that has been fetched stays as it was.
pub struct Scan<'a> {
    input: u32,
    prefix: Vec<u8>,
    fetched: std::vec::IntoIter<Entry>,
    /// The key after which the next page starts.
    after: Option<Vec<u8>>,
    is_complete: bool,
    /// This borrows the context, since `input` means something only while its message is being handled.
    context: PhantomData<&'a ()>,
}

impl Scan<'_> {
    pub(crate) fn new(input: u32, prefix: &[u8]) -> Self {
        let fetched = Vec::new().into_iter();
        Self { input, prefix: prefix.into(), fetched, after: None, is_complete: false, context: PhantomData }
    }

    /// Starts again, with the first key that is greater than this one.
    pub fn after(self, key: impl AsRef<[u8]>) -> Self {
        Self { after: Some(key.as_ref().into()), ..Self::new(self.input, &self.prefix) }
    }
}

impl Iterator for Scan<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        // A page may be empty though more are to come.
        while self.fetched.len() == 0 && !self.is_complete {
            let Page { entries, next } = state::scan(self.input, &self.prefix, self.after.as_deref(), PAGE_ENTRIES);
            self.fetched = entries.into_iter();
            self.is_complete = next.is_none();
            self.after = next;
        }
        self.fetched.next()
    }
}

impl Entry {
    /// Reads a value that was stored as JSON.
    pub fn parse<'a, T: FromJson<'a>>(&'a self) -> Result<T> {
        T::from_json(str::from_utf8(&self.value)?)
    }
}
