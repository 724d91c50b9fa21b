//! Changes of a manifest, over backlogs and over state.

mod deploys;
mod graphs;
pub mod operator;
mod probation;
mod sharing;
mod states;

use weir_tests::*;

/// Makes a stream add up each user's `amount`.
pub const COUNTER: &str = "component: keeper.wasm, stateful: true";

/// A manifest with these parts, each written without its braces.
pub fn manifest(version: usize, parts: &[&str]) -> String {
    let parts: Vec<_> = parts.iter().map(|part| format!("{{ {part} }}")).collect();
    format!("version: \"{version}\"\nparts: [{}]", parts.join(", "))
}

/// A stream from `in` to `out`.
pub fn stream(name: &str, fields: &str) -> String {
    format!("type: stream, name: {name}, fromTopic: in@, toTopic: out@, {fields}")
}

/// Records that a counter counts under one key.
pub fn visits(count: usize) -> Vec<Value> {
    vec![json!({"_id": "u", "user": "u", "amount": 1}); count]
}

/// Waits for a topic to have the messages numbered below `count`, once each.
#[track_caller]
pub fn assert_numbered(rig: &Rig, topic: &str, count: usize) {
    let mut numbers: Vec<_> = rig.values(topic, count).iter().map(|out| out["n"].as_u64().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..count as u64));
}

/// Waits for a topic to have a counter's outputs from 1 to `count`.
#[track_caller]
pub fn assert_counts_to(rig: &Rig, topic: &str, count: usize) {
    assert_eq!(field(&rig.values(topic, count), "sum"), (1..=count).collect::<Value>());
}

/// Waits until an application is at a version, and runs.
#[track_caller]
pub fn await_version(host: &Host, application: &str, version: usize) {
    let version = version.to_string();
    until(|| host.application(application), |app| app["version"] == *version && app["state"] == "running");
}
