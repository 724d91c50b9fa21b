//! Several hosts that follow deployments.

use std::time::{Duration, Instant};

use weir_tests::collector::Collector;
use weir_tests::load::numbered;
use weir_tests::*;

use crate::changes::operator::Quota;

/// Starts a host that follows deployments, and waits until it is ready.
fn join(rig: &Rig, id: &str) -> Host {
    let host = Host::start(rig.command(&["run"]).env("INSTANCE", id));
    until_equal(|| get(&host.url("/readyz")).0, 200);
    host
}

fn deploy(rig: &Rig, version: &str, settings: &str) -> Finished {
    let part = format!(
        "{{ type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm, settings: {settings} }}"
    );
    rig.application("app", &format!("version: \"{version}\"\nparameters: {{ MARK: 'config:mark' }}\nparts: [{part}]"))
        .weir(&["deploy", "apps"])
}

/// Sends a message to every partition, and checks the mark that each comes back with.
#[track_caller]
fn assert_marked(rig: &Rig, before: &mut usize, mark: impl Into<Value>) {
    rig.send("in", (0..6).map(|partition| Record { partition: Some(partition), ..numbered(*before).into() }));
    let marks: Vec<_> = rig
        .values("out", *before + 6)
        .into_iter()
        .filter(|out| out["n"] == *before)
        .map(|out| out["mark"].clone())
        .collect();
    assert_eq!(marks, vec![mark.into(); 6]);
    *before += 6;
}

/// The guest `puppet` with a custom section of 18 MiB.
fn large_puppet() -> Vec<u8> {
    // These are the section's id, its size in LEB128, and its name `v` with that name's length.
    const SECTION_HEADER: [u8; 7] = [0, 0x82, 0x80, 0x80, 0x09, 1, b'v'];

    let mut component = std::fs::read(guest("puppet")).unwrap();
    component.extend(SECTION_HEADER);
    component.extend(vec![7; 18 << 20]);
    component
}

fn cluster() -> Rig {
    let rig = Rig::real();
    rig.topics(&["in", "out"], 6).write("deployer.conf", std::fs::read(rig.path("conf/application.conf")).unwrap());
    rig.configure("shared.mark = \"from-the-host\"");
    rig
}

#[test]
fn three_hosts_follow_deploys_and_rollbacks_and_their_counts_add_up() {
    let rig = cluster();
    let collector = Collector::start();
    let mut sent = 0;
    rig.configure(&format!("otlp.grpc = \"{}\"", collector.url));
    let mut hosts = vec![join(&rig, "a"), join(&rig, "b")];
    assert_has(&deploy(&rig, "1", "{ mark: 1 }").succeeded().err, &["app 1 is in force on 2 instances, as revision 1"]);
    assert_marked(&rig, &mut sent, 1);
    hosts.push(join(&rig, "c"));
    hosts[2].reaches("app", "running");

    // A large component, from a deployer who does not have the hosts' parameter.
    rig.write("apps/app/puppet.wasm", large_puppet());
    rig.write(
        "apps/app/application.yaml",
        std::fs::read_to_string(rig.path("apps/app/application.yaml")).unwrap().replace("mark: 1", "mark: '${MARK}'"),
    );
    assert_has(
        &rig.weir(&["deploy", "-C", "deployer.conf", "apps"]).succeeded().err,
        &["on 3 instances, as revision 2"],
    );
    assert_marked(&rig, &mut sent, "from-the-host");
    for record in rig.read("weir.control") {
        let value = record.value.unwrap_or_default();
        assert!(!String::from_utf8_lossy(&value).contains("from-the-host"));
    }

    rig.weir(&["rollback", "app"]).succeeded();
    assert_marked(&rig, &mut sent, 1);
    rig.weir(&["rollback", "app"]).failed(1, &["no earlier version"]);
    let status = until(|| rig.status(), |status| status["applications"][0]["lag"] == 0);
    assert_eq!(field(status["instances"].as_array().unwrap(), "id"), json!(["a", "b", "c"]));
    assert_eq!(
        status["applications"],
        json!([{
            "name": "app", "team": null, "version": "1", "revision": 3, "state": "running", "instances": 3, "lag": 0,
            "lastError": null, "timeLags": [], "debug": null, "paused": null,
        }])
    );

    let load = load::Load::start(&rig, "in", 500);
    let mut counted = 0;
    let mut leave = |host: Host| {
        host.stop();
        counted += collector.metric("json_streams.messages", "part")["p.in"].as_u64().unwrap_or(0) as usize;
    };
    let last = hosts.pop().unwrap();
    hosts.into_iter().for_each(&mut leave);
    sent += load.end();
    rig.records("out", sent);
    assert_has(&rig.weir(&["delete", "app"]).succeeded().err, &["on 1 instance"]);
    assert_eq!((last.application("app"), &rig.status()["applications"]), (Value::Null, &json!([])));
    leave(last);
    assert_eq!(counted, sent);
    assert_eq!(rig.status(), json!({"leader": null, "instances": [], "applications": []}));
}

#[test]
fn a_version_that_traps_is_rolled_back_everywhere_and_one_that_is_refused_is_reported() {
    let rig = cluster();
    let mut sent = 0;
    let hosts = [join(&rig, "a"), join(&rig, "b")];
    deploy(&rig, "1", "{ mark: 1 }").succeeded();
    assert_marked(&rig, &mut sent, 1);
    deploy(&rig, "2", "{ panic: broken }").succeeded();
    rig.send("in", [numbered(1000)]).records("out", 7);
    sent += 1;
    for host in hosts.iter().chain([&join(&rig, "late")]) {
        until(|| host.application("app"), |app| app["version"] == "1" && app["revision"] == 3);
    }
    assert_has(&rig.weir(&["status"]).succeeded().out, &["version 2 (revision 2) was rolled back", "broken"]);

    rig.application(
        "app",
        "version: \"3\"\nparameters: { X: 'config:absent' }\nparts: [{ type: stream, name: p, fromTopic: in@ }]",
    );
    rig.weir(&["deploy", "apps"]).failed(1, &["instance a refuses it", "instance b refuses it", "shared.absent"]);
    assert_eq!(join(&rig, "later").application("app")["version"], "1");
    assert!(rig.read("weir.app.dead-letters").is_empty() && rig.read("out").len() >= sent);
}

/// What one host exports about the number of instances.
#[derive(Debug, PartialEq)]
struct InstanceGauges {
    is_leader: bool,
    running: Option<u64>,
    desired: Option<u64>,
}

fn gauge(host: &Host, name: &str) -> Option<u64> {
    let (_, value) = host.series(name, &[]).pop()?;
    Some(value as u64)
}

#[test]
fn another_host_leads_after_the_leader_is_killed_and_exports_the_gauges() {
    let rig = cluster();
    rig.configure("autoscaling.lagPerInstance = 10");
    let mut hosts: Vec<_> = ["a", "b", "c"].map(|id| (id, join(&rig, id))).into();
    deploy(&rig, "1", "{}").succeeded();
    let leader = until(|| rig.status()["leader"].clone(), Value::is_string);
    let killed = Instant::now();
    hosts.retain(|(id, _)| leader != *id);
    let next = until(|| rig.status()["leader"].clone(), |next| next.is_string() && *next != leader);
    println!("another led after {:?}", killed.elapsed());
    assert!(killed.elapsed() < Duration::from_secs(20), "the session timeout and the heartbeat promise this");

    let key = Some(format!("instance/{}", leader.as_str().unwrap()).into_bytes());
    until_equal(|| rig.read("weir.control").iter().any(|record| record.key == key && record.value.is_none()), true);
    rig.send("in", vec![json!({"do": [["sleep", 900]]}); 400]);
    let of_leader = InstanceGauges { is_leader: true, running: Some(2), desired: Some(6) };
    let of_follower = InstanceGauges { is_leader: false, running: None, desired: None };
    let gauges = |(id, host): &(&str, Host)| InstanceGauges {
        is_leader: next == *id,
        running: gauge(host, "json_streams_application_instances_ratio"),
        desired: gauge(host, "json_streams_desired_instances_ratio"),
    };
    until(
        || hosts.iter().map(gauges).collect::<Vec<_>>(),
        |all| all.contains(&of_leader) && all.contains(&of_follower),
    );
}

#[test]
fn an_interrupted_deploy_changes_nothing_and_its_chunks_are_cleared_out() {
    let rig = cluster();
    let mut sent = 0;
    let _host = join(rig.configure("backgroundInterval = 50ms"), "a");
    deploy(&rig, "1", "{ mark: 1 }").succeeded();
    let chunks = || {
        let all: std::collections::HashMap<_, _> =
            rig.read("weir.control").into_iter().map(|record| (record.key.unwrap(), record.value.is_some())).collect();
        all.iter().filter(|(key, is_there)| key.starts_with(b"chunk/") && **is_there).count()
    };
    let needed = chunks();

    // Under the quota, the whole of it would take minutes.
    let _quota = Quota::set(&rig, 100_000.0);
    rig.write("apps/app/puppet.wasm", large_puppet());
    rig.configure(&format!("kafka.producer.client.id = {}", rig.id));
    let deployer = Host::start(&mut rig.command(&["deploy", "apps"]));
    let written = || rig.read("weir.control").into_iter().filter(|record| record.value.is_some());
    until_equal(|| written().any(|record| record.value.unwrap().len() > 512 << 10), true);
    drop(deployer);

    assert_eq!(written().filter(|record| record.key.as_ref().unwrap().starts_with(b"deployment/")).count(), 1);
    assert_marked(&rig, &mut sent, 1);
    until_equal(chunks, needed);
    assert_eq!(join(&rig, "b").application("app")["revision"], 1);
}

#[test]
fn a_forged_deployment_gains_no_privilege_and_a_damaged_file_is_refused() {
    use sha2::{Digest, Sha256};
    let rig = cluster();
    let collector = Collector::start();
    let host = join(rig.trace().configure(&format!("otlp.http = \"{}\"", collector.url)), "a");
    let forge = |name: &str, manifest: String, sent_component: &[u8]| {
        let component = std::fs::read(guest("forger")).unwrap();
        let record = |key: String, value: Vec<u8>| Record { key: Some(key.into()), ..Record::of(value) };
        let file = |bytes: &[u8]| json!({"digest": hex::encode(Sha256::digest(bytes)), "size": bytes.len()});
        let files = json!({"m.yaml": file(manifest.as_bytes()), "c.wasm": file(&component)});
        let chunk = |name: &str, bytes: &[u8]| {
            record(format!("chunk/{}/0", files[name]["digest"].as_str().unwrap()), [&[1], bytes].concat())
        };
        let deployment = json!({"format": 1, "id": name, "versions": [{"version": "1", "bundle": name, "manifest": "m.yaml", "files": files}]});
        rig.send(
            "weir.control",
            [
                chunk("m.yaml", manifest.as_bytes()),
                chunk("c.wasm", sent_component),
                record(format!("deployment/{name}/1/deploy"), deployment.to_string().into()),
            ],
        );
    };
    let manifest = |name: &str, fields: &str| {
        format!("{{application: {name}, version: 1, parts: [{{type: stream, name: p, fromTopic: in, {fields}}}]}}")
    };
    let forger = std::fs::read(guest("forger")).unwrap();
    forge("traces", manifest("traces", "component: c.wasm"), &forger);
    for (name, application, fields, cause) in [
        ("spans", "spans", "component: c.wasm".into(), "only the converter may"),
        ("alias", "traces", "component: c.wasm".into(), "belongs to the converter"),
        ("writer", "writer", format!("toTopic: {}", rig.name("traces")), "tracesTopic"),
        ("reader", "reader", format!("jq: {}", rig.path("secret.jq").display()), "cannot read"),
    ] {
        rig.write("secret.jq", ".");
        forge(name, manifest(application, &fields), &forger);
        host.says(&["is refused", &format!("{name}/m.yaml"), cause]);
    }
    forge("damaged", manifest("damaged", "component: c.wasm"), &forger.iter().rev().copied().collect::<Vec<_>>());
    host.says(&["damaged/c.wasm", "does not have its digest"]);
    assert_eq!(field(host.health()["applications"].as_array().unwrap(), "version"), json!([env!("CARGO_PKG_VERSION")]));
}

#[test]
fn a_rollback_undoes_a_deletion_and_the_history_outlives_it() {
    let rig = cluster();
    let mut sent = 0;
    let _host = join(rig.configure("backgroundInterval = 20ms"), "a");
    deploy(&rig, "1", "{ mark: 1 }").succeeded();
    deploy(&rig, "2", "{ mark: 2 }").succeeded();
    rig.weir(&["delete", "app"]).succeeded();
    rig.weir(&["delete", "app"]).failed(1, &["is not deployed"]);

    // Once the leader has cleared out a stray chunk, it would have done the same to the application's.
    let stray = Some(format!("chunk/{}/0", "ab".repeat(32)).into_bytes());
    rig.send("weir.control", [Record { key: stray.clone(), ..Record::of("stray") }]);
    until_equal(|| rig.read("weir.control").iter().any(|record| record.key == stray && record.value.is_none()), true);
    assert_has(&rig.weir(&["rollback", "app"]).succeeded().err, &["app 2 is in force"]);
    assert_marked(&rig, &mut sent, 2);

    rig.weir(&["delete", "app"]).succeeded();
    deploy(&rig, "3", "{ mark: 3 }").succeeded();
    for version in [2, 1] {
        rig.weir(&["rollback", "app"]).succeeded();
        assert_marked(&rig, &mut sent, version);
    }
}

#[test]
fn a_host_is_ready_but_stands_by_while_one_of_an_earlier_format_is_live() {
    let rig = cluster();
    let mut sent = 0;
    deploy(&rig, "1", "{ mark: 1 }").succeeded();
    let key = Some("instance/elder".into());
    let heartbeat = json!({"format": 1, "version": "0.1.0", "intervalMillis": 600_000});
    let arrival = Record { key, ..heartbeat.into() };
    let departure = |beat: &Record| Record { value: None, ..beat.clone() };
    rig.send("weir.control", [arrival.clone()]).send("in", [numbered(1000)]);

    let host = join(&rig, "a");
    let assert_stands_by = || {
        host.reaches("app", "waiting");
        until(|| rig.status()["applications"][0]["lastError"].to_string(), |cause| cause.contains("elder"));
        assert_eq!(get(&host.url("/readyz")).0, 200);
    };
    assert_stands_by();
    assert!(rig.read("out").is_empty() && rig.kafka.partitions(&rig.name("weir.app.positions")) == 0);
    let heartbeat_of_a =
        rig.read("weir.control").into_iter().rfind(|record| record.key.as_deref() == Some(b"instance/a"));
    let heartbeat_of_a = heartbeat_of_a.unwrap().json();
    assert_eq!([&heartbeat_of_a["format"], &heartbeat_of_a["hostFormat"]], [1, 2]);

    rig.send("weir.control", [departure(&arrival)]).records("out", 1);
    rig.send("weir.control", [arrival.clone()]);
    assert_stands_by();
    rig.send("weir.control", [departure(&arrival)]);
    sent += 1;
    assert_marked(&rig, &mut sent, 1);
}
