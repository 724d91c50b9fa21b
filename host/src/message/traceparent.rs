//! The headers of W3C Trace Context.

use super::trace_id::{SpanId, SpanRef, TraceId};

pub const TRACEPARENT: &str = "traceparent";
pub const TRACESTATE: &str = "tracestate";
pub const BAGGAGE: &str = "baggage";

/// The length of a value of version `00`.
pub const LENGTH: usize = 55;
pub const SAMPLED_FLAG: u8 = 1;
/// The second flag says that the trace id is random. The standard has any other cleared.
pub const KNOWN_FLAGS: u8 = SAMPLED_FLAG | 2;
const DASH_INDEXES: [usize; 3] = [2, 35, 52];

/// The value of a `traceparent` header.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traceparent {
    pub span: SpanRef,
    pub flags: u8,
}

impl Traceparent {
    /// Gives none for a value that is malformed.
    pub fn parse(value: &[u8]) -> Option<Self> {
        let (known, rest) = value.trim_ascii().split_first_chunk::<LENGTH>()?;
        // The digits are summed with no branch, so that the compiler can check the bytes together.
        let digits: u8 = known.iter().map(|byte| u8::from(matches!(byte, b'0'..=b'9' | b'a'..=b'f'))).sum();
        let has_dashes = DASH_INDEXES.iter().all(|&index| known[index] == b'-');
        if !has_dashes || usize::from(digits) != LENGTH - DASH_INDEXES.len() {
            return None;
        }

        // A later version may have more fields.
        match (&known[..2], rest) {
            (b"ff", _) | (b"00", [_, ..]) => return None,
            (_, [] | [b'-', ..]) => {}
            _ => return None,
        }

        let mut flags = [0];
        hex::decode_to_slice(&known[53..], &mut flags).ok()?;
        let span = SpanRef { trace_id: TraceId::parse(&known[3..35])?, span_id: SpanId::parse(&known[36..52])? };
        Some(Self { span, flags: flags[0] })
    }

    /// The value in version `00`.
    pub fn to_text(self) -> [u8; LENGTH] {
        let mut text = [b'-'; LENGTH];
        let mut put = |start: usize, bytes: &[u8]| {
            hex::encode_to_slice(bytes, &mut text[start..][..2 * bytes.len()]).expect("each byte has two digits");
        };
        put(0, &[0]);
        put(3, &self.span.trace_id.to_bytes());
        put(36, &self.span.span_id.to_bytes());
        put(53, &[self.flags]);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

    #[test]
    fn only_what_the_standard_allows_is_read() {
        let read = |value: &str| Traceparent::parse(value.as_bytes()).map(|header| header.to_text().to_vec());
        let later_version = VALUE.replacen("00", "cc", 1);
        for valid in [VALUE, &format!(" {VALUE}\t"), &later_version, &format!("{later_version}-more")] {
            assert_eq!(read(valid).unwrap(), VALUE.as_bytes(), "{valid}");
        }

        let malformed = [
            String::new(),
            VALUE[1..].to_owned(),
            VALUE.to_uppercase(),
            VALUE.replacen("00", "ff", 1),
            VALUE.replace('-', "_"),
            VALUE.replace("4bf92f3577b34da6a3ce929d0e0e4736", &"0".repeat(32)),
            VALUE.replace("00f067aa0ba902b7", &"0".repeat(16)),
            format!("{VALUE}-more"),
            format!("{later_version}0"),
        ];
        for value in malformed {
            assert_eq!(read(&value), None, "{value}");
        }
    }

    #[test]
    fn what_is_read_is_written_back_as_it_came() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut valid = 0;
        for _ in 0..20_000 {
            let mut value = VALUE.as_bytes().to_vec();
            for _ in 0..random.u8(1..4) {
                let byte = if random.bool() { b"0123456789abcdef"[random.usize(..16)] } else { random.u8(..) };
                value[random.usize(2..LENGTH)] = byte;
            }
            let Some(header) = Traceparent::parse(&value) else { continue };
            assert_eq!(header.to_text()[..], value);
            valid += 1;
        }
        assert!((2000..18_000).contains(&valid), "{valid}");
    }
}
