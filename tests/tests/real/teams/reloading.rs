//! What SIGHUP changes about teams, and which applications restart for it.

use weir_tests::*;

use super::{
    deploy, deploy_stream, get_with, pass_through, reload, start_host, two_teams, write_marking_stream, write_stream,
};

#[test]
fn sighup_adds_a_team_and_restarts_only_the_applications_that_a_change_touches() {
    let rig = two_teams(
        "teams.payments { token = the-first-token-of-payments, shared.apiKey = first-key }\n\
         teams.search.shared.apiKey = key-of-search",
    );
    let host = start_host(&rig);
    let applications = ["payments-keyed", "payments-plain", "search-keyed"];
    write_marking_stream(&rig, "payments-keyed", "apiKey");
    write_stream(&rig, "payments-plain", "");
    write_marking_stream(&rig, "search-keyed", "apiKey");
    for name in applications {
        deploy(&rig, name).succeeded();
    }
    // A restart counts as a swap and as a start.
    let starts_and_swaps = || {
        let count = |metric, name| host.metric(metric, &[&format!("application=\"{name}\"")]);
        applications.map(|name| (count("json_streams_starts_total", name), count("weir_swaps_total", name)))
    };
    assert_eq!(pass_through(&rig, "payments-keyed")["mark"], "first-key");
    until_equal(starts_and_swaps, [(1, 0), (1, 0), (1, 0)]);

    rig.configure(
        "teams.payments { token = the-second-token-of-payments, shared.apiKey = second-key, limits.cpu = 1 }",
    );
    reload(&host);
    until(|| pass_through(&rig, "payments-keyed"), |output| output["mark"] == "second-key");
    assert_eq!(get_with("the-first-token-of-payments", &host, "/api/overview").0, 401);
    assert_eq!(get_with("the-second-token-of-payments", &host, "/api/overview").0, 200);
    until_equal(starts_and_swaps, [(1, 1), (1, 0), (1, 0)]);

    rig.configure("teams.payments.kafka.linger.ms = 7");
    reload(&host);
    until_equal(starts_and_swaps, [(2, 2), (2, 1), (1, 0)]);

    write_stream(&rig, "ads", "");
    deploy(&rig, "ads").failed(1, &["ads", "teams"]);
    rig.configure("teams.ads {}");
    reload(&host);
    until(|| deploy(&rig, "ads").status, |&status| status == 0);
    pass_through(&rig, "ads");

    // A config with a mistake changes nothing.
    rig.configure("teams.ads-web {}");
    host.signal(libc::SIGHUP);
    host.says(&["the names of the teams ads and ads-web overlap"]);
    assert_eq!(pass_through(&rig, "search-keyed")["mark"], "key-of-search");
    assert_eq!(starts_and_swaps(), [(2, 2), (2, 1), (1, 0)]);
}

#[test]
fn a_team_that_leaves_the_config_takes_its_applications_along_and_finds_their_offsets_again() {
    let rig = two_teams("");
    let host = start_host(&rig);
    deploy_stream(&rig, "payments", "");
    deploy_stream(&rig, "search", "");
    pass_through(&rig, "payments");

    rig.configure("teams.payments = null");
    reload(&host);
    until_equal(|| host.application("payments"), Value::Null);
    rig.send("payments-in", [json!({"_id": "waits"})]);
    pass_through(&rig, "search");

    rig.configure("teams.payments.limits.cpu = 1");
    reload(&host);
    rig.records("payments-out", 2);
}
