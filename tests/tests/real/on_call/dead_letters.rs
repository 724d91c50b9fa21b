//! `weir dead-letters`, and `weir replay` with a filter.

use weir_tests::*;

use super::{rig, weir};

fn write(rig: &Rig, is_mended: bool) {
    let check = if is_mended { "." } else { "if .fault then error(.fault) else . end" };
    let part = |name| format!("{{ type: stream, name: {name}, fromTopic: {name}@, toTopic: out@, jq: '{check}' }}");
    rig.application("app", &format!("version: '{is_mended}'\nparts: [{}, {}]", part("a"), part("b")));
}

#[track_caller]
fn open(rig: &Rig) -> Vec<(String, String, u64)> {
    let summary = weir(rig, "dead-letters app --json").json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let group = |it: &Value| (text(&it["part"]), text(&it["cause"]), it["count"].as_u64().unwrap());
    summary["groups"].as_array().unwrap().iter().map(group).collect()
}

#[test]
fn letters_are_grouped_by_cause_and_those_that_a_filter_leaves_out_stay_open() {
    // More than a replay could list one by one.
    const EACH: u64 = 12_000;
    let rig = rig();
    rig.topics(&["a", "b", "out"], 1);
    write(&rig, false);
    let host = rig.run();
    let fault = |n: u64| {
        if n.is_multiple_of(2) { format!("no price in order {n}") } else { format!("card \"c{n}\" has expired") }
    };
    rig.send("a", (0..=2 * EACH).map(|n| json!({"n": n, "fault": fault(n)})));
    rig.records("weir.app.dead-letters", 2 * EACH as usize + 1);
    let since = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    rig.send("b", [json!({"_id": "k", "n": -1, "fault": "no price in order 7"})])
        .records("weir.app.dead-letters", 2 * EACH as usize + 2);

    let group = |part: &str, cause: &str, count| (part.to_owned(), format!("jq: {cause}"), count);
    let [price, card, other] = [
        group("a", "no price in order …", EACH + 1),
        group("a", "card … has expired", EACH),
        group("b", "no price in order …", 1),
    ];
    assert_eq!(open(&rig), [price, card.clone(), other.clone()]);
    assert_has(
        &weir(&rig, "dead-letters app").succeeded().out,
        &["FIRST", "12001", "example  {", "no price in order 24000"],
    );
    let shown = weir(&rig, &format!("dead-letters app --show --since {since}")).succeeded().lines();
    assert_eq!((shown.len(), &shown[0]["key"], &shown[0]["value"]["n"]), (1, &json!("k"), &json!(-1)));

    write(&rig, true);
    host.says(&["swaps"]);
    let rehearsal = weir(&rig, "replay app --error price --dry-run --json").json();
    assert_eq!((&rehearsal["parts"], open(&rig).len()), (&json!({"a": EACH + 1, "b": 1}), 3));
    assert_eq!(weir(&rig, "replay app --part a --error price --json").json()["sent"], EACH + 1);
    assert_eq!(open(&rig), [card, other.clone()]);
    assert_eq!(weir(&rig, "replay app --part a --error price --json").json()["sent"], 0);

    weir(&rig, "dead-letters app --drop --error expired").failed(1, &["12,000 dead letters", "--yes"]);
    assert_eq!(weir(&rig, "dead-letters app --drop --error expired --yes --json").json()["dropped"], EACH);
    assert_eq!(open(&rig), [other]);

    assert_eq!(weir(&rig, "replay app --json").json()["sent"], 1);
    assert_eq!(open(&rig), []);
    let mut numbers = Vec::from_iter(rig.values("out", EACH as usize + 2).iter().map(|it| it["n"].as_i64().unwrap()));
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter([-1].into_iter().chain((0..=2 * EACH as i64).step_by(2))));
    host.stop();
}
