//! Plans the edit after which `expected.yaml` has the counts, event traces and metrics that came.
//!
//! Only a field that is there and does not match is written anew. `logs` never is, since its entries are parts of lines
//! that a person has picked.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::document::yaml;
use crate::project::test::case::Expected;
use crate::project::test::files::YamlFile;
use crate::project::test::observed::Observed;
use crate::project::test::{compare, metrics};

/// Gives the file and its new text, if it must change.
pub fn plan(expected: &Expected, observed: &Observed) -> Option<(PathBuf, String)> {
    let file = expected.file.as_ref()?;
    let changes = [
        compare::check_counts(expected, observed).map(|_| ("counts", json!(observed.counts))),
        compare::check_event_traces(expected, observed).map(|_| ("traces", seen_traces(expected, observed))),
        compare::check_metrics(expected, observed)
            .map(|_| ("metrics", metrics::side_by_side(&expected.metrics, &observed.totals).1.into())),
    ];
    let changes = Vec::from_iter(changes.into_iter().flatten());
    if changes.is_empty() {
        return None;
    }

    let path = &file.root.at.file;
    let mut root = file.root.to_json();
    for (name, value) in &changes {
        root[name] = value.clone();
    }
    // Lines cannot be replaced in every way of writing YAML, such as where an alias needs one of them.
    let reads_right = |text: &String| yaml::parse(text, path, text.len()).is_ok_and(|read| read.to_json() == root);
    let text = replace_lines(file, &changes).filter(reads_right).unwrap_or_else(|| format!("{root:#}\n"));
    Some((path.to_path_buf(), text))
}

/// The nth event trace of a name has its payload if the nth that the case lists has one.
fn seen_traces(expected: &Expected, observed: &Observed) -> Value {
    let mut listed = Vec::from_iter(expected.traces.iter().flatten());
    let traces = observed.events().map(|event| {
        let counterpart = listed.iter().position(|trace| trace["name"] == event.name).map(|index| listed.remove(index));
        let has_payload = counterpart.is_some_and(|trace| trace.get("payload").is_some());
        if has_payload { compare::with_payload(&event) } else { event.name.into() }
    });
    traces.collect()
}

/// Replaces the lines of the changed fields, and so keeps the others with their comments.
///
/// Gives none unless each field starts a line, which in JSON they do not.
fn replace_lines(file: &YamlFile, changes: &[(&str, Value)]) -> Option<String> {
    let lines = Vec::from_iter(file.text.lines());
    let mut fields = Vec::new();
    for (name, node) in file.root.entries().ok()? {
        let start = node.at.line.checked_sub(1)?;
        lines.get(start).filter(|line| line.starts_with(name))?;
        fields.push((start, name));
    }

    let mut new_lines = Vec::from_iter(lines.iter().map(|line| format!("{line}\n")));
    let mut next_start = lines.len();
    for (start, name) in fields.into_iter().rev() {
        if let Some((_, value)) = changes.iter().find(|(changed, _)| changed == name) {
            // The comments and empty lines before the next field are about that one.
            let is_own = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
            let last = start + lines.get(start..next_start)?.iter().rposition(is_own)?;
            new_lines.splice(start..=last, [yaml_field(name, value)]);
        }
        next_start = start;
    }
    Some(new_lines.concat())
}

/// A field at the top of a file, with a line for each of its items or members.
fn yaml_field(name: &str, value: &Value) -> String {
    let lines: String = match value {
        Value::Array(items) => items.iter().map(|item| format!("  - {}\n", yaml_value(item))).collect(),
        Value::Object(members) => members.iter().map(|member| format!("  {}\n", yaml_member(member))).collect(),
        _ => String::new(),
    };
    if lines.is_empty() { format!("{name}: {value}\n") } else { format!("{name}:\n{lines}") }
}

/// A value on one line, with quotes only where they may be needed.
fn yaml_value(value: &Value) -> String {
    match value {
        Value::String(text) => yaml_text(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(yaml_value)).join(", ")),
        Value::Object(members) if !members.is_empty() => {
            format!("{{ {} }}", Vec::from_iter(members.iter().map(yaml_member)).join(", "))
        }
        other => other.to_string(),
    }
}

fn yaml_member((name, value): (&String, &Value)) -> String {
    format!("{}: {}", yaml_text(name), yaml_value(value))
}

fn yaml_text(text: &str) -> String {
    let is_name = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let is_keyword = ["null", "true", "false"].contains(&text.to_ascii_lowercase().as_str());
    if is_name && !is_keyword { text.into() } else { json!(text).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::random;

    #[test]
    fn a_field_reads_back_as_it_was_written() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let object = random::object(random, 2);
            for value in [json!([object, "a.b", "True", "1", "a: b", "", [], {}]), json!([]), object] {
                let text = yaml_field("field", &value);
                let root = yaml::parse(&text, "a.yaml".as_ref(), 0).unwrap();
                assert_eq!(root.to_json()["field"], value, "{text}");
            }
        }
    }
}
