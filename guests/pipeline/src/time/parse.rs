//! Reads a time by a pattern. As in Java, a field that is too large carries over, and text may follow the pattern.

use jiff::civil::Date;

use super::instant::{Instant, NANOS_PER_MILLI};
use super::pattern::{HALVES_OF_DAY, MONTHS, Piece, SHORT_NAME, WEEKDAYS, pieces};
use crate::failure::Result;

/// A year of two digits is at most so many years ago.
const YEARS_BACK: i64 = 80;
/// No field has more, so that no sum overflows.
const MAX_DIGITS: usize = 9;

/// What has been read so far.
#[derive(Default)]
struct Fields {
    year: i64,
    /// These two count from 0.
    month: i64,
    day: i64,
    hour: Option<i64>,
    /// The hour by `h` and `a`, which counts only without `H`.
    hour_of_half: i64,
    half: i64,
    minute: i64,
    second: i64,
    milli: i64,
    offset_minutes: i64,
}

/// Gives milliseconds since the epoch, or none if the text does not fit. Only a bad pattern is an error.
pub fn parse_time(text: &str, pattern: &str, now: i64) -> Result<Option<i64>> {
    let pieces = pieces(pattern)?;
    let this_year = Instant::of_millis(now).map_or(0, |now| now.0.year().into());
    let mut reader = Reader { rest: text, fields: Fields { year: 1970, ..Fields::default() }, this_year };
    for (index, &piece) in pieces.iter().enumerate() {
        let is_before_number = pieces.get(index + 1).is_some_and(|next| next.is_number());
        if reader.read(piece, is_before_number).is_none() {
            return Ok(None);
        }
    }
    Ok(reader.fields.to_millis())
}

struct Reader<'a> {
    rest: &'a str,
    fields: Fields,
    this_year: i64,
}

impl Reader<'_> {
    fn read(&mut self, piece: Piece, is_before_number: bool) -> Option<()> {
        let (letter, count) = match piece {
            Piece::Literal(character) => return self.rest.strip_prefix(character).map(|rest| self.rest = rest),
            Piece::Field(letter, count) => (letter, count),
        };
        self.rest = self.rest.trim_start_matches([' ', '\t']);

        // Only its count tells where a number ends that another follows.
        let max_digits = if is_before_number { count } else { usize::MAX };
        match letter {
            'y' => self.fields.year = self.year(count, max_digits)?,
            'M' if piece.is_number() => self.fields.month = self.number(max_digits)? - 1,
            'M' => self.fields.month = self.name(&MONTHS)?,
            'd' => self.fields.day = self.number(max_digits)? - 1,
            'H' => self.fields.hour = Some(self.number(max_digits)?),
            'h' => self.fields.hour_of_half = Some(self.number(max_digits)?).filter(|&hour| hour != 12).unwrap_or(0),
            'm' => self.fields.minute = self.number(max_digits)?,
            's' => self.fields.second = self.number(max_digits)?,
            'S' => self.fields.milli = self.number(max_digits)?,
            'a' => self.fields.half = self.name(&HALVES_OF_DAY)?,
            'E' => _ = self.name(&WEEKDAYS)?,
            _ => self.fields.offset_minutes = self.offset(letter, count)?,
        }
        Some(())
    }

    fn number(&mut self, max_digits: usize) -> Option<i64> {
        let length = self.rest.bytes().take(max_digits).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        digits.parse().ok().filter(|_| length <= MAX_DIGITS)
    }

    fn year(&mut self, count: usize, max_digits: usize) -> Option<i64> {
        let length_before = self.rest.len();
        let year = self.number(max_digits)?;
        let is_short = count <= 2 && length_before - self.rest.len() == 2;
        let earliest = self.this_year - YEARS_BACK;
        Some(if is_short { earliest + (year - earliest).rem_euclid(100) } else { year })
    }

    /// Gives the index of the name that follows, whole or short, in any letter case.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let short_names = names.iter().map(|name| name.get(..SHORT_NAME).unwrap_or(name));
        let mut candidates = (0..).zip(names.iter().copied()).chain((0..).zip(short_names));
        let (index, name) =
            candidates.find(|(_, name)| self.rest.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name)))?;
        self.rest = &self.rest[name.len()..];
        Some(index)
    }

    /// `X` reads hours, `XXX` has a colon, and `Z` takes `GMT` and `UTC` too.
    fn offset(&mut self, letter: char, count: usize) -> Option<i64> {
        let has_name = self.name(if letter == 'X' { &["Z"] } else { &["GMT", "UTC"] }).is_some();
        if has_name && (letter == 'X' || !self.rest.starts_with(['+', '-'])) {
            return Some(0);
        }

        let sign = [1, -1][self.name(&["+", "-"])? as usize];
        let hours = self.number(2).filter(|&hours| hours < 24)?;
        if letter == 'X' && count == 1 {
            return Some(sign * hours * 60);
        }
        if has_name || (letter == 'X' && count > 2) {
            self.name(&[":"])?;
        }
        Some(sign * (hours * 60 + self.number(2).filter(|&minutes| minutes < 60)?))
    }
}

impl Fields {
    fn to_millis(&self) -> Option<i64> {
        let year = (self.year + self.month.div_euclid(12)).try_into().ok()?;
        let month = Date::new(year, self.month.rem_euclid(12) as i8 + 1, 1).ok()?;
        let hours = self.day * 24 + self.hour.unwrap_or(self.half * 12 + self.hour_of_half);
        let seconds = (hours * 60 + self.minute - self.offset_minutes) * 60 + self.second;
        Some((Instant(month.into()).nanos() / NANOS_PER_MILLI) as i64 + seconds * 1000 + self.milli)
    }
}
