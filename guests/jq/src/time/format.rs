//! `strftime`, for a time in UTC.

use libc::tm;

use super::calendar::{self, BASE_YEAR, MONTHS, SHORT_LENGTH, WEEKDAYS};

/// One `%` with what follows it, such as `%-d` or `%10Y`.
#[derive(Default)]
struct Directive {
    /// The last of the flags `_`, `-` and `0`.
    padding: Option<u8>,
    /// The flag `^`.
    is_upper_case: bool,
    /// The flag `#`.
    is_other_case: bool,
    width: usize,
    /// `E` or `O`, which change nothing in the C locale.
    modifier: Option<u8>,
    conversion: u8,
}

/// What a conversion gives, before it is padded.
enum Field {
    Text(Vec<u8>),
    Number { value: i64, digits: usize, padding: u8 },
}

/// `zone` is the name for `%Z`. Returns `None` if the text would be longer than `max_length`, or a field of
/// the time is out of range.
pub fn format(mut unread: &[u8], time: &tm, zone: &str, max_length: usize) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    while let Some((&byte, after_byte)) = unread.split_first() {
        if byte == b'%' {
            let (directive, rest) = read_directive(after_byte);
            let source = &unread[..unread.len() - rest.len()];
            if directive.width > max_length {
                return None;
            }
            write_directive(&directive, source, time, zone, &mut out)?;
            unread = rest;
        } else {
            out.push(byte);
            unread = after_byte;
        }
        if out.len() > max_length {
            return None;
        }
    }
    Some(out)
}

/// Reads what follows a `%`, and returns the rest.
fn read_directive(mut unread: &[u8]) -> (Directive, &[u8]) {
    let mut directive = Directive::default();
    while let [flag @ (b'_' | b'-' | b'0' | b'^' | b'#'), rest @ ..] = unread {
        match flag {
            b'^' => directive.is_upper_case = true,
            b'#' => directive.is_other_case = true,
            _ => directive.padding = Some(*flag),
        }
        unread = rest;
    }
    while let [digit @ b'0'..=b'9', rest @ ..] = unread {
        directive.width = directive.width.saturating_mul(10).saturating_add(usize::from(digit - b'0'));
        unread = rest;
    }
    if let [modifier @ (b'E' | b'O'), rest @ ..] = unread {
        directive.modifier = Some(*modifier);
        unread = rest;
    }
    directive.conversion = unread.split_off_first().copied().unwrap_or_default();
    (directive, unread)
}

/// `source` is the directive's own text, which is written if glibc does not know it.
fn write_directive(directive: &Directive, source: &[u8], time: &tm, zone: &str, out: &mut Vec<u8>) -> Option<()> {
    let is_in_range = (0..12).contains(&time.tm_mon) && (0..7).contains(&time.tm_wday);
    if !is_in_range {
        return None;
    }

    let field = if takes_modifier(directive) { convert(directive.conversion, time, zone) } else { None };
    if directive.conversion == b'z' {
        write_text(directive, b"+".into(), out);
    }
    match field {
        Some(Field::Number { value, digits, padding }) => write_number(directive, value, digits, padding, out),
        Some(Field::Text(text)) => write_text(directive, change_case(directive, text), out),
        None => write_unknown(directive, source, out),
    }
    Some(())
}

fn write_unknown(directive: &Directive, source: &[u8], out: &mut Vec<u8>) {
    let is_month = matches!(directive.conversion, b'b' | b'h');
    let is_upper_case = directive.is_upper_case || (directive.is_other_case && is_month);
    write_text(directive, if is_upper_case { source.to_ascii_uppercase() } else { source.into() }, out);
}

fn takes_modifier(directive: &Directive) -> bool {
    match directive.modifier {
        Some(b'E') => b"%CPRTXYZcnprstuxyz".contains(&directive.conversion),
        Some(_) => !b"ADFXYacx".contains(&directive.conversion),
        None => true,
    }
}

fn convert(conversion: u8, time: &tm, zone: &str) -> Option<Field> {
    let text = |text: &str| Field::Text(text.into());
    let zeros = |digits, value: i64| Field::Number { value, digits, padding: b'0' };
    let spaces = |digits, value: i64| Field::Number { value, digits, padding: b'_' };

    let year = i64::from(time.tm_year) + i64::from(BASE_YEAR);
    let [month, day, day_of_year, weekday] = [time.tm_mon, time.tm_mday, time.tm_yday, time.tm_wday].map(i64::from);
    let [hour, minute, second] = [time.tm_hour, time.tm_min, time.tm_sec].map(i64::from);
    let hour_of_twelve = (hour + 11) % 12 + 1;
    let days_since_monday = (weekday + 6) % 7;
    let (iso_year, iso_week) = iso_week(year, day_of_year - days_since_monday);

    Some(match conversion {
        b'a' => text(&WEEKDAYS[weekday as usize][..SHORT_LENGTH]),
        b'A' => text(WEEKDAYS[weekday as usize]),
        b'b' | b'h' => text(&MONTHS[month as usize][..SHORT_LENGTH]),
        b'B' => text(MONTHS[month as usize]),
        b'C' => zeros(1, year.div_euclid(100)),
        b'd' => zeros(2, day),
        b'e' => spaces(2, day),
        b'g' => zeros(2, iso_year.rem_euclid(100)),
        b'G' => zeros(1, iso_year),
        b'H' => zeros(2, hour),
        b'I' => zeros(2, hour_of_twelve),
        b'j' => zeros(3, day_of_year + 1),
        b'k' => spaces(2, hour),
        b'l' => spaces(2, hour_of_twelve),
        b'm' => zeros(2, month + 1),
        b'M' => zeros(2, minute),
        b'n' => text("\n"),
        b'p' | b'P' => text(if hour < 12 { "AM" } else { "PM" }),
        b's' => {
            let days = calendar::days_since_epoch(year, day_of_year);
            text(&(((days * 24 + hour) * 60 + minute) * 60 + second).to_string())
        }
        b'S' => zeros(2, second),
        b't' => text("\t"),
        b'u' => zeros(1, days_since_monday + 1),
        b'U' => zeros(2, (day_of_year - weekday + 7) / 7),
        b'V' => zeros(2, iso_week),
        b'w' => zeros(1, weekday),
        b'W' => zeros(2, (day_of_year - days_since_monday + 7) / 7),
        b'y' => zeros(2, year.rem_euclid(100)),
        b'Y' => zeros(1, year),
        b'z' => zeros(4, 0),
        b'Z' => text(zone),
        b'%' => text("%"),
        _ => Field::Text(format(calendar::expansion(conversion)?, time, zone, usize::MAX)?),
    })
}

/// The year and the week of ISO 8601, for the week whose Monday is this day of the year. Its Thursday decides.
fn iso_week(year: i64, monday: i64) -> (i64, i64) {
    let length_of = |year| calendar::days_before_month(year, MONTHS.len());
    let thursday = monday + 3;
    if thursday < 0 {
        (year - 1, (thursday + length_of(year - 1)) / 7 + 1)
    } else if thursday >= length_of(year) {
        (year + 1, 1)
    } else {
        (year, thursday / 7 + 1)
    }
}

fn change_case(directive: &Directive, text: Vec<u8>) -> Vec<u8> {
    match (directive.conversion, directive.is_other_case) {
        (b'P', _) | (b'p' | b'Z', true) => text.to_ascii_lowercase(),
        (b'a' | b'A' | b'b' | b'B' | b'h', true) => text.to_ascii_uppercase(),
        _ if directive.is_upper_case => text.to_ascii_uppercase(),
        _ => text,
    }
}

fn write_number(directive: &Directive, value: i64, digits: usize, usual_padding: u8, out: &mut Vec<u8>) {
    let width = digits.max(directive.width);
    let text = match directive.padding.unwrap_or(usual_padding) {
        b'0' => format!("{value:0width$}"),
        b'_' => format!("{value:width$}"),
        _ => value.to_string(),
    };
    write_text(directive, text.into(), out);
}

fn write_text(directive: &Directive, text: Vec<u8>, out: &mut Vec<u8>) {
    let filler = if directive.padding == Some(b'0') { b'0' } else { b' ' };
    out.extend(std::iter::repeat_n(filler, directive.width.saturating_sub(text.len())));
    out.extend(text);
}
