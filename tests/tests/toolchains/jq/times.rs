//! Generates cases for `strftime` and `strptime`, which are weir's own code.

use fastrand::Rng;
use weir_tests::json;

use super::case::Case;

const CONVERSIONS: &str = "aAbBcCdDeFgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%";
const SEPARATORS: [&str; 8] = ["", "", " ", " ", "-", ":", "T", "é"];
/// Pieces of text that a formatted time does not have.
const STRAY_TEXT: [&str; 12] = [" ", "0", "9", "31", "366", "Z", "+02", "+02:00", "-0560", ":", "mAy", "pm"];

pub fn case(random: &mut Rng) -> Case {
    let seconds = match random.u8(..8) {
        0 => random.i64(-70_000_000_000..300_000_000_000),
        // Around the turn of a year, where weeks are hardest.
        1 | 2 => random.i64(0..60) * 31_556_952 + random.i64(-500_000..500_000),
        _ => random.i64(-1_000_000_000..4_000_000_000),
    };
    let is_formatting = random.u8(..3) == 0;
    let mut format = String::new();
    for index in 0..random.u8(1..6) {
        // Through a fault of its own, glibc parses no second conversion with `O`.
        let modifiers: &[&str] = if is_formatting || index == 0 { &["E", "O"] } else { &[""] };
        let unknown_conversions = if is_formatting { "fqNL:+" } else { "" };
        format += &directive(random, modifiers, unknown_conversions);
        format += random.choice(SEPARATORS).unwrap();
    }

    if !is_formatting {
        // Through others, it misreads a year or a century with `E`.
        format = format.replace("Ey", "y").replace("EY", "Y").replace("EC", "C");
    }

    let filter = if is_formatting {
        ".format as $f | .seconds | strftime($f), strflocaltime($f), (gmtime | ., mktime), localtime, todate"
    } else {
        // For a week or a day that is outside its year, glibc makes up a date, and weir gives an error.
        // In the year 0, glibc's weekdays are one off until March.
        r#". as {$format, $at, $stray} | .seconds | strftime($format)
        | (., (select($format | test("[UW]") | not) | .[:$at] + $stray + .[$at + 1:]))
        | try strptime($format) catch empty
        | select(.[0] != 0 and (.[7] | IN(range(365)) or ($format | test("[UWj]") | not)))"#
    };
    let input =
        json!({"seconds": seconds, "format": format, "at": random.u8(..12), "stray": random.choice(STRAY_TEXT)});
    Case { filter: filter.into(), input: input.to_string() }
}

fn directive(random: &mut Rng, modifiers: &[&'static str], unknown_conversions: &str) -> String {
    let mut sometimes =
        |choices: &[&'static str]| if random.u8(..6) == 0 { random.choice(choices).unwrap() } else { "" };
    let options = [sometimes(&["_", "-", "0", "^", "#", "^_"]), sometimes(&["1", "6", "12"]), sometimes(modifiers)];
    let conversions: Vec<_> = CONVERSIONS.chars().chain(unknown_conversions.chars()).collect();
    format!("%{}{}", options.concat(), random.choice(conversions).unwrap())
}
