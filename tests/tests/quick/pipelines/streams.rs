//! Stages that use the host: their state, timers, routes, telemetry and failures.

use weir_tests::*;

use super::{offline_stream, play};

#[test]
fn a_pipeline_with_state_counts_traces_and_measures_as_one_part() {
    let rig = offline_stream(
        "metrics: { seen: { type: counter, from: in }, given: { type: counter, from: out } },
         pipeline: [
           { $match: { n: { $gt: 0 } } },
           { $deduplicate: { expression: $_id, collection: c } },
           { $group: { _id: $k, total: { $sum: $n }, _corr: { $last: $_corr } } },
           { $log: { message: { $concat: ['sum of ', $_id] }, level: WARNING } } ]",
    );
    let send = |id, n| format!("- send: {{ topic: in, value: {{ _id: {id}, k: a, n: {n}, _corr: {} }} }}\n", uuid());
    let script = [send("x", 0), send("y", 2), send("y", 2), send("z", 3)].concat()
        + "- expect: { topic: out, key: a, value: { total: 2 } }\n\
           - expect: { topic: out, key: a, value: { total: 5 } }";
    let through = "p.in, p.deduplicate.in, p.group.in, p.out";
    let expected = format!(
        "counts: {{ p.in: 4, p.deduplicate.in: 3, p.group.in: 2, p.out: 2 }}
traces: [p.in, {through}, p.in, p.deduplicate.in, {through}]
logs: ['WARNING p: sum of a']
metrics: [{{ name: seen, value: 4 }}, {{ name: given, value: 2 }}]"
    );
    play(&rig, &script, &expected);
}

#[test]
fn a_batch_goes_out_when_it_is_full_or_its_time_is_over() {
    let rig =
        offline_stream("pipeline: [{ $per: { amount: 2, as: all, timeout: 1000 } }, { $set: { n: { $size: $all } } }]");
    let script = "
        - send: { topic: in, key: a, value: { n: 1 } }
        - advance: 900ms
        - send: { topic: in, key: null, value: { n: 2 } }
        - expect: { topic: out, value: { n: 2, all: [{ n: 1 }, { n: 2 }] } }
        - send: { topic: in, key: null, value: { n: 3 } }
        - advance: 999ms
        - expect: { topic: out, nothing: true }
        - advance: 1ms
        - expect: { topic: out, value: { n: 1, all: [{ n: 3 }] } }";
    play(&rig, script, "counts: { p.in: 3, p.per.in: 3, p.per.timer: 1, p.batch.in: 2, p.out: 2 }");
}

#[test]
fn delayed_messages_keep_their_keys_headers_and_order() {
    let rig = offline_stream("routes: { r: retry }, pipeline: [{ $delay: { duration: $wait, topic: $to } }]");
    let sends = (0..20).map(|n| {
        format!("- send: {{ topic: in, key: k, headers: {{ h: v{n} }}, value: {{ n: {n}, wait: 5000, to: retry }} }}\n")
    });
    let expects =
        (0..20).map(|n| format!("- expect: {{ topic: retry, key: k, headers: {{ h: v{n} }}, value: {{ n: {n} }} }}\n"));
    let middle = "\
- send: { topic: in, key: null, value: { wait: 1, to: retry } }
- send: { topic: in, value: { _id: now, wait: soon } }
- send: { topic: in, value: { _id: lost, wait: 1, to: elsewhere } }
- expect: { topic: out, key: now }
- expect: { topic: dead-letters, key: lost, headers: { weir.part: p.delay } }
- advance: 4999ms
- expect: { topic: retry, key: null }
- expect: { topic: retry, nothing: true }
- advance: 1ms
";
    let script = String::from_iter(sends.chain([middle.into()]).chain(expects));
    play(&rig, &script, "counts: { p.in: 23, p.delay.in: 23, p.delay.timer: 21, p.out: 22 }");
}

#[test]
fn a_case_without_a_script_waits_for_what_the_stages_hold() {
    let rig = offline_stream(
        "pipeline: [{ $per: { amount: 5, as: all, timeout: 60000 } },
                    { $delay: { duration: 86400000, topic: later } }]",
    );
    rig.write("apps/app/test/topics/from/in/1.json", r#"{"_id": "a"}"#);
    rig.write("apps/app/test/topics/to/later/1.json", r#"{"all": [{"_id": "a"}]}"#);
    rig.weir(&["test", "apps"]).succeeded();
}

#[test]
fn a_tombstone_passes_unless_a_stage_has_state() {
    let send = "- send: { topic: in, key: a, value: null }\n";
    let rig = offline_stream("pipeline: [{ $set: { a: 1 } }]");
    play(&rig, &format!("{send}- expect: {{ topic: out, key: a, value: null }}"), "counts: { p.in: 1, p.out: 1 }");
    let rig = offline_stream("pipeline: [{ $count: n }]");
    play(&rig, &format!("{send}- expect: {{ topic: dead-letters, key: a }}"), "logs: ['write `tombstones: drop`']");
    let rig = offline_stream("tombstones: drop, pipeline: [{ $count: n }]");
    play(&rig, &format!("{send}- expect: {{ topic: out, nothing: true }}"), "counts: { p.in: 1 }");
}

#[test]
fn a_failure_names_its_stage_and_keeps_the_messages_values_out_of_the_log() {
    let rig = Rig::embedded();
    rig.stream("pipeline: [{ $set: { a: 1 } },\n { $jq: '{n: .card | tonumber}' }]");
    let host = rig.send("in", [json!({"_id": "a", "card": "private"}), json!({"_id": "b", "card": "7"})]).run();
    assert_eq!(rig.values("out", 1), [json!({"n": 7})]);
    assert_has(
        &rig.records("weir.app.dead-letters", 1)[0].header("weir.error"),
        &["application.yaml:4", "$jq", "private"],
    );
    host.says(&["dead letters", "application.yaml:4", "$jq"]);
    assert!(!host.stop().contains("private"));
}

#[test]
fn a_join_is_on_any_expression_and_a_stage_looks_up_rows() {
    let rig = Rig::embedded();
    rig.application(
        "app",
        "parts:
          - { type: table, name: rates, fromTopic: rates }
          - { type: stream, name: looked-up, fromTopic: orders, toTopic: looked-up, tables: [rates],
              pipeline: [{ $count: n }, { $jq: '.rate = lookup(\"rates\"; \"EUR\").rate' }] }
          - { type: join, name: rated, toTopic: rated,
              left: { fromTopic: orders, on: { $toUpper: $currency } }, right: { table: rates } }
          - { type: join, name: paid, toTopic: paid, kind: outer, window: 1m,
              left: { fromTopic: orders, on: $lines.0.sku },
              right: { fromTopic: payments, on: { $concat: [$kind, '-', { $toString: { $divide: [2, $n] } }] } } }",
    );
    let script = "
        - send: { topic: rates, key: EUR, value: { rate: 2 } }
        - send: { topic: orders, value: { _id: o, currency: eur, lines: [{ sku: a-1 }] } }
        - expect: { topic: rated, key: EUR, value: { right: { rate: 2 } } }
        - expect: { topic: looked-up, value: { n: 1, rate: 2 } }
        - send: { topic: payments, value: { _id: p, kind: a, n: 2 } }
        - expect: { topic: paid, key: a-1, value: { _id: a-1, left: { _id: o }, right: { _id: p } } }
        - send: { topic: payments, value: { _id: q, kind: b, n: 1 } }
        - send: { topic: payments, value: { _id: r, kind: b, n: 0 } }
        - expect: { topic: dead-letters, key: r }
        - advance: 1h
        - expect: { topic: paid, key: b-2, value: { _id: b-2, left: null, right: { _id: q } } }
        - expect: { topic: paid, nothing: true }";
    play(&rig, script, "logs: [zero]");
}

#[test]
fn a_window_sums_up_a_pipelines_groups_with_a_pipeline() {
    let rig = Rig::embedded();
    rig.application(
        "app",
        "parts:
          - { type: stream, name: p, fromTopic: in, pipeline: [{ $count: n }] }
          - { type: window, name: w, fromStream: p, toTopic: out, size: 1m,
              reducer: [{ $replaceWith: { sum: { $add: [{ $ifNull: [$state.sum, 0] }, $message.n] } } }] }",
    );
    let script = "- send: { topic: in, value: {} }\n".repeat(3)
        + "- advance: 1h\n- expect: { topic: out, key: all, value: { value: { sum: 6 } } }";
    play(&rig, &script, "counts: { p.in: 3, p.count.in: 3, p.out: 3, w.in: 3, w.out: 1 }");
}

#[test]
fn log_and_trace_stages_log_at_info_and_pass_the_message_on() {
    let rig = offline_stream(
        "pipeline: [{ $log: { message: $a, attributes: { n: $n }, application: ignored } },
                    { $trace: $b }, { $trace: null }]",
    );
    let script = "- send: { topic: in, value: { a: one, b: two, n: 3 } }\n- expect: { topic: out, value: { n: 3 } }";
    play(&rig, script, r#"logs: ['INFO p: one', 'INFO p: two', 'INFO p: {"a":"one"']"#);
}
