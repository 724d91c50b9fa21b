//! What a team may do with its own, and may not with another's, on a broker with ACLs and two hosts.

use weir_tests::secured::{OPERATOR_TOKEN, Secured, TEAMS, token_of};
use weir_tests::*;

use super::{PUPPET, get_with, pass_through, start_host, status_of, write_marking_stream, write_stream};

/// The second part has state, so that the application needs topics and transactional ids of its own.
fn payments_manifest(version: usize, settings: &str) -> String {
    format!(
        "
        version: \"{version}\"
        parts: [
          {{ type: stream, name: p, fromTopic: payments-pay-in@, toTopic: payments-pay-out@,
            {PUPPET}, settings: {settings} }},
          {{ type: stream, name: sums, fromTopic: amounts@, toTopic: sums@, stateful: true, component: keeper.wasm }}]"
    )
}

/// Starting a broker takes long, so one test has all the cases.
#[test]
fn a_team_has_its_own_and_nothing_of_another() {
    let cluster = Secured::start();
    let rig = &cluster.rig;
    write_stream(rig, "audit", "");
    write_stream(rig, "payments-pay", "");
    write_marking_stream(rig, "search-index", "apiKey");
    rig.topics(&["amounts", "sums"], 2).application("payments-pay", &payments_manifest(1, "{ mark: 1 }"));
    cluster.grant_to_operator("audit");
    cluster.grant("payments", "payments-pay");
    cluster.grant("search", "search-index");
    let hosts = [start_host(rig), start_host(rig)];

    each_deploys_and_runs_its_own(&cluster);
    a_team_rolls_back_replays_and_looks_at_its_own(&cluster);
    no_topic_of_another_is_read_or_written(&cluster);
    no_name_of_another_is_taken(&cluster);
    no_command_reaches_another(&cluster);
    no_parameter_of_another_is_read(&cluster);
    for host in &hosts {
        a_token_opens_only_its_teams_console(host);
    }
    a_trace_shows_nothing_of_anothers_messages(rig, &hosts[0]);

    assert_eq!(pass_through(rig, "search-index")["mark"], "api-key-of-search");
    for host in hosts {
        assert_eq!(host.metric("json_streams_starts_total", &["application=\"search-index\""]), 1);
        let log = host.stop();
        assert!(!log.contains("password-of-") && !log.contains("api-key-of-") && !log.contains("the-token-of"));
    }
}

fn each_deploys_and_runs_its_own(cluster: &Secured) {
    let rig = &cluster.rig;
    for (team, application) in [("payments", "payments-pay"), ("search", "search-index")] {
        let said = cluster.as_team(team, &["deploy", &format!("apps/{application}")]).succeeded().err;
        assert_has(&said, &["in force on 2 instances"]);
        until(|| status_of(rig, application), |status| status["team"] == team && status["state"] == "running");
    }
    rig.weir(&["deploy", "apps/audit"]).succeeded();

    assert_eq!(pass_through(rig, "payments-pay")["mark"], 1);
    assert_eq!(pass_through(rig, "search-index")["mark"], "api-key-of-search");
    pass_through(rig, "audit");
    rig.send("amounts", vec![json!({"_id": "u", "user": "u", "amount": 1}); 3]);
    assert_eq!(field(&rig.values("sums", 3), "sum"), json!([1, 2, 3]));
}

fn a_team_rolls_back_replays_and_looks_at_its_own(cluster: &Secured) {
    let rig = &cluster.rig;
    let payments = |arguments: &[&str]| cluster.as_team("payments", arguments).succeeded();
    rig.application("payments-pay", &payments_manifest(2, "{ reject: closed }"));
    payments(&["deploy", "apps/payments-pay"]);
    rig.send("payments-pay-in", [json!({"_id": "rejected"})]).records("weir.payments-pay.dead-letters", 1);
    assert_has(&payments(&["consume", &rig.name("weir.payments-pay.dead-letters")]).out, &["rejected"]);

    payments(&["rollback", "payments-pay"]);
    payments(&["replay", "payments-pay"]);
    let outputs = || rig.read("payments-pay-out").iter().map(Record::json).collect::<Vec<_>>();
    until(outputs, |outputs| outputs.iter().any(|output| output["_id"] == "rejected" && output["mark"] == 1));

    payments(&["debug", "payments-pay", "--log", "FINE"]);
    payments(&["debug", "payments-pay", "--off"]);
    for command in [&["status"][..], &["status", "--json"], &["top", "--once"]] {
        let shown = payments(command).out;
        assert!(shown.contains("payments-pay") && !shown.contains("search") && !shown.contains("audit"), "{shown}");
    }
}

fn no_topic_of_another_is_read_or_written(cluster: &Secured) {
    let rig = &cluster.rig;
    let (theirs, their_output) = (rig.name("search-index-in"), rig.name("search-index-out"));
    let copy = |from: &str, to: &str| format!("{{ type: stream, name: copy, fromTopic: {from}, toTopic: {to} }}");
    let lookup = format!(
        "{{ type: table, name: rows, fromTopic: {theirs} }}, \
         {{ type: stream, name: copy, fromTopic: payments-pay-in@, tables: [rows], {PUPPET} }}"
    );
    for (part, refusal) in [
        (copy(&theirs, "payments-pay-out@"), format!("Read on the topic {theirs}")),
        (copy("payments-pay-in@", &their_output), format!("Write on the topic {their_output}")),
        (lookup, format!("Read on the topic {theirs}")),
    ] {
        // As a new application, and as a new version of one that runs.
        rig.application("payments-copy", &format!("parts: [{part}]"));
        rig.application(
            "payments-pay",
            &payments_manifest(3, "{ mark: 3 }").replace("parts: [", &format!("parts: [{part},")),
        );
        for application in ["apps/payments-copy", "apps/payments-pay"] {
            cluster.as_team("payments", &["deploy", application]).failed(1, &["Kafka does not authorize", &refusal]);
        }
        assert_eq!(pass_through(rig, "payments-pay")["mark"], 1);
    }

    // Its applications may write event traces, but only through the host, which says whose they are.
    rig.application("payments-copy", &format!("parts: [{}]", copy("payments-pay-in@", "traces@")));
    rig.write("no-traces.conf", "include \"payments.conf\"\ntracesTopic = null");
    rig.weir(&["deploy", "-C", "no-traces.conf", "apps/payments-copy"]).failed(1, &["only the host may use"]);
}

fn no_name_of_another_is_taken(cluster: &Secured) {
    let rig = &cluster.rig;
    for name in ["search-index", "search", "audit", "paymentsx"] {
        let manifest = format!(
            "application: {name}\nversion: \"9\"\nparts: [{{ type: stream, name: p, fromTopic: {} }}]",
            rig.name("payments-pay-in")
        );
        rig.write("taken/application.yaml", manifest);
        let refusal = format!("`{name}` is not a name of the team payments");
        cluster.as_team("payments", &["deploy", "taken"]).failed(1, &[&refusal]);
        cluster.as_team("payments", &["delete", name]).succeeded();
    }
    rig.weir(&["deploy", "apps/search-index"]).failed(2, &["belongs to the team search"]);

    for name in ["search-index", "audit"] {
        let status = status_of(rig, name);
        assert_eq!((&status["state"], &status["version"]), (&json!("running"), &json!("1")), "{status}");
    }
}

fn no_command_reaches_another(cluster: &Secured) {
    let rig = &cluster.rig;
    rig.send("search-index-in", [json!({"_id": "query", "do": [["fail", "no index"]]})]);
    rig.records("weir.search-index.dead-letters", 1);

    let commands: [&[&str]; 7] = [
        &["deploy", "apps/search-index"],
        &["rollback", "search-index"],
        &["delete", "search-index"],
        &["debug", "search-index", "--log", "FINE"],
        &["profile", "search-index"],
        &["status"],
        &["top"],
    ];
    for command in commands {
        let their_topic = rig.name("weir.team.search.control");
        cluster.as_team("payments", &[command, &["--team", "search"]].concat()).failed(1, &["uthoriz", &their_topic]);
        let as_operator = rig.weir(&[command, &["-C", "payments-as-operator.conf"]].concat());
        as_operator.failed(1, &["uthoriz", &rig.name("weir.control")]);
    }
    for command in [commands[3], commands[4]] {
        cluster.as_team("payments", command).failed(1, &["no instance runs search-index for the team payments"]);
    }
    let dead_letters = rig.name("weir.search-index.dead-letters");
    for command in [["replay", "search-index"], ["consume", &dead_letters]] {
        cluster.as_team("payments", &command).failed(1, &["uthoriz"]);
    }
}

fn no_parameter_of_another_is_read(cluster: &Secured) {
    let rig = &cluster.rig;
    let deploy_with = |path: &str| {
        let manifest = payments_manifest(4, "{ mark: '${MARK}' }");
        rig.application("payments-pay", &format!("{manifest}\n        parameters: {{ MARK: 'config:{path}' }}"));
        cluster.as_team("payments", &["deploy", "apps/payments-pay"])
    };
    for path in ["teams.search.shared.apiKey", "search.shared.apiKey", "kafka.sasl.password", "token"] {
        deploy_with(path).failed(1, &[path, "teams.payments.shared"]);
    }
    deploy_with("apiKey").succeeded();
    assert_eq!(pass_through(rig, "payments-pay")["mark"], "api-key-of-payments");
}

fn a_token_opens_only_its_teams_console(host: &Host) {
    let [payments, search] = TEAMS.map(token_of);
    let names = |token: &str| {
        let overview: Value = serde_json::from_str(&get_with(token, host, "/api/overview").1).unwrap();
        field(overview["applications"].as_array().unwrap(), "name")
    };
    assert_eq!(names(&payments), json!(["payments-pay"]));
    assert_eq!(names(OPERATOR_TOKEN), json!(["audit", "payments-pay", "search-index", "traces"]));
    assert_eq!(get(&host.url("/api/overview")).0, 401);

    for route in ["dead-letters/", "metrics/", "logs?application=", "traces?application="] {
        let path = format!("/api/{route}search-index");
        assert_eq!(get_with(&search, host, &path).0, 200, "{path}");
        let refusal = "This token is for the applications of the team payments alone.";
        assert_eq!(get_with(&payments, host, &path), (403, refusal.into()), "{path}");
    }
    assert_has(&get_with(&search, host, "/api/dead-letters/search-index").1, &["no index"]);
    for path in ["/api/logs", "/api/traces", "/metrics"] {
        let (_, shown) = get_with(&payments, host, path);
        assert!(
            shown.contains("payments-pay") && !shown.contains("\"audit\"") && !shown.contains("no index"),
            "{shown}"
        );
    }
}

fn a_trace_shows_nothing_of_anothers_messages(rig: &Rig, host: &Host) {
    let corr = uuid();
    for team in TEAMS {
        let [key, user, payload, line] = ["key", "user", "payload", "line"].map(|what| format!("{what}-of-{team}"));
        let steps = json!([["trace", "seen", {"card": payload}], ["log", line]]);
        let message = json!({"_id": key, "_corr": corr, "_jwt": {"sub": user}, "do": steps});
        rig.send(if team == "search" { "search-index-in" } else { "payments-pay-in" }, [message]);
    }

    let path = format!("/api/traces/{corr}");
    let of_search = ["payload-of-search", "key-of-search", "user-of-search"];
    until(
        || get_with(OPERATOR_TOKEN, host, &path).1,
        |trace| of_search.iter().chain(&["payload-of-payments"]).all(|piece| trace.contains(piece)),
    );
    let (_, trace) = get_with(&token_of("payments"), host, &path);
    assert_has(&trace, &["payload-of-payments", "key-of-payments", "user-of-payments", "search-index"]);
    assert!(!trace.contains("-of-search"), "{trace}");

    let found = |team: &str| get_with(&token_of(team), host, "/api/traces-by-key?key=key-of-search").1;
    assert!(found("search").contains(&corr) && !found("payments").contains(&corr));
}
