//! Kafka, topics and disks that are not there.

use std::os::unix::process::CommandExt;
use std::time::Duration;

use weir_tests::load::{numbered, occurrences};
use weir_tests::services::Broker;
use weir_tests::*;

#[test]
fn applications_wait_for_kafka_at_the_start_and_recover_from_its_crash() {
    let (mut broker, _) = Broker::start(&[], &[], "");
    let rig = Rig::on(&broker.address);
    rig.configure("shutdownGrace = 4s\nbackgroundInterval = 500ms").topics(&["in", "out", "sums"], 2).stream("");
    rig.application(
        "keeper",
        "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: sums@, stateful: true, component: keeper.wasm }]",
    );
    let send = |numbers: std::ops::Range<usize>| {
        _ = rig.send("in", numbers.map(|n| json!({"_id": "u", "user": "u", "amount": 1, "n": n})))
    };
    send(0..1000);
    broker.halt();
    let (host, impatient) = (rig.run(), rig.run());
    host.reaches("app", "waiting").says(&["app waits", "Kafka does not answer", &broker.address]);
    rig.weir(&["status"]).failed(1, &["Kafka does not answer", "--broker"]);
    impatient.stop();
    broker.resume();
    rig.records("sums", 1000);

    let impatient = rig.run();
    impatient.reaches("keeper", "running");
    send(1000..20_000);
    broker.halt();
    until_equal(|| host.health()["kafka"].clone(), "unreachable");
    // With work in hand it cannot commit, and without it has no need to. Either way it ends.
    assert!(matches!(impatient.terminate().0, Some(0 | 1)));
    std::thread::sleep(Duration::from_secs(size(15, 360) as u64));
    assert_eq!(get(&host.url("/healthz")).0, 200);
    broker.resume();
    send(20_000..21_000);
    until_equal(|| occurrences(&rig, "out").len(), 21_000);
    assert_eq!(field(&rig.values("sums", 21_000), "sum"), (1..=21_000).collect::<Value>());
    host.reaches("app", "running").reaches("keeper", "running");
    until_equal(|| host.health()["kafka"].clone(), "connected");
}

#[test]
fn a_topic_that_is_missing_deleted_or_grown_is_waited_for_and_followed() {
    let rig = Rig::real();
    let host = rig
        .topics(&["in"], 1)
        .application("app", "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@ }]")
        .send("in", [numbered(0)])
        .run();
    host.reaches("app", "waiting").says(&["do not exist", &rig.name("out")]);
    rig.topics(&["out"], 1).records("out", 1);

    rig.kafka.grow(&rig.name("in"), 2);
    rig.send("in", [Record { partition: Some(1), ..numbered(1).into() }]).records("out", 2);

    host.counted("app", &[("p.in", 2), ("p.out", 2)]);
    rig.kafka.delete(&rig.name("in"));
    host.says(&["do not exist", &rig.name("in")]);
    rig.topics(&["in"], 1).send("in", [numbered(2)]).records("out", 3);
    host.counted("app", &[("p.in", 3), ("p.out", 3)]);

    rig.kafka.delete(&rig.name("out"));
    rig.send("in", [numbered(3)]);
    host.reaches("app", "waiting");
    assert_eq!(rig.topics(&["out"], 1).values("out", 1), [numbered(3)]);
}

#[test]
fn an_offset_that_is_out_of_range_is_reported_and_reading_goes_on_from_the_earliest() {
    let rig = Rig::real();
    let host = rig.stream("").send("in", [numbered(0)]).run();
    rig.records("out", 1);
    host.stop();
    rig.send("in", (1..5).map(numbered)).kafka.truncate(&rig.name("in"), 3);
    let host = rig.run();
    assert_eq!(field(&rig.values("out", 3), "n"), json!([0, 3, 4]));
    host.says(&["WARNING", &rig.name("in"), "out of range"]);
}

#[test]
#[allow(unsafe_code)]
fn a_disk_that_takes_no_more_stops_only_the_application_with_state_and_loses_nothing() {
    let rig = Rig::real();
    rig.configure("dataDirectory = data").stream("").topics(&["sums"], 1);
    rig.application(
        "keeper",
        "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: sums@, stateful: true, component: keeper.wasm }]",
    );
    let send =
        |count| _ = rig.send("in", (0..count).map(|_| json!({"_id": "u", "user": "u", "amount": 1, "flood": 100})));
    let mut command = rig.command(&["run", "apps"]);
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGXFSZ, libc::SIG_IGN))) };
    let host = Host::start(&mut command);
    send(1);
    rig.records("sums", 1);
    // From here on, every write to a file fails.
    let nothing = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`, and the process is this test's child.
    assert_eq!(unsafe { libc::prlimit(host.id() as i32, libc::RLIMIT_FSIZE, &nothing, std::ptr::null_mut()) }, 0);
    send(10);
    host.reaches("keeper", "stopped").says(&["keeper stops", "dataDirectory"]);
    send(10);
    host.counted("app", &[("p.in", 21), ("p.out", 21)]);
    host.stop();
    let _host = rig.run();
    assert_eq!(field(&rig.values("sums", 21), "sum"), (1..=21).collect::<Value>());
}

#[test]
fn an_application_that_is_alive_but_stuck_shows_in_the_body_and_fails_no_probe() {
    let rig = Rig::real();
    let host = rig
        .configure("limits.cpuTime = 1h")
        .stream("component: puppet.wasm")
        .send("in", [json!({"do": [["sleep", 600_000]]})])
        .run();
    assert_eq!(host.reaches("app", "stuck").application("app")["healthy"], false);
    assert_eq!([get(&host.url("/healthz")).0, get(&host.url("/readyz")).0], [200, 200]);
}
