/// A correlation id that can name a trace: a UUID other than nil, in the letter case it came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Corr([u8; 36]);

impl Corr {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text: &[u8; 36] = text.try_into().ok()?;
        // With no branch, so that the bytes are checked together.
        let is_digit = |byte: u8| (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 6);
        let digits = text.iter().map(|&byte| u8::from(is_digit(byte))).sum::<u8>();
        let is_uuid = digits == 32 && [8, 13, 18, 23].iter().all(|&index| text[index] == b'-');
        (is_uuid && text != b"00000000-0000-0000-0000-000000000000").then_some(Self(*text))
    }

    pub fn as_received(&self) -> &[u8; 36] {
        &self.0
    }

    pub fn lower_case(&self) -> [u8; 36] {
        // Digits and the dash have this bit already.
        self.0.map(|byte| byte | 0x20)
    }

    pub fn trace_id(&self) -> [u8; 16] {
        uuid::Uuid::try_parse_ascii(&self.0).unwrap_or_default().into_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_dashed_form_of_a_uuid_other_than_nil_is_an_id() {
        let corr = Corr::parse(b"93024F6A-2124-4819-953a-997cf941256f").unwrap();
        assert_eq!(&corr.lower_case(), b"93024f6a-2124-4819-953a-997cf941256f");
        assert_eq!(hex::encode(corr.trace_id()), "93024f6a21244819953a997cf941256f");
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
