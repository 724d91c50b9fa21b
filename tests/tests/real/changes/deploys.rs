//! `weir deploy` and `weir rollback` plan a change as the hosts do.

use weir_tests::load::numbered;
use weir_tests::*;

use super::{COUNTER, assert_counts_to, assert_numbered, await_version, manifest, stream, visits};

fn follower(rig: &Rig) -> Host {
    let host = Host::start(&mut rig.command(&["run"]));
    until_equal(|| get(&host.url("/readyz")).0, 200);
    host
}

/// The deployer has the config `deployer.conf`, with no parameters and another `groupIdSuffix`.
fn cluster() -> Rig {
    let rig = Rig::real();
    let config = std::fs::read_to_string(rig.path("conf/application.conf")).unwrap();
    rig.topics(&["in", "out"], 1).write("deployer.conf", config + "groupIdSuffix = other\n");
    rig
}

fn deploy(rig: &Rig, manifest: &str) -> Finished {
    rig.application("app", manifest).weir(&["deploy", "-C", "deployer.conf", "apps"])
}

fn latest_revision(rig: &Rig) -> usize {
    let keys = rig.read("weir.control").into_iter().map(|record| String::from_utf8(record.key.unwrap()).unwrap());
    keys.filter_map(|key| key.strip_prefix("deployment/app/")?.split('/').next()?.parse().ok()).max().unwrap()
}

/// Until then, the version that drains also takes new records.
#[track_caller]
fn await_stored_part(rig: &Rig, part: &str) {
    let is_layout = |record: &Record| record.key.as_ref().unwrap().starts_with(b"layout/") && record.value.is_some();
    let layout = || rig.read("weir.app.positions").into_iter().rfind(is_layout).unwrap().json();
    until(layout, |layout| layout["parts"][part].is_object());
}

#[test]
fn the_plan_is_printed_and_what_hosts_would_refuse_is_not_written() {
    let rig = cluster();
    let host = follower(&rig);
    let counter = |version, more: &str| manifest(version, &[&stream("p", &format!("{COUNTER}, {more}"))]);
    assert_has(&deploy(&rig, &counter(1, "")).succeeded().err, &["The plan for app 1: start"]);
    assert_counts_to(rig.send("in", visits(2)), "out", 2);
    assert_has(&deploy(&rig, &counter(2, "")).succeeded().err, &["The plan for app 2: swap"]);

    deploy(&rig, &counter(3, "keyBy: $user")).failed(1, &["app 3 is refused", "`keyBy`", "stateVersion"]);
    let misspelt = counter(3, "").replace("in@", "inn@").replace("out@", "owt@");
    deploy(&rig, &misspelt).failed(1, &["app 3 is refused", "do not exist", &rig.name("inn"), &rig.name("owt")]);
    assert_eq!(latest_revision(&rig), 2);
    assert_counts_to(rig.send("in", visits(2)), "out", 4);

    let said = deploy(&rig, &counter(4, "keyBy: $user, stateVersion: 2")).succeeded().err;
    assert_has(&said, &["The plan for app 4: drain p.replay, p.repartition, then restart"]);
    await_version(&host, "app", 4);
    assert_eq!(rig.send("in", visits(1)).values("out", 5)[4]["sum"], 1);
    rig.weir(&["rollback", "app"]).failed(1, &["app 2 is refused", "missed records"]);
    assert_eq!(latest_revision(&rig), 3);

    deploy(&rig, &counter(5, "keyBy: $user, stateVersion: 2")).succeeded();
    assert_has(&rig.weir(&["rollback", "app"]).succeeded().err, &["The plan for app 4: swap"]);
}

#[test]
fn the_plan_says_restart_when_the_hosts_restart_although_the_layout_stays() {
    let rig = cluster();
    let host = follower(&rig);
    let failing = stream("p", "jq: 'error(\"no\")', onError: stop");
    let version = |number, fields: &str| format!("{fields}\n{}", manifest(number, &[&failing]));
    let assert_plan = |manifest: &str, plan: &str| assert_has(&deploy(&rig, manifest).succeeded().err, &[plan]);
    assert_plan(&version(1, ""), "The plan for app 1: start");
    host.reaches("app", "running");

    assert_plan(&version(2, "onGap: continue"), "The plan for app 2: restart");
    host.says(&["app restarts with version 2"]);
    assert_plan(&version(3, "onGap: continue"), "The plan for app 3: swap");

    rig.send("in", visits(1));
    until_equal(|| rig.status()["applications"][0]["state"].clone(), "stopped");
    assert_plan(&version(4, "onGap: continue"), "The plan for app 4: restart");
    host.says(&["app restarts with version 4"]);
}

#[test]
fn hosts_refuse_what_a_deployer_cannot_judge_and_so_does_one_that_joins() {
    let rig = cluster();
    rig.configure(&format!("shared {{ input = {}, key = \"$user\" }}", rig.name("later")));
    let counter = |version, more: &str| {
        let parts = manifest(version, &[&stream("p", &format!("{COUNTER}, {more}"))]);
        format!("parameters: {{ INPUT: 'config:input', KEY: 'config:key' }}\n{parts}")
    };
    let first = follower(&rig);
    deploy(&rig, &counter(1, "")).succeeded();
    assert_counts_to(rig.send("in", visits(2)), "out", 2);

    deploy(&rig, &counter(2, "keyBy: '${KEY}'")).failed(1, &["app 2: not known", "refuses it", "stateVersion"]);
    let second = follower(&rig);
    await_version(&second, "app", 1);
    second.stop();

    let moved = counter(3, "").replace("in@", "'${INPUT}'");
    deploy(&rig, &moved).failed(1, &["app 3: not known", "refuses it", "do not exist"]);
    let hosts = [first, follower(&rig)];
    for host in &hosts {
        await_version(host, "app", 1);
    }
    assert_counts_to(rig.send("in", visits(2)), "out", 4);

    rig.topics(&["later"], 1).send("later", visits(2));
    for host in &hosts {
        await_version(host, "app", 3);
    }
    assert_counts_to(&rig, "out", 6);
}

#[test]
fn a_host_that_never_ran_the_version_before_fetches_it_for_a_drain() {
    let rig = cluster();
    let version = |number, name| manifest(number, &[&stream(name, &format!("jq: '.mark = {number}'"))]);
    // With every host down, a replay leaves records on their way to the part.
    let leave_backlog = |host: Host, part: &str, n| {
        host.stop();
        let facts = [("format", "1"), ("part", part), ("topic", "in"), ("partition", "0"), ("offset", "0")];
        let headers = facts.map(|(name, value)| (format!("weir.{name}").into(), Some(value.into()))).into();
        rig.send("weir.app.dead-letters", [Record { headers, ..numbered(n).into() }]);
        rig.weir(&["replay", "app"]).succeeded();
    };
    let host = follower(&rig);
    deploy(&rig, &version(1, "sort")).succeeded();
    await_version(&host, "app", 1);
    leave_backlog(host, "sort", 0);

    deploy(&rig, &version(2, "route")).succeeded();
    let host = follower(&rig);
    await_stored_part(&rig, "route");
    rig.send("in", [numbered(1)]).records("out", 2);
    leave_backlog(host, "route", 2);

    rig.weir(&["rollback", "app"]).succeeded();
    let _host = follower(&rig);
    await_stored_part(&rig, "sort");
    assert_numbered(rig.send("in", [numbered(3)]), "out", 4);
    assert_eq!(field(&rig.values("out", 4), "mark"), json!([1, 2, 2, 1]));
}
