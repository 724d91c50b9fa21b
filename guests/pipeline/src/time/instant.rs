//! Instants and dates, which are strings of a certain shape.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};

pub const NANOS_PER_MILLI: i128 = 1_000_000;
pub const NANOS_PER_SECOND: i128 = 1_000_000_000;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// Here and below, `0` stands for any digit.
const DATE_SHAPE: &str = "0000-00-00";
const SECONDS_SHAPE: &str = "0000-00-00T00:00:00";
const NANOS_SHAPE: &str = "0000-00-00T00:00:00.000000000";

/// A time in UTC. jiff's `Timestamp` would lack the last day of 9999, which often stands for "never".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(pub DateTime);

impl Instant {
    /// Reads such as `2025-01-01T10:00:00.5Z`, which may end in `+00:00` too.
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_without_zone(text.strip_suffix('Z').or_else(|| text.strip_suffix("+00:00"))?)
    }

    fn parse_without_zone(text: &str) -> Option<Self> {
        let shape = NANOS_SHAPE.get(..text.len()).filter(|shape| shape.starts_with(SECONDS_SHAPE))?;
        has_shape(text, shape).then(|| text.parse().ok().map(Self)).flatten()
    }

    /// Gives none outside the years 0 to 9999.
    pub fn of_nanos(nanos: i128) -> Option<Self> {
        let time = EPOCH.checked_add(SignedDuration::try_from_nanos_i128(nanos)?).ok()?;
        (time.year() >= 0).then_some(Self(time))
    }

    pub fn of_millis(millis: i64) -> Option<Self> {
        Self::of_nanos(i128::from(millis) * NANOS_PER_MILLI)
    }

    /// Since the epoch.
    pub fn nanos(self) -> i128 {
        self.0.duration_since(EPOCH).as_nanos()
    }
}

/// It has 0, 3, 6 or 9 decimals.
impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let decimals = match self.0.subsec_nanosecond() {
            0 => 0,
            nanos if nanos % 1_000_000 == 0 => 3,
            nanos if nanos % 1000 == 0 => 6,
            _ => 9,
        };
        write!(f, "{:.decimals$}Z", self.0)
    }
}

pub fn is_date(text: &str) -> bool {
    has_shape(text, DATE_SHAPE) && text.parse::<Date>().is_ok()
}

/// Whether it is an instant, whose zone may be absent.
pub fn is_timestamp(text: &str) -> bool {
    Instant::parse(text).or_else(|| Instant::parse_without_zone(text)).is_some()
}

fn has_shape(text: &str, shape: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
    text.len() == shape.len() && text.bytes().zip(shape.bytes()).all(fits)
}
