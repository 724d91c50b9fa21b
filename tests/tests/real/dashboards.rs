//! Every query of the dashboards and the alert rules, on the real Prometheus.

use std::collections::BTreeSet;
use std::process::Command;

use weir_tests::services::{self, OTLP, exemplars, prometheus};
use weir_tests::*;

/// An application to which everything has happened that a panel shows.
fn eventful() -> (Rig, Host) {
    let rig = Rig::real();
    rig.trace()
        .configure(OTLP)
        .configure("otlp.metricsInterval = 500ms\nbackgroundInterval = 500ms")
        .topics(&["in", "rows", "late"], 1)
        .aggregate_topics("t", 1);
    let manifest = |settings: &str| {
        format!(
            "
        traceContext: [corr, w3c]
        parts:
          - type: stream
            name: p
            fromTopic: in@
            toTopic: t-command@
            component: puppet.wasm
            settings: {settings}
            metrics:
              commands: {{ type: counter, from: out, labels: {{ command: $_command }} }}
              amounts: {{ type: histogram, from: out, value: $amount, unit: EUR, buckets: [0.5, 5] }}
              tips: {{ type: counter, from: out, value: $tip }}
          - {{ type: stream, name: s, fromTopic: in@, onError: skip, jq: 'select(.amount)' }}
          - {{ type: aggregate, name: a, aggregateType: t, component: adder.wasm, commands: {{ add: {{}} }} }}
          - {{ type: table, name: rows, fromTopic: rows@ }}
          - type: join
            name: j
            kind: left
            left: {{ fromTopic: rows@, on: $_id }}
            right: {{ fromTopic: rows@, on: $other }}
            window: 1ms
            grace: 1ms
            idle: 1ms
            lateTopic: late@"
        )
    };
    let host = rig
        .application("app", &manifest("{}"))
        .application("gone", "parts: [{ type: stream, name: p, fromTopic: in@, onError: stop }]")
        .run();
    let row = |timestamp| Record { timestamp, ..json!({"_id": "r"}).into() };
    let minute_ago = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 60_000;
    rig.send("rows", [row(None), row(Some(minute_ago))]);
    rig.send("in", [Record::of("not JSON"), json!({"do": [["leak", 200 << 20]]}).into()]);
    host.reaches("gone", "stopped");
    rig.records("weir.app.dead-letters", 2);
    rig.application("app", &manifest("{ panic: broken }"));
    host.says(&["app swaps"]);
    (rig, host)
}

fn send_jes_http_metrics(namespace: &str, requests: u64) {
    let attribute = |key: &str, text: &str| json!({"key": key, "value": {"stringValue": text}});
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos().to_string();
    let points = json!([{"attributes": [attribute("aggregate", "t")], "startTimeUnixNano": "1", "timeUnixNano": now, "asInt": requests}]);
    let gauges = ["duration_millis", "request_bytes", "response_bytes"]
        .map(|name| json!({"name": format!("http.server.average_{name}"), "gauge": {"dataPoints": points}}));
    let counter = json!({"name": "http.server.requests", "sum": {"dataPoints": points, "aggregationTemporality": 2, "isMonotonic": true}});
    let resource =
        json!({"attributes": [attribute("service.name", "jes-http"), attribute("service.namespace", namespace)]});
    let body = json!({"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": gauges.into_iter().chain([counter]).collect::<Value>()}]}]});
    http()
        .post("http://127.0.0.1:4318/v1/metrics")
        .header("content-type", "application/json")
        .body(body.to_string())
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();
}

/// A PromQL query in a dashboard.
struct Query {
    text: String,
    /// The labels that its series must have.
    labels: Vec<String>,
    /// Whether the panel also shows the exemplars of the query's series.
    has_exemplars: bool,
}

impl Query {
    fn is_answered_by(&self, series: &[Series]) -> bool {
        let has_labels = |labels: &Value| self.labels.iter().all(|label| labels[label].is_string());
        !series.is_empty() && series.iter().all(|(labels, value)| value.is_finite() && has_labels(labels))
    }
}

fn read(name: &str) -> String {
    std::fs::read_to_string(repository().join("dashboards").join(name)).unwrap()
}

/// The queries in a dashboard's JSON, at any depth.
fn queries(value: &Value) -> Vec<Query> {
    if let Some(query) = panel_query(value).or_else(|| variable_query(value)) {
        return vec![query];
    }
    match value {
        Value::Array(items) => items.iter().flat_map(queries).collect(),
        Value::Object(fields) => fields.values().flat_map(queries).collect(),
        _ => Vec::new(),
    }
}

/// A panel's legend names labels as `{{label}}`.
fn panel_query(target: &Value) -> Option<Query> {
    let text = target["expr"].as_str()?;
    let legend = target["legendFormat"].as_str().unwrap();
    let labels = legend.split("{{").skip(1).map(|rest| rest.split("}}").next().unwrap().into());
    Some(Query { text: text.into(), labels: labels.collect(), has_exemplars: target["exemplar"] == true })
}

/// A variable gets its choices from `label_values(query, label)`.
fn variable_query(variable: &Value) -> Option<Query> {
    let arguments = variable["query"].as_str()?.strip_prefix("label_values(")?.strip_suffix(')')?;
    let (text, label) = arguments.rsplit_once(", ")?;
    Some(Query { text: text.into(), labels: vec![label.into()], has_exemplars: false })
}

/// Fills in what Grafana would for the application of [`eventful`].
fn with_variables(query: &str, rig: &Rig) -> String {
    query
        .replace("$namespace", &rig.id)
        .replace("$application", "app")
        .replace("$team", ".+")
        .replace("$counter", "app_app_commands_total")
        .replace("${histogram}", "app_app_amounts_EUR")
        .replace("$__rate_interval", "1m")
        .replace("$__range", "1h")
}

/// A series' labels and its value.
type Series = (Value, f64);

/// A series' name, and the names of its labels.
type Shape = (String, BTreeSet<String>);

/// The labels that the Collector and Prometheus add are left out.
fn shape(labels: &Value) -> Shape {
    let is_added = |name: &str| name == "__name__" || name == "job" || name.starts_with("otel_scope");
    let label_names = labels.as_object().unwrap().keys().filter(|name| !is_added(name));
    (labels["__name__"].as_str().unwrap().to_owned(), label_names.cloned().collect())
}

#[test]
fn every_query_gives_its_series_and_the_scraped_metrics_equal_the_exported() {
    let (rig, host) = eventful();
    let mut round = 0;
    let sender = rig.kafka.producer(&[]);
    // This repeats a query until its series are good, and meanwhile keeps the counters rising.
    let mut ask = |query: &str, is_good: &dyn Fn(&[Series]) -> bool| {
        let query = with_variables(query, &rig);
        let look = || {
            round += 1;
            let command = |then: &str| json!({"_id": "x", "_type": "t", "_command": "add", "_corr": uuid(), "_jwt": {"sub": "system"}, "amount": 1, "then": then});
            let malformed = Record {
                headers: vec![("traceparent".into(), Some("00-00".into()))],
                ..json!({"do": [["drop"]]}).into()
            };
            sender.send(&rig.name("in"), [command("").into(), command("reject").into(), malformed]);
            send_jes_http_metrics(&rig.id, round);
            (&query, prometheus(&query))
        };
        until(look, |(_, series)| is_good(series)).1
    };
    let all: Vec<_> = ["overview.json", "application.json"]
        .iter()
        .flat_map(|name| queries(&serde_json::from_str(&read(name)).unwrap()))
        .collect();
    assert!(all.len() > 40);
    for query in &all {
        ask(&query.text, &|series| query.is_answered_by(series));
    }

    let with_exemplars: Vec<_> = all.iter().filter(|query| query.has_exemplars).collect();
    assert_eq!(with_exemplars.len(), 3);
    for query in with_exemplars {
        let found = until(|| exemplars(&with_variables(&query.text, &rig)), |found| !found.is_empty());
        // The data source in `dashboards/stack` links by this label.
        assert!(found[0]["labels"]["trace_id"].is_string(), "{found:?}");
    }

    // The row of declared metrics finds them by name, and its legends have only the labels that tell series apart.
    let query_with = |piece: &str| &all.iter().find(|query| query.text.contains(piece)).unwrap().text;
    for (pattern, name) in [("app_.+_total", "app_app_commands_total"), ("app_.+_bucket", "app_app_amounts_EUR_bucket")]
    {
        let choices = ask(query_with(pattern), &|series| !series.is_empty());
        assert!(choices.iter().any(|(labels, _)| labels["__name__"] == name), "{choices:?}");
    }
    ask(query_with("$counter"), &|series| {
        series.iter().any(|(labels, _)| *labels == json!({"part": "p", "command": "add"}))
    });

    let rules = read("alerts.yaml");
    for rule in rules.lines().filter_map(|line| line.trim().strip_prefix("expr: ")) {
        // A rule ends in a comparison with a number.
        let measure = rule.rsplitn(3, ' ').last().unwrap();
        ask(measure, &|series| series.iter().any(|(labels, _)| labels["service_namespace"] == rig.id));
    }
    ask(rules.lines().find_map(|line| line.trim().strip_prefix("expr: ")).unwrap(), &|series| {
        series.iter().any(|(labels, _)| *labels == json!({"service_namespace": rig.id, "application": "gone"}))
    });

    // What the dashboards of JSON Streams ask.
    let scope = r#"service_namespace="$namespace", service_name="json-streams""#;
    let values = |series: Vec<(Value, f64)>, label: &str| {
        series.iter().map(|(labels, _)| labels[label].as_str().unwrap().to_owned()).collect::<BTreeSet<_>>()
    };
    let moving = ask(
        &format!("sum by (part) (rate(json_streams_messages_total{{{scope}, application=\"app\"}}[1m])) > 0"),
        &|series| series.len() >= 8,
    );
    assert!(values(moving, "part").is_superset(
        &["p.in", "p.out", "a.command.add", "a.event.add", "a.invalid-command.add"].map(String::from).into()
    ));
    for name in ["starts", "stops"] {
        let series =
            ask(&format!("sum by (application) (rate(json_streams_{name}_total{{{scope}}}[1m]))"), &|series| {
                series.len() == 3
            });
        assert_eq!(values(series, "application"), ["app", "gone", "traces"].map(String::from).into());
    }
    ask(&format!("json_streams_application_instances_ratio{{{scope}, application=\"app\"}}"), &|series| {
        matches!(series, [(_, 1.0)])
    });
    ask(&format!("weir_rollbacks_total{{{scope}, application=\"app\"}}"), &|series| matches!(series, [(_, 1.0)]));

    let shapes: BTreeSet<_> = host.scrape().iter().map(|(labels, _)| shape(labels)).collect();
    ask(&format!("{{{scope}, __name__!=\"target_info\"}}"), &|series| {
        series.iter().map(|(labels, _)| shape(labels)).collect::<BTreeSet<_>>() == shapes
    });
}

#[test]
fn every_query_about_teams_gives_its_series() {
    let rig = Rig::real();
    rig.trace().configure(OTLP).configure("otlp.metricsInterval = 500ms\nbackgroundInterval = 500ms\nteams.app {}");
    rig.topics(&["in", "out"], 1).application(
        "app",
        "parts:
          - { type: stream, name: p, fromTopic: in@, component: puppet.wasm }
          - { type: stream, name: sums, fromTopic: in@, toTopic: out@, stateful: true, component: keeper.wasm }",
    );
    let host = Host::start(&mut rig.command(&["run"]));
    until_equal(|| get(&host.url("/readyz")).0, 200);
    rig.weir(&["deploy", "--team", "app", "apps"]).succeeded();
    rig.send("in", [json!({"_corr": uuid(), "user": "u", "amount": 1, "do": [["leak", 200 << 20]]})]);

    let all = queries(&serde_json::from_str(&read("teams.json")).unwrap());
    assert!(all.len() > 10);
    for query in all {
        let text = with_variables(&query.text, &rig);
        until(|| (&text, prometheus(&text)), |(_, series)| query.is_answered_by(series));
    }
}

fn promtool() -> Command {
    let fetched = services::folder().join("prometheus/usr/bin/promtool");
    Command::new(if fetched.exists() { fetched } else { "promtool".into() })
}

#[test]
fn an_alert_fires_for_what_a_first_sample_has_counted_and_not_for_an_old_count() {
    services::require();
    let cases = repository().join("tests/tests/real/alerts.yaml");
    Finished::of(promtool().args(["test", "rules"]).arg(cases), b"").succeeded();
}

#[test]
fn the_stack_s_files_are_valid_to_the_tools_that_are_here() {
    services::require();
    let stack = repository().join("dashboards/stack");
    let tools = services::folder();
    let checked =
        Finished::of(promtool().args(["check", "config", "prometheus.yaml"]).current_dir(&stack), b"").succeeded();
    assert_has(&checked.out, &["13 rules found"]);
    let mut collector = Command::new(tools.join("collector"));
    collector
        .args(["validate", "--config", "collector.yaml"])
        .envs([("LISTEN", "127.0.0.1"), ("TEMPO", "http://127.0.0.1:1")]);
    Finished::of(collector.current_dir(&stack), b"").succeeded();
    let said = Rig::embedded()
        .stream("")
        .weir(&["check", "-C", stack.join("weir.conf").to_str().unwrap(), "apps"])
        .succeeded()
        .err;
    assert!(!said.contains("WARNING"), "{said}");
}
