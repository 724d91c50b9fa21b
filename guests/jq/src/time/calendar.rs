//! The names, the shorthands and the arithmetic that formatting and parsing share.

pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// How many letters of a name its short form has.
pub const SHORT_LENGTH: usize = 3;
/// C counts years from this one.
pub const BASE_YEAR: i32 = 1900;

/// The format that a conversion such as `%F` stands for.
pub fn expansion(conversion: u8) -> Option<&'static [u8]> {
    match conversion {
        b'c' => Some(b"%a %b %e %H:%M:%S %Y"),
        b'D' | b'x' => Some(b"%m/%d/%y"),
        b'F' => Some(b"%Y-%m-%d"),
        b'r' => Some(b"%I:%M:%S %p"),
        b'R' => Some(b"%H:%M"),
        b'T' | b'X' => Some(b"%H:%M:%S"),
        _ => None,
    }
}

/// The days of a year before a month, which counts from 0. With 12 it is the length of the year.
pub fn days_before_month(year: i64, month: usize) -> i64 {
    const IN_COMMON_YEAR: [i64; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    IN_COMMON_YEAR[month] + i64::from(is_leap_year && month >= 2)
}

/// The days from the start of 1970 to a day of a year, which counts from 0.
pub fn days_since_epoch(year: i64, day_of_year: i64) -> i64 {
    let leap_days_before =
        |year: i64| (year - 1).div_euclid(4) - (year - 1).div_euclid(100) + (year - 1).div_euclid(400);
    365 * (year - 1970) + leap_days_before(year) - leap_days_before(1970) + day_of_year
}

/// Sunday is 0.
pub fn weekday(year: i64, day_of_year: i64) -> i64 {
    const THURSDAY: i64 = 4;
    (days_since_epoch(year, day_of_year) + THURSDAY).rem_euclid(7)
}
