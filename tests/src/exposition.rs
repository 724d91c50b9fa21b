//! Reads Prometheus' text format.

use serde_json::{Value, json};

/// Each sample's labels, with its name as `__name__`, and its value.
pub(crate) fn parse(text: &str) -> Vec<(Value, f64)> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(parse_sample).collect()
}

fn parse_sample(line: &str) -> (Value, f64) {
    let (series, value) = line.rsplit_once(' ').unwrap();
    let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
    let mut labels = json!({"__name__": name});
    while let Some((label, from_quote)) = rest.split_once('=') {
        // The format's three escapes are also JSON's.
        let mut texts = serde_json::Deserializer::from_str(from_quote).into_iter::<String>();
        labels[label.trim_start_matches(',')] = texts.next().unwrap().unwrap().into();
        rest = &from_quote[texts.byte_offset()..];
    }
    (labels, value.parse().unwrap())
}
