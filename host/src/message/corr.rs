//! The correlation id in a message's `_corr`, which names its trace.

/// The length of a UUID in its dashed form.
pub(super) const LENGTH: usize = 36;
const DASH_INDEXES: [usize; 4] = [8, 13, 18, 23];
const HEX_DIGITS: u8 = 32;
const NIL: &[u8; LENGTH] = b"00000000-0000-0000-0000-000000000000";
/// Makes an ASCII letter lower case. Digits and the dash have this bit already.
const LOWER_CASE_BIT: u8 = 0x20;

/// A correlation id that can name a trace: a UUID other than nil, in the letter case it came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Corr([u8; LENGTH]);

impl Corr {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text: &[u8; LENGTH] = text.try_into().ok()?;
        // This runs for every message. The digits are summed with no branch, so that the compiler can check the
        // bytes together.
        let hex_digits: u8 = text.iter().map(|&byte| u8::from(is_hex_digit(byte))).sum();
        let is_uuid = hex_digits == HEX_DIGITS && DASH_INDEXES.iter().all(|&index| text[index] == b'-');
        if !is_uuid || text == NIL {
            return None;
        }
        Some(Self(*text))
    }

    pub fn as_received(&self) -> &[u8; LENGTH] {
        &self.0
    }

    pub fn lower_case(&self) -> [u8; LENGTH] {
        self.0.map(|byte| byte | LOWER_CASE_BIT)
    }
}

/// As `u8::is_ascii_hexdigit`, but sure to have no branch.
#[inline(always)]
fn is_hex_digit(byte: u8) -> bool {
    let is_decimal_digit = byte.wrapping_sub(b'0') < 10;
    let is_a_to_f = (byte | LOWER_CASE_BIT).wrapping_sub(b'a') < 6;
    is_decimal_digit | is_a_to_f
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_dashed_form_of_a_uuid_other_than_nil_is_an_id() {
        let corr = Corr::parse(b"93024F6A-2124-4819-953a-997cf941256f").unwrap();
        assert_eq!(&corr.lower_case(), b"93024f6a-2124-4819-953a-997cf941256f");
        assert_eq!(hex::encode(crate::message::TraceId::from(corr).to_bytes()), "93024f6a21244819953a997cf941256f");
        for text in [
            "93024f6a21244819953a997cf941256f",
            "93024f6a-2124-4819-953a-997cf941256g",
            "93024f6a02124-4819-953a-997cf941256f",
            "00000000-0000-0000-0000-000000000000",
            "",
        ] {
            assert_eq!(Corr::parse(text.as_bytes()), None, "{text}");
        }
    }
}
