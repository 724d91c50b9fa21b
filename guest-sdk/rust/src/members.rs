//! Finds the members of a JSON object without parsing their values.
//!
//! The host has validated the text. On any other text this gives `None` or nonsense, but it never
//! panics.

/// Calls `found` with each member's name, quotes included, and its value, both as written.
pub(crate) fn split<'a>(json: &'a str, mut found: impl FnMut(&'a str, &'a str)) -> Option<()> {
    let bytes = json.as_bytes();
    let mut at = after(bytes, 0, b'{')?;
    if bytes.get(at) == Some(&b'}') {
        return Some(());
    }
    loop {
        if bytes.get(at) != Some(&b'"') {
            return None;
        }
        let name_end = string_end(bytes, at + 1)?;
        let value_start = after(bytes, name_end, b':')?;
        let value_end = value_end(bytes, value_start)?;
        found(json.get(at..name_end)?, json.get(value_start..value_end)?);
        match after(bytes, value_end, b',') {
            Some(next) => at = next,
            None => return after(bytes, value_end, b'}').map(drop),
        }
    }
}

/// Steps over `mark` and the white space on both sides of it.
#[inline]
fn after(bytes: &[u8], at: usize, mark: u8) -> Option<usize> {
    let skip_space = |mut at| {
        while bytes.get(at).is_some_and(|&byte: &u8| byte <= b' ') {
            at += 1;
        }
        at
    };
    let at = skip_space(at);
    (*bytes.get(at)? == mark).then(|| skip_space(at + 1))
}

fn value_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    match *bytes.get(at)? {
        b'"' => string_end(bytes, at + 1),
        b'{' | b'[' => {
            let mut depth = 0_usize;
            loop {
                let byte = *bytes.get(at)?;
                at += 1;
                match byte {
                    b'"' => at = string_end(bytes, at)?,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' if depth == 1 => return Some(at),
                    b'}' | b']' => depth -= 1,
                    _ => {}
                }
            }
        }
        _ => {
            let is_end = |&byte: &u8| byte == b',' || byte == b'}' || byte <= b' ';
            Some(at + bytes[at..].iter().position(is_end)?)
        }
    }
}

/// From just inside a string to just past its closing quote, eight bytes at a time.
#[inline]
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    let zero_bytes = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
    loop {
        while let Some(chunk) = bytes.get(at..)?.first_chunk() {
            let word = u64::from_le_bytes(*chunk);
            let marks = zero_bytes(word ^ (ONES * b'"' as u64)) | zero_bytes(word ^ (ONES * b'\\' as u64));
            if marks != 0 {
                at += marks.trailing_zeros() as usize / 8;
                break;
            }
            at += 8;
        }
        match *bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}
