//! `strptime`. It reads a zone or an offset and does not apply it, as jq's does not.

use std::ops::RangeInclusive;

use libc::tm;

use super::calendar::{self, BASE_YEAR, MONTHS, SHORT_LENGTH, WEEKDAYS};

struct Parser<'a> {
    unread: &'a [u8],
    time: &'a mut tm,
    seen: Seen,
}

/// What the text has said that counts only once all of it is read.
#[derive(Default)]
struct Seen {
    /// A year, a month or a day of the month. From these follow the weekday and the day of the year.
    part_of_date: bool,
    month: bool,
    day: bool,
    weekday: bool,
    day_of_year: bool,
    year_of_century: bool,
    century: Option<i32>,
    hour_of_twelve: bool,
    afternoon: bool,
    week: Option<i32>,
    weeks_start_on_sunday: bool,
}

/// Sets the fields of `time` that the text gives, and returns the rest of the text.
pub fn parse<'a>(text: &'a [u8], format: &[u8], time: &'a mut tm) -> Option<&'a [u8]> {
    let mut parser = Parser { unread: text, time, seen: Seen::default() };
    parser.read_format(format)?;
    parser.complete_hour_and_year();
    parser.complete_date()?;
    Some(parser.unread)
}

/// C's `isspace`.
fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Takes the bytes at the start for which `is_wanted` holds.
fn take_while<'a>(text: &mut &'a [u8], is_wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let length = text.iter().take_while(|byte| is_wanted(byte)).count();
    text.split_off(..length).unwrap_or_default()
}

/// Reads what follows a `%`. Its flags, width and modifier mean nothing here.
fn take_conversion(format: &mut &[u8]) -> Option<u8> {
    take_while(format, |byte| b"_-0^#".contains(byte));
    take_while(format, u8::is_ascii_digit);
    let allowed: &[u8] = match format.split_off_first()? {
        b'E' => b"CXYcx",
        b'O' => b"BHIMSUVWbdehmwy",
        conversion => return Some(*conversion),
    };
    format.split_off_first().copied().filter(|conversion| allowed.contains(conversion))
}

impl Parser<'_> {
    fn read_format(&mut self, mut format: &[u8]) -> Option<()> {
        while let Some(byte) = format.split_off_first() {
            match byte {
                b'%' => self.read_conversion(take_conversion(&mut format)?)?,
                _ if is_space(byte) => self.skip_spaces(),
                _ => self.read_byte(*byte)?,
            }
        }
        Some(())
    }

    fn read_conversion(&mut self, conversion: u8) -> Option<()> {
        match conversion {
            b'a' | b'A' => self.time.tm_wday = self.read_name(&WEEKDAYS)?,
            b'b' | b'B' | b'h' => self.time.tm_mon = self.read_name(&MONTHS)?,
            b'C' => self.seen.century = Some(self.read_number(0..=99)?),
            b'd' | b'e' => self.time.tm_mday = self.read_number(1..=31)?,
            b'g' => _ = self.read_number(0..=99)?,
            b'G' => _ = take_while(&mut self.unread, u8::is_ascii_digit).first()?,
            b'H' | b'k' => self.time.tm_hour = self.read_number(0..=23)?,
            b'I' | b'l' => self.time.tm_hour = self.read_number(1..=12)? % 12,
            b'j' => self.time.tm_yday = self.read_number(1..=366)? - 1,
            b'm' => self.time.tm_mon = self.read_number(1..=12)? - 1,
            b'M' => self.time.tm_min = self.read_number(0..=59)?,
            b'n' | b't' => self.skip_spaces(),
            b'p' => self.seen.afternoon = self.read_name(&["AM", "PM"])? == 1,
            b's' => self.read_seconds_since_epoch()?,
            b'S' => self.time.tm_sec = self.read_number(0..=61)?,
            b'u' => self.time.tm_wday = self.read_number(1..=7)? % 7,
            b'U' | b'W' => self.seen.week = Some(self.read_number(0..=53)?),
            b'V' => _ = self.read_number(0..=53)?,
            b'w' => self.time.tm_wday = self.read_number(0..=6)?,
            // 69 is 1969, and 68 is 2068.
            b'y' => self.time.tm_year = (self.read_number(0..=99)? + 31) % 100 + 69,
            b'Y' => self.time.tm_year = self.read_number(0..=9999)? - BASE_YEAR,
            b'z' => self.skip_offset()?,
            b'Z' => {
                self.skip_spaces();
                take_while(&mut self.unread, |byte| !is_space(byte));
            }
            b'%' => self.read_byte(b'%')?,
            _ => self.read_format(calendar::expansion(conversion)?)?,
        }
        self.seen.note(conversion);
        Some(())
    }

    fn skip_spaces(&mut self) {
        take_while(&mut self.unread, is_space);
    }

    fn read_byte(&mut self, expected: u8) -> Option<()> {
        self.unread = self.unread.strip_prefix(&[expected])?;
        Some(())
    }

    /// Reads a name or its short form, in either case, and returns its index.
    fn read_name(&mut self, names: &[&str]) -> Option<i32> {
        for (index, name) in (0..).zip(names) {
            for form in [name, name.get(..SHORT_LENGTH).unwrap_or(name)] {
                if let Some((start, rest)) = self.unread.split_at_checked(form.len())
                    && start.eq_ignore_ascii_case(form.as_bytes())
                {
                    self.unread = rest;
                    return Some(index);
                }
            }
        }
        None
    }

    /// Reads at most as many digits as the range's end has, and stops early where any further digit would pass it.
    fn read_number(&mut self, range: RangeInclusive<i32>) -> Option<i32> {
        self.skip_spaces();
        let mut number = self.read_digit()?;
        for _ in 0..range.end().ilog10() {
            if number * 10 <= *range.end()
                && let Some(digit) = self.read_digit()
            {
                number = number * 10 + digit;
            }
        }
        range.contains(&number).then_some(number)
    }

    fn read_digit(&mut self) -> Option<i32> {
        let [digit @ b'0'..=b'9', rest @ ..] = self.unread else { return None };
        self.unread = rest;
        Some(i32::from(digit - b'0'))
    }

    #[allow(unsafe_code)]
    fn read_seconds_since_epoch(&mut self) -> Option<()> {
        let digits = take_while(&mut self.unread, u8::is_ascii_digit);
        let seconds: libc::time_t = str::from_utf8(digits).ok()?.parse().ok()?;
        // SAFETY: both are references.
        let result = unsafe { libc::gmtime_r(&seconds, self.time) };
        (!result.is_null()).then_some(())
    }

    /// Skips `Z`, `+02`, `+0200` or `+02:00`.
    fn skip_offset(&mut self) -> Option<()> {
        self.skip_spaces();
        if self.read_byte(b'Z').is_some() {
            return Some(());
        }
        self.read_byte(b'+').or_else(|| self.read_byte(b'-'))?;
        self.read_digit()?;
        self.read_digit()?;
        self.read_byte(b':');
        let Some(tens_of_minutes) = self.read_digit() else { return Some(()) };
        self.read_digit()?;
        (tens_of_minutes < 6).then_some(())
    }

    fn complete_hour_and_year(&mut self) {
        if self.seen.hour_of_twelve && self.seen.afternoon {
            self.time.tm_hour += 12;
        }
        if let Some(century) = self.seen.century {
            let year_of_century = if self.seen.year_of_century { self.time.tm_year % 100 } else { 0 };
            self.time.tm_year = century * 100 + year_of_century - BASE_YEAR;
        }
    }

    /// Works out the fields of the date that follow from those that were read.
    fn complete_date(&mut self) -> Option<()> {
        let year = i64::from(self.time.tm_year) + i64::from(BASE_YEAR);

        if self.seen.part_of_date {
            if self.seen.day_of_year && !self.seen.weekday {
                self.complete_month_and_day(year)?;
            }
            let day_of_year =
                calendar::days_before_month(year, self.time.tm_mon as usize) as i32 + self.time.tm_mday - 1;
            if !self.seen.weekday {
                self.time.tm_wday = calendar::weekday(year, day_of_year.into()) as i32;
            }
            if !self.seen.day_of_year {
                self.time.tm_yday = day_of_year;
            }
        }

        if self.seen.weekday
            && let Some(week) = self.seen.week
        {
            if !self.seen.day_of_year {
                let first_weekday = if self.seen.weeks_start_on_sunday { 0 } else { 1 };
                let first_week_start = (first_weekday - calendar::weekday(year, 0) as i32).rem_euclid(7);
                let days_into_week = (self.time.tm_wday - first_weekday).rem_euclid(7);
                self.time.tm_yday = first_week_start + (week - 1) * 7 + days_into_week;
            }
            self.complete_month_and_day(year)?;
        }
        Some(())
    }

    /// Takes them from the day of the year, where they were not read. It fails for a day that the year does not have.
    fn complete_month_and_day(&mut self, year: i64) -> Option<()> {
        if self.seen.month && self.seen.day {
            return Some(());
        }
        let days_before = |month| calendar::days_before_month(year, month) as i32;
        let month = (0..MONTHS.len())
            .find(|&month| (days_before(month)..days_before(month + 1)).contains(&self.time.tm_yday))?;
        if !self.seen.month {
            self.time.tm_mon = month as i32;
        }
        if !self.seen.day {
            self.time.tm_mday = self.time.tm_yday - days_before(month) + 1;
        }
        Some(())
    }
}

impl Seen {
    fn note(&mut self, conversion: u8) {
        match conversion {
            b'a' | b'A' | b'u' | b'w' => self.weekday = true,
            b'b' | b'B' | b'h' | b'm' => self.month = true,
            b'd' | b'e' => self.day = true,
            b'j' => self.day_of_year = true,
            b'y' | b'Y' => self.year_of_century = conversion == b'y',
            b'H' | b'k' => self.hour_of_twelve = false,
            b'I' | b'l' => self.hour_of_twelve = true,
            b'U' => self.weeks_start_on_sunday = true,
            _ => {}
        }
        self.part_of_date |= b"BCYbdehmy".contains(&conversion);
    }
}
