//! The text forms of `Timestamp`, `Duration` and `FieldMask`. Each function gives `None` for what has no such form.

use std::ops::RangeInclusive;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;

/// The member of an `Any` that has its type's URL.
pub const ANY_TYPE: &str = "@type";
/// The member of an `Any` that has its message in base64, if the schema lacks the type.
pub const ANY_BYTES: &str = "@bytes";
/// The member of an `Any` that has its message, if that has a JSON form of its own.
pub const ANY_VALUE: &str = "value";

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// Times are civil, since jiff's timestamps stop a day short of the end of the year 9999.
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// The years 1 to 9999.
const TIMESTAMP_SECONDS: RangeInclusive<i128> = -62_135_596_800..=253_402_300_799;
/// Ten thousand years either way.
const DURATION_SECONDS: RangeInclusive<i128> = -315_576_000_000..=315_576_000_000;

/// The two fields of a `Timestamp` or a `Duration`.
#[derive(Clone, Copy, PartialEq)]
pub struct Time {
    pub seconds: i64,
    pub nanos: i32,
}

impl Time {
    pub fn timestamp(epoch_nanos: i128) -> Option<Self> {
        let (seconds, nanos) = (epoch_nanos.div_euclid(NANOS_PER_SECOND), epoch_nanos.rem_euclid(NANOS_PER_SECOND));
        TIMESTAMP_SECONDS.contains(&seconds).then_some(Self { seconds: seconds as i64, nanos: nanos as i32 })
    }

    pub fn duration(nanos: i128) -> Option<Self> {
        let (seconds, nanos) = (nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND);
        DURATION_SECONDS.contains(&seconds).then_some(Self { seconds: seconds as i64, nanos: nanos as i32 })
    }

    pub fn parse_timestamp(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let local = pieces.date().to_datetime(pieces.time()?).duration_since(EPOCH);
        let offset = i128::from(pieces.to_numeric_offset()?.seconds());
        Self::timestamp(local.as_nanos() - offset * NANOS_PER_SECOND)
    }

    pub fn timestamp_text(self) -> Option<String> {
        Self::timestamp(self.total_nanos()).filter(|&valid| valid == self)?;
        let time = EPOCH.checked_add(SignedDuration::from_secs(self.seconds)).ok()?;
        Some(format!("{time}{}Z", self.fraction()))
    }

    pub fn duration_text(self) -> Option<String> {
        Self::duration(self.total_nanos()).filter(|&valid| valid == self)?;
        let sign = if self.total_nanos() < 0 { "-" } else { "" };
        Some(format!("{sign}{}{}s", self.seconds.abs(), self.fraction()))
    }

    fn total_nanos(self) -> i128 {
        i128::from(self.seconds) * NANOS_PER_SECOND + i128::from(self.nanos)
    }

    /// No digits, or three, six or nine.
    fn fraction(self) -> String {
        match self.nanos.abs() {
            0 => String::new(),
            nanos if nanos % 1_000_000 == 0 => format!(".{:03}", nanos / 1_000_000),
            nanos if nanos % 1_000 == 0 => format!(".{:06}", nanos / 1_000),
            nanos => format!(".{nanos:09}"),
        }
    }
}

/// Such as `userName,at`, unless that would read back as other paths.
pub fn mask_text<'a>(paths: impl Iterator<Item = &'a [u8]>) -> Option<String> {
    let mut text = String::new();
    for path in paths {
        let path = str::from_utf8(path).ok()?;
        let mut words = path.split('_');
        let mut camel = words.next()?.to_owned();
        for word in words {
            camel.push(word.chars().next()?.to_ascii_uppercase());
            camel.extend(word.chars().skip(1));
        }
        if !mask_paths(&camel).eq([path]) {
            return None;
        }
        text.push_str(if text.is_empty() { "" } else { "," });
        text.push_str(&camel);
    }
    Some(text)
}

pub fn mask_paths(text: &str) -> impl Iterator<Item = String> {
    text.split(',').filter(|path| !path.is_empty()).map(|camel| {
        let mut path = String::new();
        for letter in camel.chars() {
            path.push_str(if letter.is_ascii_uppercase() { "_" } else { "" });
            path.push(letter.to_ascii_lowercase());
        }
        path
    })
}
