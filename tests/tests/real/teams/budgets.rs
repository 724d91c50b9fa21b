//! A team that passes a budget, beside one that does not.

use weir_tests::*;

use super::{PUPPET, deploy, deploy_stream, pass_through, reload, start_host, two_teams, write_stream};

const HOST_MEMORY: usize = 600 << 20;

/// Starts a host on which the team `search` has an application of its name.
fn beside_search(entries: &str) -> (Rig, Host) {
    let rig = two_teams(entries);
    let host = start_host(&rig);
    deploy_stream(&rig, "search", PUPPET);
    (rig, host)
}

#[track_caller]
fn assert_search_is_unharmed(rig: &Rig, host: &Host) {
    pass_through(rig, "search");
    host.reaches("search", "running");
    assert!(rig.read("weir.search.dead-letters").is_empty());
    assert_eq!(host.metric("json_streams_starts_total", &["application=\"search\""]), 1);
}

#[track_caller]
fn await_status_with(rig: &Rig, pieces: &[&str]) {
    let status = || rig.weir(&["status", "--team", "payments"]).succeeded().out;
    until(status, |shown| pieces.iter().all(|piece| shown.contains(piece)));
}

#[test]
fn thirty_large_guests_take_turns_within_the_hosts_memory() {
    let (rig, host) = beside_search(&format!("limits.hostMemory = {HOST_MEMORY}"));
    let parts: Vec<_> =
        (0..30).map(|n| format!("{{ type: stream, name: p{n}, fromTopic: in@, toTopic: out@, {PUPPET} }}")).collect();
    rig.topics(&["in", "out"], 1).application("payments", &format!("parts: [{}]", parts.join(", ")));
    deploy(&rig, "payments").succeeded();

    rig.send("in", [json!({"do": [["leak", 56 << 20]]})]).records("out", 30);
    assert_search_is_unharmed(&rig, &host);
    assert!(host.peak_memory() < HOST_MEMORY, "{}", host.peak_memory());
}

#[test]
fn applications_are_refused_before_they_fill_the_hosts_memory_and_another_team_still_has_room() {
    let (rig, host) = beside_search(&format!("limits.hostMemory = {HOST_MEMORY}\nkafka.num.stream.threads = 2"));
    rig.topics(&["in", "out"], 2).send("in", (0..10).map(|n| json!({"_id": n.to_string(), "do": [["leak", 5 << 20]]})));

    let mut running = 0;
    let refused = loop {
        let name = format!("payments-{running}");
        rig.application(
            &name,
            &format!("parts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@, {PUPPET} }}]"),
        );
        let deployed = deploy(&rig, &name);
        if deployed.status != 0 {
            break deployed;
        }
        running += 1;
        assert!(running < 40);
    };
    refused.failed(1, &["has no room", "limits.hostMemory"]);
    assert!(running >= 5, "{running}");
    rig.records("out", 10 * running);

    deploy_stream(&rig, "search-more", PUPPET);
    pass_through(&rig, "search-more");
    assert_search_is_unharmed(&rig, &host);
    assert!(host.peak_memory() < HOST_MEMORY, "{}", host.peak_memory());
}

#[test]
fn a_call_that_passes_its_teams_memory_traps() {
    let (rig, host) = beside_search("teams.payments.limits.totalMemory = 20MiB");
    deploy_stream(&rig, "payments", PUPPET);
    let large = json!({"_id": "large", "do": [["leak", 40 << 20]]});
    rig.send("payments-in", [large.clone()]).send("search-in", [large]);

    let letter = &rig.records("weir.payments.dead-letters", 1)[0];
    assert_has(&letter.header("weir.error"), &["teams.payments.limits.totalMemory"]);
    await_status_with(&rig, &["teams.payments.limits.totalMemory"]);
    rig.records("search-out", 1);
    pass_through(&rig, "payments");
    assert_search_is_unharmed(&rig, &host);
}

#[test]
fn the_application_whose_state_passes_the_budget_stops_and_goes_on_once_that_is_raised() {
    const USERS: usize = 400;
    let (rig, host) = beside_search("teams.payments.limits.state = 100KiB");
    let visits =
        || (0..USERS).map(|n| format!("{n:0>500}")).map(|user| json!({"_id": user, "user": user, "amount": 1}));
    for name in ["payments", "search-sums"] {
        deploy_stream(&rig, name, "stateful: true, component: keeper.wasm");
        rig.send(&format!("{name}-in"), visits());
    }
    deploy_stream(&rig, "payments-stateless", "");

    host.reaches("payments", "stopped");
    await_status_with(&rig, &["teams.payments.limits.state"]);
    rig.records("search-sums-out", USERS);
    pass_through(&rig, "payments-stateless");
    assert_search_is_unharmed(&rig, &host);

    rig.configure("teams.payments.limits.state = 10MiB");
    reload(&host);
    let sums = rig.send("payments-in", visits()).values("payments-out", 2 * USERS);
    assert_eq!(sums.iter().filter(|output| output["sum"] == 2).count(), USERS);
}

#[test]
fn a_team_that_passes_its_cpu_is_throttled_and_stays_healthy() {
    const MESSAGES: usize = 3000;
    let (rig, host) = beside_search("teams.payments.limits.cpu = 0.05");
    deploy_stream(&rig, "payments", PUPPET);
    rig.send("payments-in", (0..MESSAGES).map(|n| json!({"_id": n.to_string(), "do": [["burn", 500_000]]})));

    host.reaches("payments", "throttled");
    await_status_with(&rig, &["throttled", "teams.payments.limits.cpu"]);
    assert_eq!(get(&host.url("/healthz")).0, 200);
    assert_search_is_unharmed(&rig, &host);

    rig.configure("teams.payments.limits.cpu = null");
    reload(&host);
    rig.records("payments-out", MESSAGES);
    host.reaches("payments", "running");
}

#[test]
fn a_deploy_past_the_teams_applications_or_compile_time_is_refused() {
    let (rig, host) = beside_search("teams.payments.limits { applications = 1, compileTime = 1ms }");
    // The deployer has no such limits, and compiles into a folder of its own.
    rig.write("deployer.conf", "include \"conf/application.conf\"\nteams = null\ndataDirectory = deployer");
    let deploy =
        |name: &str| rig.weir(&["deploy", "-C", "deployer.conf", "--team", "payments", &format!("apps/{name}")]);
    write_stream(&rig, "payments", "");
    deploy("payments").succeeded();

    write_stream(&rig, "payments-more", "");
    deploy("payments-more").failed(1, &["teams.payments.limits.applications"]);

    rig.write("apps/payments/puppet.wasm", distinct_guest("puppet", fastrand::usize(..)));
    write_stream(&rig, "payments", PUPPET);
    deploy("payments").failed(1, &["to compile", "teams.payments.limits.compileTime"]);

    await_status_with(&rig, &["teams.payments.limits.applications", "teams.payments.limits.compileTime"]);
    pass_through(&rig, "payments");
    assert_search_is_unharmed(&rig, &host);
}

#[test]
fn a_component_that_takes_too_much_memory_to_compile_is_refused() {
    let rig = two_teams("limits.hostMemory = 10MiB");
    rig.write("apps/payments/puppet.wasm", distinct_guest("puppet", fastrand::usize(..)));
    write_stream(&rig, "payments", PUPPET);
    rig.weir(&["check", "--team", "payments", "apps"]).failed(2, &["MiB to compile", "limits.hostMemory"]);
}
