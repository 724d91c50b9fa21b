//! Every command, on two hosts and a broker with ACLs, for a team with just the rights that `weir check --topics` prints.

use weir_tests::secured::{READER, Secured};
use weir_tests::*;

use super::{SUMS, amount, start_host, topics_of, verdicts};

const APPLICATION: &str = "payments-sums";

fn write_version(rig: &Rig, version: usize) {
    let mark = format!(
        "{{ type: stream, name: mark, fromStream: sum, toTopic: marked@, tables: [users], jq: '.mark = {version}' }}"
    );
    let table = "{ type: table, name: users, fromTopic: users@ }";
    rig.application(APPLICATION, &format!("version: '{version}'\nparts: [{SUMS}, {mark}, {table}]"));
}

/// Starting a broker takes long, so one test has all the cases.
#[test]
fn a_team_has_every_command_for_its_own_applications_alone() {
    let cluster = Secured::start();
    let rig = &cluster.rig;
    rig.topics(&["amounts", "sums", "marked", "users", "in"], 2);
    write_version(rig, 1);
    rig.application("search-copy", "parts: [{ type: stream, name: p, fromTopic: in@ }]");
    rig.application("audit", "parts: [{ type: stream, name: p, fromTopic: in@ }]");
    cluster.grant_to_operator("audit");
    cluster.grant("payments", APPLICATION);
    cluster.grant("search", "search-copy");
    let hosts = [start_host(rig), start_host(rig)];

    let as_team =
        |team: &str, line: &str| cluster.as_team(team, &Vec::from_iter(line.replace("APP", APPLICATION).split(' ')));
    let own = |line: &str| as_team("payments", &format!("{line} --json")).json();
    own("deploy apps/APP");
    rig.send("users", [json!({"_id": "u"})])
        .send("amounts", [amount("u", 1), amount("u", 2), json!({"_id": "a"}), json!({"_id": "b", "user": "b"})]);
    rig.records("sums", 2);
    rig.records("weir.payments-sums.dead-letters", 2);

    write_version(rig, 2);
    assert_eq!(verdicts(&own("diff apps/APP")), [2, 2, 0, 0]);
    a_user_who_may_only_read_can_diff(rig);
    own("deploy apps/APP");
    assert_eq!(field(own("history APP").as_array().unwrap(), "version"), json!(["2", "1"]));
    assert_eq!(own("rollback APP --to 1")["instances"], 2);
    assert_eq!(own("state APP sum u")["items"][0]["value"], 3);
    assert_eq!(own("state APP users u")["items"][0]["kind"], "row");
    assert_eq!(own("dead-letters APP")["open"], 2);
    assert_eq!(own("dead-letters APP --drop --error amount --yes")["dropped"], 1);
    assert_eq!(own("replay APP --dry-run")["sent"], 1);

    // Another team gets nowhere, whichever team it claims to be.
    for line in [
        "pause APP",
        "resume APP",
        "reset APP --to earliest --state clear --yes",
        "history APP",
        "rollback APP --to 2",
        "delete APP --purge --yes",
        "state APP sum u",
        "dead-letters APP --show",
        "dead-letters APP --drop --yes",
        "replay APP",
        "diff apps/APP",
    ] {
        for claim in ["", " --team payments"] {
            assert_eq!(as_team("search", &format!("{line}{claim}")).failed(1, &[]).out, "", "{line}");
        }
    }
    let forged = json!({"format": 1, "id": "x", "time": 1}).to_string();
    rig.send(
        "weir.team.search.control",
        [Record { key: Some(format!("pause/{APPLICATION}").into()), ..Record::of(forged) }],
    );
    rig.send("amounts", [amount("u", 4)]).records("sums", 3);

    assert_eq!(own("pause APP")["instances"], 2);
    rig.weir(&["resume", APPLICATION]).failed(1, &["for the team payments", "--team"]);
    own("reset APP --to earliest --state clear --yes");
    rig.weir(&["pause", APPLICATION]).succeeded();
    until_equal(
        || rig.status()["applications"][0]["paused"].as_str().map(|it| it.contains("for the team")),
        Some(false),
    );
    as_team("payments", "resume APP").failed(1, &["only the operator"]);
    rig.weir(&["resume", APPLICATION]).failed(1, &["is also paused for the team payments"]);
    own("resume APP");
    assert_eq!(field(&rig.values("sums", 6), "sum"), json!([1, 3, 7, 1, 3, 7]));

    assert_eq!(own("delete APP --purge --yes")["instances"], 2);
    until(|| topics_of(rig), |topics| topics.iter().all(|topic| !topic.contains(APPLICATION)));
    _ = hosts.map(Host::stop);
}

/// It may read the inputs and the control topic, and has no right on any group.
fn a_user_who_may_only_read_can_diff(rig: &Rig) {
    for topic in ["amounts", "users", "weir.team.payments.control"] {
        rig.kafka.allow(READER, "topic", &rig.name(topic), "read");
    }
    let report = rig.weir(&["diff", "apps/payments-sums", "-C", "reader.conf", "--team", "payments", "--json"]).json();
    assert_eq!((verdicts(&report), &report["deploy"]), ([2, 2, 0, 0], &json!("swap")));
}
