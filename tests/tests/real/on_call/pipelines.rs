//! Pipelines under the commands of whoever is on call: `deploy`, `diff`, `state`, `dead-letters` and `replay`.

use weir_tests::*;

use super::{await_state, rig, start_host, verdicts, weir};

fn write(rig: &Rig, divisor: &str, group: &str) {
    let part = |name: &str, stages: &str| {
        format!(
            "{{ type: stream, name: {name}, fromTopic: {}, toTopic: {}, pipeline: [{stages}] }}",
            rig.name("in"),
            rig.name(name)
        )
    };
    let sums = part(
        "sums",
        &format!("{{ $group: {{ _id: $k, total: {{ $sum: {{ $divide: [$n, {divisor}] }} }} }}, {group} }}"),
    );
    let copies = part("copies", "../lib/copy.yaml");
    rig.write("lib/copy.yaml", "- $jslt: scripts/copy.jslt");
    rig.write("lib/scripts/copy.jslt", "import \"../mark.jslt\" as mark\nmark(.)");
    rig.write("lib/mark.jslt", "{\"isCopy\": true}");
    let list = format!(
        "- {{ application: app, version: '1', parts: [{sums}] }}\n\
         - {{ application: other, version: '1', parts: [{copies}] }}"
    );
    rig.write("apps/application.yaml", list);
}

#[test]
fn a_pipeline_in_a_list_is_deployed_compared_looked_into_and_replayed() {
    let rig = rig();
    rig.topics(&["in", "sums", "copies"], 2);
    write(&rig, "$by", "");
    weir(&rig, "deploy apps").succeeded();
    let _host = start_host(&rig);
    await_state(&rig, "running");

    rig.send("in", [1, 2, 0].map(|by| json!({"_id": "m", "k": "a", "n": 6, "by": by})));
    assert_eq!(field(&rig.values("sums", 2), "total"), json!([6, 9]));
    assert_eq!(field(&rig.values("copies", 3), "isCopy"), json!([true, true, true]));
    let state = weir(&rig, "state app sums.group a --json").json();
    assert_has(&state["items"][0].to_string(), &["9"]);
    rig.records("weir.app.dead-letters", 1);
    assert_eq!(weir(&rig, "dead-letters app --part sums --show").succeeded().lines().len(), 1);

    write(&rig, "1", "");
    weir(&rig, "deploy apps").failed(1, &["`sums.group` changes `total`", "`stateVersion` beside the stage"]);
    write(&rig, "1", "stateVersion: 2");
    weir(&rig, "diff apps").failed(2, &["--application"]);
    assert_eq!(verdicts(&weir(&rig, "diff apps --application app --json").json()), [1, 1, 0, 1]);

    weir(&rig, "deploy apps").succeeded();
    assert_eq!(weir(&rig, "replay app --part sums --json").json()["sent"], 1);
    assert_eq!(field(&rig.values("sums", 3), "total"), json!([6, 9, 6]));
}
