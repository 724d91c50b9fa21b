//! `weir test` with scripts that need a guest, and its flags. The host's unit tests have the rest.

use std::fs;

use weir_tests::*;

/// 2026-01-01T00:00:00Z, at which a script's clock starts.
const START: i64 = 1_767_225_600_000;
const DAY: i64 = 86_400_000;

fn alarm() -> Rig {
    let rig = Rig::embedded();
    rig.stream("component: alarm.wasm, stateful: true");
    rig
}

#[test]
fn a_payment_is_summed_once_its_window_has_closed() {
    let rig = Rig::embedded();
    rig.application(
        "app",
        "parts:
          - { type: window, name: spend, fromTopic: payments, by: $card, size: 5m, grace: 10s, time: $paidAt,
              compute: { payments: count, total: { sum: $amount }, largest: { max: $amount } }, toTopic: spend }",
    );
    let script = "\
- send: { topic: payments, key: c1, value: { card: c1, amount: 5, paidAt: 1767225600000 }, headers: { a: b },
          timestamp: 2026-01-01T00:00:00Z }
- advance: 6m
- expect: { topic: spend, key: c1, value: { _id: c1, start: 1767225600000, end: 1767225900000, value: { total: 5 } } }
- expect: { topic: spend, nothing: true }
";
    rig.write("apps/app/test/script.yaml", format!("\u{feff}{}", script.replace('\n', "\r\n")));
    assert_eq!(rig.weir(&["test", "apps"]).succeeded().out, "passed apps/app/test\n");

    rig.write("apps/app/test/script.yaml", script.replace("total: 5", "total: 6"));
    let report = rig.weir(&["test", "apps"]).failed(1, &["1 of 1 cases failed"]).out;
    assert_has(&report, &["apps/app/test/script.yaml:4", "00:06:00Z", "value.value.total is 5, not 6"]);
    rig.write("apps/app/test/script.yaml", script.replace("6m", "six"));
    rig.weir(&["test", "apps"]).failed(2, &["script.yaml:3", "a duration such as"]);
}

#[test]
fn timers_that_set_themselves_again_fire_once_for_each_period_and_at_their_times() {
    let rig = alarm();
    let first = START + DAY;
    let timers = format!("[after, clock, {DAY}, {{ again: {DAY} }}], [at, record, {first}, {{ again: {DAY} }}]");
    // Record time goes on only once the topic has been quiet for `idle`, so its timer is 5 s behind the other.
    let script = format!(
        "
        - send: {{ topic: in, key: a, value: {{ do: [{timers}] }} }}
        - advance: 1d
        - expect: {{ topic: out, key: a, value: {{ fired: clock, time: {first} }} }}
        - advance: 4999ms
        - expect: {{ topic: out, nothing: true }}
        - advance: 1ms
        - expect: {{ topic: out, key: a, value: {{ fired: record }}, timestamp: {first} }}
        - advance: 365d
        - expect: {{ topic: out, value: {{ fired: clock }} }}
        - expect: {{ topic: out, value: {{ fired: record }} }}"
    );
    rig.write("apps/app/test/script.yaml", script);
    rig.write("apps/app/test/expected.yaml", "counts: { p.in: 1, p.timer: 732, p.out: 732 }");
    rig.weir(&["test", "apps"]).succeeded();
}

#[test]
fn state_expires_by_the_script_s_clock() {
    let rig = alarm();
    let script = format!(
        "
        - send: {{ topic: in, key: a, value: {{ do: [[put, k, 1, {DAY}]] }} }}
        - advance: {}
        - send: {{ topic: in, key: a, value: {{ do: [[scan, k]] }} }}
        - expect: {{ topic: out, value: {{ scanned: [[k, 1]] }} }}
        - advance: 1ms
        - send: {{ topic: in, key: a, value: {{ do: [[scan, k]] }} }}
        - expect: {{ topic: out, value: {{ scanned: [] }} }}",
        DAY - 1
    );
    rig.write("apps/app/test/script.yaml", script);
    rig.weir(&["test", "apps"]).succeeded();
}

#[test]
fn one_case_can_be_run_and_updated_alone() {
    let rig = Rig::embedded();
    rig.stream("");
    for case in ["refund", "late/refund"] {
        rig.write(&format!("apps/app/test/{case}/topics/from/in/1.json"), r#"{"n":1}"#);
    }
    rig.weir(&["test", "apps", "--case", "refnud"]).failed(2, &["no case is named `refnud`; did you mean `refund`?"]);
    rig.weir(&["test", "apps", "--case", "refund"]).failed(2, &["expects nothing", "--update"]);

    let written = "apps/app/test/refund/topics/to/out/1.json";
    let updated = rig.weir(&["test", "apps", "--case", "refund", "--update"]).succeeded();
    assert_eq!(updated.out, format!("passed apps/app/test/refund\n  wrote {written}\n"));
    assert_eq!(fs::read_to_string(rig.path(written)).unwrap(), "{\n  \"n\": 1\n}\n");
    rig.weir(&["test", "apps", "--case", "apps/app/test/refund/"]).succeeded();
    rig.weir(&["test", "apps", "--case", "late/refund"]).failed(2, &["expects nothing"]);
}

#[test]
fn an_update_writes_no_secret() {
    let rig = Rig::embedded();
    rig.configure("shared.token = hunter2hunter2");
    rig.application(
        "app",
        "parameters: { TOKEN: 'config:token' }\n\
         parts: [{ type: stream, name: p, fromTopic: in, toTopic: out, component: puppet.wasm, \
                   settings: { mark: '${TOKEN}' } }]",
    );
    rig.write("apps/app/test/topics/from/in/1.json", "{}");
    rig.weir(&["test", "apps", "--update"]).failed(1, &["1.json would hold a secret"]);
    assert!(!rig.path("apps/app/test/topics/to").exists());
}
