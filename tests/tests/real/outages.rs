//! Kafka, topics and disks that are not there.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use weir_tests::load::{numbered, occurrences};
use weir_tests::nodes::Controller;
use weir_tests::*;

const KEEPER: &str =
    "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: sums@, stateful: true, component: keeper.wasm }]";

fn payment(n: usize) -> Value {
    json!({"_id": "u", "user": "u", "amount": 1, "n": n})
}

#[test]
fn applications_wait_for_kafka_at_the_start_and_recover_from_its_crash() {
    let controller = Controller::start(1);
    let [mut broker] = controller.brokers();
    let rig = Rig::on(&broker.address);
    rig.configure("shutdownGrace = 4s\nbackgroundInterval = 500ms").topics(&["in", "out", "sums"], 2).stream("");
    rig.application("keeper", KEEPER);
    let send = |numbers: std::ops::Range<usize>| _ = rig.send("in", numbers.map(payment));
    send(0..1000);
    broker.halt();
    let host = rig.run();
    let impatient = rig.run();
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
fn clients_back_off_while_kafka_is_down_and_find_it_at_another_address() {
    let controller = Controller::start(1);
    let [mut broker] = controller.brokers();
    let elsewhere = format!("127.0.0.1:{}", free_port());
    let mut rig = Rig::on(&format!("{},{elsewhere}", broker.address));
    rig.configure("backgroundInterval = 500ms").topics(&["in", "out", "sums"], 1).stream("");
    let host = rig.application("keeper", KEEPER).send("in", [payment(0)]).run();
    for name in ["app", "keeper"] {
        host.counted(name, &[("p.in", 1), ("p.out", 1)]);
    }

    broker.halt();
    // This accepts connections and closes them, as a load balancer with nothing behind it would.
    // It also keeps the port from other tests.
    let dead_end = TcpListener::bind(&broker.address).unwrap();
    let tries = Arc::new(AtomicUsize::new(0));
    let counter = tries.clone();
    std::thread::spawn(move || {
        for _connection in dead_end.incoming() {
            counter.fetch_add(1, SeqCst);
        }
    });
    let began = Instant::now();
    host.reaches("app", "waiting").says(&["app waits", "Kafka does not answer"]);
    // The host has about ten clients.
    let rate = tries.load(SeqCst) as f64 / began.elapsed().as_secs_f64();
    assert!(rate > 0.0 && rate < 50.0, "{rate} tries a second");

    broker.resume_at(&elsewhere);
    rig.kafka.0 = elsewhere;
    assert_eq!(field(&rig.send("in", [payment(1)]).values("sums", 2), "sum"), json!([1, 2]));
    until_equal(|| occurrences(&rig, "out").len(), 2);
    until_equal(|| host.health()["kafka"].clone(), "connected");
    rig.application("laggard", "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: missing@ }]");
    until_equal(|| host.metric("weir_application_lag", &["application=\"laggard\""]), 2);
}

#[test]
fn commits_and_lag_do_not_wait_for_ever_on_a_coordinator_that_has_left_and_come_back() {
    let controller = Controller::start(1);
    let [steady, mut broker] = controller.brokers();
    let rig = Rig::on(&steady.address);
    until_equal(|| rig.kafka.brokers(), 2);
    // On a slow machine librdkafka would otherwise forget the coordinator by itself.
    rig.configure("backgroundInterval = 500ms\nkafka.metadata.max.age.ms = 600000").topics(&["in", "out"], 2);
    // Their groups hash to all partitions of the offsets topic, and so to both brokers.
    let names = ["app0", "app1", "app2", "app3"];
    for name in names {
        rig.application(
            name,
            "guarantee: exactly-once\nparts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@ }]",
        );
    }
    let host = rig.send("in", (0..20).map(numbered)).run();
    for name in names {
        host.counted(name, &[("p.in", 20), ("p.out", 20)]);
    }
    let lags = || host.series("weir_application_lag", &[]).iter().map(|(_, lag)| *lag).collect::<Vec<_>>();
    until_equal(lags, [0.0; 4]);

    broker.halt();
    until_equal(|| rig.kafka.brokers(), 1);
    // This is long enough for every client to see that the broker is gone.
    std::thread::sleep(Duration::from_secs(10));
    broker.resume();
    until_equal(|| rig.kafka.brokers(), 2);
    // A connection that opened or closed during a commit would end its wait.
    std::thread::sleep(Duration::from_secs(10));
    rig.send("in", (20..40).map(numbered));
    for name in names {
        host.counted(name, &[("p.in", 40), ("p.out", 40)]);
    }
    assert_eq!(rig.kafka.read(&rig.name("out")).len(), 4 * 40);

    for name in names {
        rig.application(name, "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: missing@ }]");
    }
    for name in names {
        host.reaches(name, "waiting");
    }
    rig.send("in", [numbered(40)]);
    until_equal(lags, [1.0; 4]);
}

#[test]
fn a_rolling_restart_of_the_brokers_loses_nothing_and_repeats_no_exactly_once_work() {
    let controller = Controller::start(2);
    let mut brokers: [_; 2] = controller.brokers();
    let rig = Rig::on(&format!("{},{}", brokers[0].address, brokers[1].address));
    until_equal(|| rig.kafka.brokers(), 2);
    rig.configure("backgroundInterval = 500ms").topics(&["in", "out", "sums"], 2).stream("");
    let host = rig.application("keeper", KEEPER).send("in", [payment(0)]).run();
    rig.records("sums", 1);
    let sender = rig.kafka.producer(&[]);
    let input = rig.name("in");
    let mut sent = 1;
    for round in 0..size(2, 12) {
        let broker = &mut brokers[round % 2];
        let kafka = &rig.kafka;
        std::thread::scope(|scope| {
            let restart = scope.spawn(move || {
                broker.restart();
                until_equal(|| kafka.fewest_in_sync(), 2);
            });
            while !restart.is_finished() {
                sender.send(&input, (sent..sent + 10).map(payment));
                sent += 10;
                std::thread::sleep(Duration::from_millis(50));
            }
        });
    }
    assert_eq!(field(&rig.values("sums", sent), "sum"), (1..=sent).collect::<Value>());
    until_equal(|| occurrences(&rig, "out").len(), sent);
    host.reaches("app", "running").reaches("keeper", "running");
    host.stop();
}

#[test]
fn an_application_whose_offset_an_undecided_transaction_holds_says_so_and_then_goes_on() {
    let rig = Rig::real();
    rig.stream("").topics(&["sums"], 1).application("keeper", KEEPER).send("in", [payment(0)]);
    let holder = rig.kafka.producer(&[("transactional.id", &rig.id), ("transaction.timeout.ms", "600000")]);
    holder.hold_offsets(&rig.kafka, &["app", "keeper"].map(|name| rig.name(name)), &rig.name("in"));
    let host = rig.run();
    for name in ["app", "keeper"] {
        host.reaches(name, "waiting").says(&[&format!("{name} is waiting"), &rig.name("in"), "undecided transaction"]);
    }
    holder.abort();
    for name in ["app", "keeper"] {
        host.reaches(name, "running").counted(name, &[("p.in", 1), ("p.out", 1)]);
    }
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
fn an_offset_that_is_out_of_range_stops_the_application_until_the_groups_offset_is_set() {
    let rig = Rig::real();
    let host = rig.stream("").send("in", [numbered(0)]).run();
    rig.records("out", 1);
    host.stop();
    rig.send("in", (1..5).map(numbered)).kafka.truncate(&rig.name("in"), 3);
    let host = rig.run();
    let advice = format!("weir reset app --topic {}:0 --to earliest", rig.name("in"));
    host.reaches("app", "stopped").says(&["offsets 1 to 2", &advice]);
    host.stop();
    rig.records("out", 1);

    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(&rig.name("in"), 0, Offset::Offset(3)).unwrap();
    let operator: BaseConsumer = rig.kafka.config().set("group.id", rig.name("app")).create().unwrap();
    until(|| operator.commit(&offsets, CommitMode::Sync), Result::is_ok).unwrap();
    let _host = rig.run();
    assert_eq!(field(&rig.values("out", 3), "n"), json!([0, 3, 4]));
}

#[test]
#[allow(unsafe_code)]
fn a_disk_that_takes_no_more_stops_only_the_application_with_state_and_loses_nothing() {
    let rig = Rig::real();
    rig.configure("dataDirectory = data").stream("").topics(&["sums"], 1);
    rig.application("keeper", KEEPER);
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
