//! The names that Prometheus gives to OpenTelemetry's metrics and labels, as the Collector translates them.

/// The UCUM units that become a word in a name. Any other stays as it is.
const UNIT_WORDS: [(&str, &str); 26] = [
    ("d", "days"),
    ("h", "hours"),
    ("min", "minutes"),
    ("s", "seconds"),
    ("ms", "milliseconds"),
    ("us", "microseconds"),
    ("ns", "nanoseconds"),
    ("By", "bytes"),
    ("KiBy", "kibibytes"),
    ("MiBy", "mebibytes"),
    ("GiBy", "gibibytes"),
    ("TiBy", "tibibytes"),
    ("KBy", "kilobytes"),
    ("MBy", "megabytes"),
    ("GBy", "gigabytes"),
    ("TBy", "terabytes"),
    ("m", "meters"),
    ("V", "volts"),
    ("A", "amperes"),
    ("J", "joules"),
    ("W", "watts"),
    ("g", "grams"),
    ("Cel", "celsius"),
    ("Hz", "hertz"),
    ("%", "percent"),
    ("1", ""),
];
/// The same for what follows a slash.
const PER_UNIT_WORDS: [(&str, &str); 7] =
    [("s", "second"), ("m", "minute"), ("h", "hour"), ("d", "day"), ("w", "week"), ("mo", "month"), ("y", "year")];

/// The name of a metric's family. A counter's samples add `_total` to it.
pub fn family_name(name: &str, unit: &str, is_counter: bool) -> String {
    let (main_unit, per_unit) = unit.split_once('/').unwrap_or((unit, ""));
    let main_suffix = unit_word(main_unit, &UNIT_WORDS);
    let per_suffix = unit_word(per_unit, &PER_UNIT_WORDS).map(|word| format!("per_{word}"));

    let mut name_words: Vec<_> = words(name).collect();
    for suffix in main_suffix.iter().chain(&per_suffix) {
        if !name_words.contains(&suffix.as_str()) {
            name_words.push(suffix);
        }
    }
    if is_counter {
        name_words.retain(|word| *word != "total");
    }
    name_words.join("_")
}

pub fn label_name(name: &str) -> String {
    Vec::from_iter(words(name)).join("_")
}

/// A unit in braces, such as `{record}`, adds nothing to a name.
fn unit_word(unit: &str, known: &[(&str, &str)]) -> Option<String> {
    if unit.contains(['{', '}']) {
        return None;
    }
    let word = known.iter().find(|(symbol, _)| *symbol == unit).map_or(unit, |(_, word)| word);
    Some(label_name(word)).filter(|word| !word.is_empty())
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gains_its_unit_unless_it_has_that() {
        for (name, unit, expected) in [
            ("app.my-shop.revenue", "EUR", "app_my_shop_revenue_EUR"),
            ("app.a.wait", "ms", "app_a_wait_milliseconds"),
            ("app.a.seconds__waited", "s", "app_a_seconds_waited"),
            ("app.a.orders", "{order}", "app_a_orders"),
            ("app.a.speed", "km/h", "app_a_speed_km_per_hour"),
            ("app.a.rate", "1/s", "app_a_rate_per_second"),
            ("app.a.total_paid", "1", "app_a_paid"),
        ] {
            assert_eq!(family_name(name, unit, true), expected);
        }
        assert_eq!(family_name("app.a.total", "%", false), "app_a_total_percent");
    }
}
