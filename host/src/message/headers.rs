//! Kafka headers, packed into one buffer so that carrying them over costs no allocation.

use bytes::{BufMut, Bytes};

/// A name and a value, which may be null.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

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

    pub fn iter(&self) -> impl Iterator<Item = Header<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || Some((take_field(&mut rest)??, take_field(&mut rest)?)))
    }

    /// The value of the last header with this name.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.iter().filter(|(own, _)| *own == name.as_bytes()).last()?.1
    }
}

impl<'a> FromIterator<Header<'a>> for Headers {
    fn from_iter<I: IntoIterator<Item = Header<'a>>>(headers: I) -> Self {
        let mut packed = Vec::new();
        headers.into_iter().for_each(|header| pack(&mut packed, header));
        Self(packed.into())
    }
}

pub fn pack(out: &mut impl BufMut, (name, value): Header) {
    put_field(out, Some(name));
    put_field(out, value);
}

/// Writes bytes after their big-endian 32-bit length, which is -1 for null.
pub fn put_field(out: &mut impl BufMut, field: Option<&[u8]>) {
    out.put_i32(field.map_or(-1, |bytes| bytes.len() as i32));
    out.put_slice(field.unwrap_or_default());
}

/// Reads what [`put_field`] wrote. The outer `None` means that the input is cut short.
pub fn take_field<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let length = i32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
    match usize::try_from(length) {
        Ok(length) => rest.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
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
