//! Avro's variable-length integers, and the bytes that follow their length.

const MORE: u8 = 0x80;
const BITS_PER_BYTE: usize = 7;
const MAX_LONG_BYTES: usize = 10;
/// So many bytes are copied or compared in one instruction.
pub const SHORT_BYTES: usize = 16;

pub enum BadLong {
    Unfinished,
    TooLong,
}

/// Takes a long off the front of `bytes`.
#[inline(always)]
pub fn read_long(bytes: &mut &[u8]) -> Result<i64, BadLong> {
    let mut zigzag = 0;
    for (index, &byte) in bytes.iter().enumerate() {
        // The last byte has room for one bit only.
        if index == MAX_LONG_BYTES - 1 && byte > 1 {
            return Err(BadLong::TooLong);
        }
        zigzag |= u64::from(byte & !MORE) << (index * BITS_PER_BYTE);
        if byte < MORE {
            *bytes = &bytes[index + 1..];
            return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    Err(BadLong::Unfinished)
}

#[inline(always)]
pub fn write_long(value: i64, out: &mut Vec<u8>) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while zigzag >= u64::from(MORE) {
        out.push(zigzag as u8 | MORE);
        zigzag >>= BITS_PER_BYTE;
    }
    out.push(zigzag as u8);
}

/// Writes a length, a count or an index.
#[inline(always)]
pub fn write_count(count: usize, out: &mut Vec<u8>) {
    write_long(count as i64, out);
}

#[inline(always)]
pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_count(bytes.len(), out);
    out.extend_from_slice(bytes);
}

/// Appends the first `length` bytes. For a few, it is quicker to copy a fixed number and then drop the excess.
#[inline(always)]
pub fn append_start(bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    match bytes.first_chunk::<SHORT_BYTES>() {
        Some(chunk) if length <= SHORT_BYTES => {
            let end = out.len() + length;
            out.extend_from_slice(chunk);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&bytes[..length]),
    }
}

/// Writes a count in place of the one byte that was kept for it at `at`.
#[inline]
pub fn fill_in_count(count: usize, at: usize, out: &mut Vec<u8>) {
    let end = out.len();
    write_count(count, out);
    let length = out.len() - end;
    if length == 1 {
        out.swap_remove(at);
    } else {
        out[at..].rotate_right(length);
        out.remove(at + length);
    }
}

/// Removes the long that starts at `at`.
pub fn remove_long(at: usize, out: &mut Vec<u8>) {
    let length = out[at..].iter().take_while(|&&byte| byte >= MORE).count() + 1;
    out.drain(at..at + length);
}
