//! Dates, times and timestamps: counts in Avro, and ISO 8601 text in JSON.

use jiff::SignedDuration;
use jiff::civil::{Date, date};

use crate::schema::number::{split_digits, without_trailing_zeros};

const EPOCH: Date = date(1970, 1, 1);
/// The days since the epoch that have a year of four digits.
const DAYS_WITH_TEXT: std::ops::RangeInclusive<i64> = -719_528..=2_932_896;
const SECONDS_PER_DAY: i64 = 86_400;

#[derive(Clone, Copy, PartialEq)]
pub enum Time {
    Date,
    OfDay(Unit),
    Timestamp(Unit),
    LocalTimestamp(Unit),
}

/// The value is the number of decimal places of a second.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Millis = 3,
    Micros = 6,
    Nanos = 9,
}

impl Unit {
    fn per_second(self) -> i64 {
        match self {
            Self::Millis => 1_000,
            Self::Micros => 1_000_000,
            Self::Nanos => 1_000_000_000,
        }
    }

    /// Whole seconds, and the units that are left.
    fn split(self, count: i64) -> (i64, i64) {
        (count.div_euclid(self.per_second()), count.rem_euclid(self.per_second()))
    }
}

pub enum BadTime {
    /// It is not the text that `Time::expected` describes.
    Form,
    TooFine,
    OutOfRange,
}

impl Time {
    pub fn named(logical_type: &str) -> Option<Self> {
        Some(match logical_type {
            "date" => Self::Date,
            "time-millis" => Self::OfDay(Unit::Millis),
            "time-micros" => Self::OfDay(Unit::Micros),
            "timestamp-millis" => Self::Timestamp(Unit::Millis),
            "timestamp-micros" => Self::Timestamp(Unit::Micros),
            "timestamp-nanos" => Self::Timestamp(Unit::Nanos),
            "local-timestamp-millis" => Self::LocalTimestamp(Unit::Millis),
            "local-timestamp-micros" => Self::LocalTimestamp(Unit::Micros),
            "local-timestamp-nanos" => Self::LocalTimestamp(Unit::Nanos),
            _ => return None,
        })
    }

    /// Whether the count is an int. If not, it is a long.
    pub fn is_int(self) -> bool {
        matches!(self, Self::Date | Self::OfDay(Unit::Millis))
    }

    pub fn expected(self) -> &'static str {
        match self {
            Self::Date => "a date such as 2026-03-14",
            Self::OfDay(_) => "a time such as 09:26:53",
            Self::Timestamp(_) => "a timestamp such as 2026-03-14T09:26:53Z",
            Self::LocalTimestamp(_) => "a local timestamp such as 2026-03-14T09:26:53",
        }
    }

    /// Writes a JSON string with all the decimal places of the unit, so that texts sort as their times do.
    /// A count that no such text can show is written as a number.
    pub fn show(self, count: i64, out: &mut Vec<u8>) {
        let start = out.len();
        out.push(b'"');
        if self.show_text(count, out).is_some() {
            out.push(b'"');
        } else {
            out.truncate(start);
            out.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
        }
    }

    fn show_text(self, count: i64, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Date => show_date(count, out),
            Self::OfDay(unit) => {
                let (seconds, fraction) = unit.split(count);
                (0..SECONDS_PER_DAY).contains(&seconds).then(|| show_clock(seconds, fraction, unit, out))
            }
            Self::Timestamp(unit) | Self::LocalTimestamp(unit) => {
                let (seconds, fraction) = unit.split(count);
                show_date(seconds.div_euclid(SECONDS_PER_DAY), out)?;
                out.push(b'T');
                show_clock(seconds.rem_euclid(SECONDS_PER_DAY), fraction, unit, out);
                if self == Self::Timestamp(unit) {
                    out.push(b'Z');
                }
                Some(())
            }
        }
    }

    /// The count for a text.
    pub fn parse(self, text: &[u8]) -> Result<i64, BadTime> {
        let mut text = Text(text);
        let count = match self {
            Self::Date => text.days()?.into(),
            Self::OfDay(unit) => text.clock(unit)?.into(),
            Self::Timestamp(unit) | Self::LocalTimestamp(unit) => {
                let midnight = text.days()? * SECONDS_PER_DAY;
                text.expect(b"Tt ")?;
                let clock = text.clock(unit)?;
                let offset = if self == Self::Timestamp(unit) { text.offset_seconds()? } else { 0 };
                i128::from(midnight - offset) * i128::from(unit.per_second()) + i128::from(clock)
            }
        };
        if !text.0.is_empty() {
            return Err(BadTime::Form);
        }
        i64::try_from(count).map_err(|_| BadTime::OutOfRange)
    }
}

fn show_date(days: i64, out: &mut Vec<u8>) -> Option<()> {
    if !DAYS_WITH_TEXT.contains(&days) {
        return None;
    }
    let date = EPOCH.checked_add(SignedDuration::from_secs(days * SECONDS_PER_DAY)).ok()?;
    let mut text = *b"0000-00-00";
    fill(&mut text[..4], date.year() as u32);
    fill(&mut text[5..7], date.month() as u32);
    fill(&mut text[8..], date.day() as u32);
    out.extend_from_slice(&text);
    Some(())
}

fn show_clock(seconds: i64, fraction: i64, unit: Unit, out: &mut Vec<u8>) {
    let seconds = seconds as u32;
    let mut text = *b"00:00:00.000000000";
    let length = "00:00:00.".len() + unit as usize;
    fill(&mut text[..2], seconds / 3600);
    fill(&mut text[3..5], seconds / 60 % 60);
    fill(&mut text[6..8], seconds % 60);
    fill(&mut text[9..length], fraction as u32);
    out.extend_from_slice(&text[..length]);
}

#[inline(always)]
fn fill(digits: &mut [u8], mut value: u32) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
}

/// What is left to read. jiff's parsers drop what a type has no room for, such as an offset or a leap second.
struct Text<'a>(&'a [u8]);

impl Text<'_> {
    /// Reads a date, and gives the days since the epoch.
    fn days(&mut self) -> Result<i64, BadTime> {
        let year = self.number::<4>(9999)?;
        self.expect(b"-")?;
        let month = self.number::<2>(12)?;
        self.expect(b"-")?;
        let day = self.number::<2>(31)?;
        let date = Date::new(year as i16, month as i8, day as i8).map_err(|_| BadTime::Form)?;
        Ok(date.duration_since(EPOCH).as_secs() / SECONDS_PER_DAY)
    }

    /// Reads a time, and gives the units since midnight. Java leaves out seconds that are zero.
    fn clock(&mut self, unit: Unit) -> Result<i64, BadTime> {
        let hours = self.number::<2>(23)?;
        self.expect(b":")?;
        let mut seconds = hours * 3600 + self.number::<2>(59)? * 60;
        let mut fraction = 0;
        if self.takes(b":") {
            seconds += self.number::<2>(59)?;
            if self.takes(b".") {
                fraction = self.fraction(unit)?;
            }
        }
        Ok(seconds * unit.per_second() + fraction)
    }

    fn fraction(&mut self, unit: Unit) -> Result<i64, BadTime> {
        let (digits, rest) = split_digits(self.0);
        if digits.is_empty() {
            return Err(BadTime::Form);
        }
        self.0 = rest;
        let digits = without_trailing_zeros(digits);
        let missing = (unit as usize).checked_sub(digits.len()).ok_or(BadTime::TooFine)?;
        Ok(value_of(digits) * 10_i64.pow(missing as u32))
    }

    /// Reads `Z`, `+01`, `+0100` or `+01:00`.
    fn offset_seconds(&mut self) -> Result<i64, BadTime> {
        if self.takes(b"Zz") {
            return Ok(0);
        }
        let sign = if self.0.starts_with(b"-") { -1 } else { 1 };
        self.expect(b"+-")?;
        let hours = self.number::<2>(23)?;
        let has_minutes = self.takes(b":") || !self.0.is_empty();
        let minutes = if has_minutes { self.number::<2>(59)? } else { 0 };
        Ok(sign * (hours * 3600 + minutes * 60))
    }

    #[inline(always)]
    fn number<const DIGITS: usize>(&mut self, max: i64) -> Result<i64, BadTime> {
        let (digits, rest) = self.0.split_first_chunk::<DIGITS>().ok_or(BadTime::Form)?;
        self.0 = rest;
        let value = digits.iter().all(u8::is_ascii_digit).then(|| value_of(digits));
        value.filter(|&value| value <= max).ok_or(BadTime::Form)
    }

    /// Reads the next byte, if it is one of these.
    #[inline(always)]
    fn takes(&mut self, choices: &[u8]) -> bool {
        let is_there = self.0.first().is_some_and(|next| choices.contains(next));
        self.0 = &self.0[usize::from(is_there)..];
        is_there
    }

    #[inline(always)]
    fn expect(&mut self, choices: &[u8]) -> Result<(), BadTime> {
        if self.takes(choices) { Ok(()) } else { Err(BadTime::Form) }
    }
}

#[inline(always)]
fn value_of(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
}
