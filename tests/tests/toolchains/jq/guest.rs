//! Runs cases in weir.

use weir_tests::*;

use super::case::{self, CASES_PER_PROGRAM, Case, LIST_RESULTS};

/// Starts an application with a part for each program. Part `i` reads `in<i>` and writes `out<i>`.
fn start(rig: &Rig, cases: &[Case], around: &str) -> Host {
    let mut parts = Vec::new();
    for (index, cases) in cases.chunks(CASES_PER_PROGRAM).enumerate() {
        let [from, to] = ["in", "out"].map(|topic| format!("{topic}{index}"));
        rig.topics(&[&from, &to], 1).send(&from, case::messages(cases).map(Record::of));
        rig.write(&format!("apps/app/p{index}.jq"), case::program(cases, around));
        parts.push(format!("{{ type: stream, name: p{index}, fromTopic: {from}@, toTopic: {to}@, jq: p{index}.jq }}"));
    }
    rig.configure("limits.logRate = 100000").application("app", &format!("parts: [{}]", parts.join(", ")));
    let host = rig.run();

    let count_handled = || {
        let counts = host.counts("app").into_iter();
        counts.filter(|(name, _)| name.ends_with(".in")).map(|(_, count)| count as usize).sum::<usize>()
    };
    until_equal(count_handled, cases.len());
    host
}

pub fn results(cases: &[Case]) -> Vec<Value> {
    let rig = Rig::embedded();
    let _host = start(&rig, cases, LIST_RESULTS);
    if let Some(letter) = rig.read("weir.app.dead-letters").first() {
        panic!("{}: {}", letter.json(), letter.header("weir.error"));
    }
    let chunks = cases.chunks(CASES_PER_PROGRAM).enumerate();
    let outputs = chunks.flat_map(|(index, cases)| rig.values(&format!("out{index}"), cases.len()));
    outputs.map(|mut output| output["results"].take()).collect()
}

/// Lets the cases' errors fail their messages. Returns the errors in the dead letters, and the host's log.
pub fn failures(cases: &[Case]) -> (Vec<String>, String) {
    let rig = Rig::embedded();
    let host = start(&rig, cases, "run | empty");
    let errors = rig.read("weir.app.dead-letters").iter().map(|letter| letter.header("weir.error")).collect();
    (errors, host.stop())
}
