//! An application of the operator becomes a team's.

use weir_tests::workload::{self, Graph};
use weir_tests::*;

use super::{reload, start_host, status_of};

#[test]
fn an_application_moves_into_a_team_under_load_with_its_offsets_and_state() {
    let rig = Rig::real();
    rig.configure("backgroundInterval = 500ms");
    workload::create_topics(&rig);
    let first = start_host(&rig);
    let second = start_host(&rig);
    let write_version = |version| rig.application("ledger", &Graph::default().manifest(version));
    write_version(1).weir(&["deploy", "apps"]).succeeded();
    let load = workload::start(&rig, 0, 100);
    let await_output_of = |version: usize| {
        let has_mark = |record: &Record| record.json()["mark"] == version;
        let before = rig.read("sorted").len();
        until(|| rig.read("sorted")[before..].iter().any(has_mark), |&has_come| has_come);
    };
    await_output_of(1);

    // One host rereads its config and the other restarts, so for a while they disagree.
    rig.configure("teams.payments { applications = [ledger], kafka.linger.ms = 7 }");
    reload(&first);
    first.says(&["ledger", "restarts"]);
    await_output_of(1);
    second.stop();
    let _second = start_host(&rig);
    until(|| status_of(&rig, "ledger"), |status| status["team"] == "payments" && status["state"] == "running");
    await_output_of(1);

    write_version(2).weir(&["deploy", "apps"]).failed(2, &["belongs to the team payments"]);
    assert_has(&rig.weir(&["deploy", "--team", "payments", "apps"]).succeeded().err, &["on 2 instances"]);
    await_output_of(2);

    workload::verify(&rig, load.end());
}
