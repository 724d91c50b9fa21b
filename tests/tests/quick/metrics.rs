//! Declared metrics, and the age of messages.

use std::collections::BTreeMap;
use std::time::SystemTime;

use weir_tests::collector::Collector;
use weir_tests::trace_context::{OutsideSpan, span_of};
use weir_tests::*;

/// Writes the application of [`Rig::stream`], from fields that may span several lines.
fn stream(rig: &Rig, fields: &str) {
    rig.stream(&fields.replace('\n', " "));
}

/// Waits until a metric has just these series, each named by its labels between `part` and those of the resource.
#[track_caller]
fn assert_series(host: &Host, name: &str, expected: &[(&str, f64)]) {
    let own_labels = |labels: &str| {
        let (_, after_part) = labels.split_once(r#"part="p","#).unwrap();
        after_part.split("service_name=").next().unwrap().trim_end_matches(',').to_owned()
    };
    let observe =
        || BTreeMap::from_iter(host.series(name, &[]).iter().map(|(labels, value)| (own_labels(labels), *value)));
    until_equal(observe, BTreeMap::from_iter(expected.iter().map(|(labels, value)| (labels.to_string(), *value))));
}

/// Waits until the measurements that were left out are these, by reason.
#[track_caller]
fn assert_refused(host: &Host, expected: &[(&str, u64)]) {
    for (reason, count) in expected {
        until_equal(|| host.metric("weir_measurements_refused_total", &[&format!("reason=\"{reason}\"")]), *count);
    }
    assert_eq!(host.series("weir_measurements_refused_total", &[]).len(), expected.len());
}

#[test]
fn the_host_measures_inputs_and_outputs_exactly_and_a_bad_value_fails_nothing() {
    let rig = Rig::embedded();
    stream(
        &rig,
        "jq: 'if .fail then error else select(.drop | not) end', metrics: {
           seen: { type: counter, from: in },
           revenue: { type: counter, from: out, value: $total, unit: EUR, labels: { country: $customer.country } } }",
    );
    let order = |total: Value, country: Value| json!({"total": total, "customer": {"country": country}});
    let long = "é".repeat(200);
    rig.send("in", vec![order(json!(0.1), json!("NL")); 10]);
    rig.send("in", [order(json!(2), json!(7.0)), order(json!(3), Value::Null), order(json!(4), json!(long))]);
    rig.send("in", [json!(-1), json!("5"), json!(1e30), Value::Null].map(|total| order(total, json!("NL"))));
    rig.send("in", [json!({"total": 100, "drop": true}), json!({"total": 100, "fail": true})]);
    let host = rig.send("in", [Record { value: None, ..Record::of("") }]).run();

    host.counted("app", &[("p.in", 20), ("p.out", 18)]);
    assert_series(&host, "app_app_seen_total", &[("", 19.0)]);
    let cut = format!("country=\"{}\"", &long[..256]);
    let revenue = [(r#"country="NL""#, 1.0), (r#"country="7""#, 2.0), (r#"country="""#, 3.0), (&cut, 4.0)];
    assert_series(&host, "app_app_revenue_EUR_total", &revenue);
    assert_refused(&host, &[("negative", 1), ("not-a-number", 1), ("too-large", 1), ("missing", 1)]);
    assert_eq!(host.metric("weir_limits_passed_total", &[r#"limit="label""#]), 1);
    host.says(&["WARNING app [p]", "\"revenue\"", "negative"]);
}

#[test]
fn a_guest_records_only_what_is_declared_for_it_and_only_for_inputs_that_succeed() {
    let rig = Rig::embedded();
    stream(
        &rig,
        "jq: 'record(.name; .value; .labels) | if .fail then error else . end', metrics: {
           refunds: { type: counter, labels: [reason] },
           orders: { type: counter, from: out } }",
    );
    let call = |name: &str, value: Value, labels: Value| json!({"name": name, "value": value, "labels": labels});
    let forged = json!({"reason": "late", "application": "other", "part": "q", "instance": "i"});
    rig.send("in", [call("refunds", json!(12.5), json!({"reason": "late"})), call("refunds", json!(1), forged)]);
    rig.send(
        "in",
        [
            call("refunds", json!(2), json!({})),
            call("refunds", json!(-2), json!({})),
            call("refunds", json!("x"), json!({})),
        ],
    );
    rig.send("in", [call("orders", json!(100), json!({})), call("unheard-of", json!(1), json!({}))]);
    let host = rig.send("in", [json!({"name": "refunds", "value": 100, "labels": {}, "fail": true})]).run();

    host.counted("app", &[("p.in", 8), ("p.out", 7)]);
    assert_series(&host, "app_app_refunds_total", &[(r#"reason="late""#, 13.5), (r#"reason="""#, 2.0)]);
    assert_series(&host, "app_app_orders_total", &[("", 7.0)]);
    assert_refused(&host, &[("undeclared-label", 1), ("undeclared-metric", 2), ("negative", 1), ("not-a-number", 1)]);
}

#[test]
fn a_flood_of_label_values_overflows_its_own_metric_and_keeps_its_total() {
    let rig = Rig::embedded();
    stream(
        rig.configure("limits.series = 3"),
        "metrics: {
           by_id: { type: counter, from: in, labels: { id: $id } },
           by_kind: { type: counter, from: in, labels: { kind: $kind } } }",
    );
    let host = rig.send("in", (0..3).map(|id| json!({"id": id, "kind": "early"}))).run();
    assert_series(&host, "app_app_by_kind_total", &[(r#"kind="early""#, 3.0)]);

    rig.send("in", (2..3000).map(|id| json!({"id": id, "kind": "late"})));
    let by_id =
        [(r#"id="0""#, 1.0), (r#"id="1""#, 1.0), (r#"id="2""#, 2.0), (r#"otel_metric_overflow="true""#, 2997.0)];
    assert_series(&host, "app_app_by_id_total", &by_id);
    assert_series(&host, "app_app_by_kind_total", &[(r#"kind="early""#, 3.0), (r#"kind="late""#, 2998.0)]);
    assert_eq!(host.metric("weir_limits_passed_total", &[r#"limit="series""#]), 2997);
}

#[test]
fn a_total_goes_on_across_a_swap_and_starts_again_when_its_labels_change() {
    let rig = Rig::embedded();
    let deploy = |mark: u8, label: &str| {
        rig.stream(&format!(
            "jq: '.mark = {mark}', metrics: {{ n: {{ type: counter, from: out, labels: {{ {label}: $mark }} }} }}"
        ));
    };
    deploy(1, "a");
    let host = rig.send("in", [json!({})]).run();
    assert_series(&host, "app_app_n_total", &[(r#"a="1""#, 1.0)]);

    deploy(2, "b");
    assert_series(&host, "app_app_n_total", &[]);
    rig.send("in", [json!({})]);
    assert_series(&host, "app_app_n_total", &[(r#"b="2""#, 1.0)]);

    deploy(1, "a");
    assert_series(&host, "app_app_n_total", &[(r#"a="1""#, 1.0)]);
    rig.send("in", [json!({})]);
    assert_series(&host, "app_app_n_total", &[(r#"a="1""#, 2.0)]);
}

#[test]
fn every_kind_of_part_measures_what_enters_and_what_leaves_it() {
    let rig = Rig::embedded();
    let metrics = |value: &str| {
        format!(
            "metrics: {{ entered: {{ type: counter, from: in }}, left: {{ type: counter, from: out, value: {value} }} }}"
        )
    };
    rig.application(
        "app",
        &format!(
            "parts:
               - {{ type: merge, name: m, fromTopics: [a], {} }}
               - {{ type: join, name: j, left: {{ fromTopic: a, on: $on }}, right: {{ fromTopic: b, on: $on }}, {} }}
               - {{ type: aggregate, name: g, aggregateType: t, component: adder.wasm, commands: {{ add: {{}} }}, {} }}",
            metrics("$n"),
            metrics("$right.n"),
            metrics("$value"),
        ),
    );
    let command = |amount| json!({"_id": "x", "_type": "t", "_command": "add", "_corr": "c", "_jwt": {"sub": "u"}, "amount": amount});
    rig.write("apps/app/test/topics/from/a/1.jsonl", r#"{"on": 1, "n": 1} {"on": 1, "n": 2}"#);
    rig.write("apps/app/test/topics/from/b/2.json", r#"{"on": 1, "n": 10}"#);
    rig.write("apps/app/test/topics/from/t-command/3.jsonl", format!("{} {} {}", command(5), command(0), command(1)));
    let totals = [("m", 2, 3), ("j", 3, 20), ("g", 3, 11)].map(|(part, entered, left)| {
        [
            json!({"name": "entered", "part": part, "value": entered}),
            json!({"name": "left", "part": part, "value": left}),
        ]
    });
    rig.write("apps/app/test/expected.yaml", json!({"metrics": totals.concat()}).to_string());
    rig.weir(&["test", "apps"]).succeeded();
}

#[test]
fn a_case_can_state_metrics_and_each_number_can_fail() {
    let rig = Rig::embedded();
    stream(
        &rig,
        "metrics: {
           orders: { type: counter, from: out, labels: { country: $country } },
           basket: { type: histogram, from: out, value: $total, buckets: [10, 100] } }",
    );
    rig.write(
        "apps/app/test/topics/from/in/1.jsonl",
        r#"{"total": 10, "country": "NO"} {"total": 0.1} {"total": 100.2}"#,
    );
    let expected = "metrics:
        - { name: orders, labels: { country: NO }, value: 1 }
        - { name: orders, value: 2 }
        - { name: basket, count: 3, sum: 110.3, buckets: [2, 0, 1] }";
    let test_with = |text: &str| {
        rig.write("apps/app/test/expected.yaml", text);
        rig.weir(&["test", "apps"])
    };
    test_with(expected).succeeded();

    for (from, to, shown) in [
        ("value: 2", "value: 3", "+   \"value\": 2"),
        ("count: 3", "count: 4", "-   \"count\": 4"),
        ("110.3", "110.31", "+   \"sum\": 110.3"),
        ("[2, 0, 1]", "[1, 1, 1]", "+     2"),
        ("- { name: orders, value: 2 }", "", "+     \"country\": \"\""),
    ] {
        assert_has(&test_with(&expected.replace(from, to)).failed(1, &["1 of 1"]).out, &["The metrics", shown]);
    }
    for (from, to, cause) in [
        ("name: basket", "name: baskets", "did you mean `basket`"),
        ("country: NO", "contry: NO", "did you mean `country`"),
        (", value: 2", "", "its `value`"),
        ("count: 3", "value: 3", "unknown field `value`"),
    ] {
        let finished = test_with(&expected.replace(from, to));
        assert_has(&(finished.out + &finished.err), &["expected.yaml:", cause]);
    }
}

#[test]
fn a_stop_exports_the_last_totals_with_exemplars_and_nothing_that_names_the_host() {
    for protocol in ["grpc", "http/json"] {
        let rig = Rig::embedded();
        let collector = Collector::start();
        rig.trace().configure("traceContext = [w3c]\nconverter.enabled = false");
        rig.stream("metrics: { basket: { type: histogram, from: out, value: $total, buckets: [10] } }");
        let host = Host::start(rig.command(&["run", "apps"]).envs([
            ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_RESOURCE_ATTRIBUTES", "zone=z,host.name=h,k8s.pod.name=p"),
        ]));
        host.reaches("app", "running");

        let outside = OutsideSpan::random();
        let hour_ago = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 3_700_000;
        rig.send(
            "in",
            [json!({"total": 1}).into(), Record { timestamp: Some(hour_ago), ..outside.sends(json!({"total": 12.5})) }],
        );
        let span_id = span_of(&rig.records("out", 2)[1]);
        host.stop();

        let received = collector.received();
        let points = || received.points.iter().chain(&received.totals);
        let last = |name: &str| points().rfind(|point| point["metric"]["name"] == name).unwrap();
        let basket = last("app.app.basket");
        assert_eq!(
            (&basket["sum"], &basket["attributes"]),
            (&json!(13.5), &json!({"application": "app", "part": "p"}))
        );
        let resource = json!({"service.name": "json-streams", "service.namespace": rig.id, "deployment.environment.name": rig.id, "zone": "z"});
        assert_eq!(basket["metric"]["resource"], resource);

        let age = last("weir.message.age");
        assert!((3700.0..3900.0).contains(&age["sum"].as_f64().unwrap()), "{age}");
        for point in [basket, age] {
            let [exemplar] = &point["exemplars"].as_array().unwrap()[..] else { panic!("{point}") };
            assert_eq!([&exemplar["traceId"], &exemplar["spanId"]], [&outside.trace_id.replace('-', ""), &span_id]);
            assert!(exemplar["asDouble"].as_f64().unwrap() >= 12.5, "{exemplar}");
        }
    }
}

#[test]
fn an_age_runs_from_the_source_s_timestamp_whatever_a_guest_sets() {
    let rig = Rig::embedded();
    rig.topics(&["in", "out"], 1).application(
        "app",
        "parts:
           - { type: stream, name: first, fromTopic: in@, component: puppet.wasm }
           - { type: stream, name: second, fromStream: first, component: puppet.wasm, stateful: true, toTopic: out@ }",
    );
    let hour_ago = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 3_600_000;
    let record = Record { timestamp: Some(hour_ago), ..json!({"do": [["restamp", 1], ["drop"]]}).into() };
    let host = rig.send("in", [record]).run();

    until_equal(|| host.metric("weir_message_age_seconds_count", &[r#"part="second""#]), 1);
    let (_, age) = host.series("weir_message_age_seconds_sum", &[r#"part="second""#])[0];
    assert!((3600.0..3900.0).contains(&age), "{age}");
    assert_eq!(host.series("weir_message_age_seconds_count", &[r#"part="first""#]), []);
}

#[test]
fn a_wrong_declaration_is_refused_with_what_to_write() {
    let counter = |fields: &str| format!("m: {{ type: counter, from: in, {fields} }}");
    let label = |name: &str| counter(&format!("labels: {{ {name}: $a }}"));
    let many = |count: usize, entry: &str| (0..count).map(|n| format!("n{n}: {entry},")).collect::<String>();
    for (metrics, cause) in [
        (label("part"), "the host's `part`"),
        (label("instance"), "the host's `instance`"),
        (label("service-name"), "the host's `service_name`"),
        (label("otel.metric__overflow"), "the host's `otel_metric_overflow`"),
        (label("le"), "the host's `le`"),
        (label("__name__"), "cannot name a label"),
        (counter("labels: { a.b: $a, a_b: $a }"), "one label in Prometheus"),
        (counter(&format!("labels: {{ {} }}", many(17, "$a"))), "at most 16 labels"),
        (counter("labels: [a]"), "each label has a field"),
        (counter("buckets: [1]"), "needs `type: histogram`"),
        (counter("unit: €"), "a unit such as"),
        (counter("lables: {}"), "did you mean `labels`"),
        ("m: { type: gauge, from: in }".into(), "one of counter, histogram"),
        ("m: { type: counter }".into(), "no guest to record"),
        ("m: { type: counter, value: $a }".into(), "`value` needs `from"),
        ("m: { type: histogram, from: in, buckets: [2, 2] }".into(), "must rise"),
        ("m: { type: histogram, from: in, buckets: [NaN] }".into(), "a number"),
        ("9m: { type: counter, from: in }".into(), "cannot name a metric"),
        (counter("") + ", m_total: { type: counter, from: in }", "app_app_m_total in Prometheus"),
        (many(51, "{ type: counter, from: in }"), "at most 50 metrics"),
    ] {
        let rig = Rig::embedded();
        rig.stream(&format!("metrics: {{ {metrics} }}"))
            .weir(&["check", "apps"])
            .failed(2, &["application.yaml:3", cause]);
    }
}

#[test]
fn metrics_need_exactly_once_and_names_that_no_other_part_or_application_takes_otherwise() {
    let part = |name: &str, metric: &str, kind: &str| {
        format!(
            "{{ type: stream, name: {name}, fromTopic: in, metrics: {{ {metric}: {{ type: {kind}, from: in }} }} }}"
        )
    };
    let one = part("p", "b_c", "counter");
    for (manifest, other, cause) in [
        (format!("guarantee: at-least-once\nparts: [{one}]"), None, "`metrics` are state"),
        (format!("parts: [{one}, {}]", part("q", "b_c", "histogram")), None, "another `type`"),
        (format!("parts: [{}]", part("_metrics", "m", "counter")), None, "under the name `_metrics`"),
        (format!("parts: [{one}]"), Some(format!("parts: [{}]", part("p", "c", "counter"))), "app_a_b_c_total"),
    ] {
        let rig = Rig::embedded();
        rig.application("a", &manifest);
        if let Some(other) = other {
            rig.application("a-b", &other);
        }
        rig.weir(&["check", "apps"]).failed(2, &[cause]);
    }
}
