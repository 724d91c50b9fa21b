//! Kafka headers, packed into one buffer so that carrying them over costs no allocation.
//!
//! The buffer has each header's name and then its value, as fields. A field is bytes after their big-endian 32-bit
//! length, which is -1 for null. weir's stored formats use the same fields.

use bytes::{BufMut, Bytes};

const LENGTH_BYTES: usize = size_of::<i32>();
const NULL_LENGTH: i32 = -1;

/// A name and a value, which may be null.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

/// A record's headers, in their order. A name may be repeated.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headers(Bytes);

impl Headers {
    /// Takes what calls of [`pack`] wrote.
    pub fn from_packed(packed: Bytes) -> Self {
        Self(packed)
    }

    pub fn packed(&self) -> &Bytes {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Ends early at a header that is cut short, or that has no name.
    pub fn iter(&self) -> impl Iterator<Item = Header<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let name = take_field(&mut rest).flatten()?;
            let value = take_field(&mut rest)?;
            Some((name, value))
        })
    }

    /// The value of the last header with this name.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        let (_, value) = self.iter().filter(|(candidate, _)| *candidate == name.as_bytes()).last()?;
        value
    }

    /// Removes every header with this name. If there is none, the buffer stays shared.
    pub fn remove(&mut self, name: &str) {
        let has_other_name = |(candidate, _): &Header| *candidate != name.as_bytes();
        if !self.iter().all(|header| has_other_name(&header)) {
            *self = self.iter().filter(has_other_name).collect();
        }
    }

    /// A copy of these headers with one more at the end.
    pub fn with_last(&self, name: &[u8], value: &[u8]) -> Self {
        let mut packed = Vec::with_capacity(self.0.len() + packed_size(name, value));
        packed.extend_from_slice(&self.0);
        pack(&mut packed, (name, Some(value)));
        Self(packed.into())
    }

    /// Undoes [`with_last`](Self::with_last), if the last header has this name and a value. Gives that value, and
    /// the headers before it, which share this buffer.
    pub fn split_last(&self, name: &[u8]) -> Option<(&[u8], Self)> {
        let (last_name, Some(value)) = self.iter().last()? else { return None };
        if last_name != name {
            return None;
        }
        let others = self.0.slice(..self.0.len() - packed_size(name, value));
        Some((value, Self(others)))
    }
}

impl<'a> FromIterator<Header<'a>> for Headers {
    fn from_iter<I: IntoIterator<Item = Header<'a>>>(headers: I) -> Self {
        let mut packed = Vec::new();
        for header in headers {
            pack(&mut packed, header);
        }
        Self(packed.into())
    }
}

/// Appends one header to a packed buffer.
pub fn pack(out: &mut impl BufMut, (name, value): Header) {
    put_field(out, Some(name));
    put_field(out, value);
}

fn packed_size(name: &[u8], value: &[u8]) -> usize {
    2 * LENGTH_BYTES + name.len() + value.len()
}

pub fn put_field(out: &mut impl BufMut, field: Option<&[u8]>) {
    match field {
        Some(bytes) => {
            out.put_i32(bytes.len() as i32);
            out.put_slice(bytes);
        }
        None => out.put_i32(NULL_LENGTH),
    }
}

/// Reads what [`put_field`] wrote. The outer `None` means that the input is cut short, and the inner one is null.
pub fn take_field<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let length = i32::from_be_bytes(rest.split_off(..LENGTH_BYTES)?.try_into().ok()?);
    let Ok(length) = usize::try_from(length) else { return Some(None) };
    let field = rest.split_off(..length)?;
    Some(Some(field))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_repeats_nulls_and_binary_names_survive() {
        let given: [Header; 4] = [(b"a", Some(b"1")), (b"\xff", None), (b"", Some(b"")), (b"a", Some(b"2"))];
        let headers: Headers = given.into_iter().collect();
        assert_eq!(headers.iter().collect::<Vec<_>>(), given);
        assert_eq!(headers.get("a"), Some(&b"2"[..]));
    }
}
