//! Aggregates through crashes, frozen hosts and lost disks.

use std::collections::{BTreeMap, HashMap};

use rdkafka::Message;
use weir_tests::load::QUICK_RECOVERY;
use weir_tests::*;

const MANIFEST: &str =
    "parts: [{ type: aggregate, name: p, aggregateType: t, component: adder.wasm, commands: { add: {} } }]";

fn add(id: &str, amount: i64) -> Value {
    json!({"_id": id, "_type": "t", "_command": "add", "_corr": uuid(), "_jwt": {"sub": "system"}, "amount": amount})
}

/// Sends commands in rounds, between which a test disturbs the hosts, and then checks that each was applied once.
struct Scenario {
    rig: Rig,
    random: fastrand::Rng,
    /// Each instance's amounts, in order.
    model: BTreeMap<String, Vec<i64>>,
    /// The `_corr` of every command that was sent.
    corrs: Vec<String>,
}

impl Scenario {
    fn new() -> Self {
        let rig = Rig::real();
        rig.trace()
            .configure(QUICK_RECOVERY)
            .configure("dataDirectory = data")
            .aggregate_topics("t", 4)
            .application("app", MANIFEST);
        Self { rig, random: fastrand::Rng::with_seed(7), model: BTreeMap::new(), corrs: Vec::new() }
    }

    fn send(&mut self, count: usize) {
        let mut records = Vec::new();
        for _ in 0..count {
            let id = format!("id-{}", self.random.usize(..size(200, 1000)));
            let amount = self.random.i64(1..100);
            let command = add(&id, amount);
            self.model.entry(id).or_default().push(amount);
            self.corrs.push(command["_corr"].as_str().unwrap().into());
            // The key is not the id, as with some clients.
            let key = format!("{}!", command["_id"]);
            records.push(Record { key: Some(key.into()), ..Record::of(command.to_string()) });
        }
        self.rig.send("t-command", records);
    }

    /// Returns while the host is in the middle of its work.
    fn keep_busy(&mut self, host: &Host, count: usize) {
        host.reaches("app", "running");
        // This counts batches, since a host may have partitions of the first stage alone, which counts no messages.
        let batches = || host.metric("weir_batch_duration_seconds_count", &["application=\"app\""]);
        let before = batches();
        self.send(count);
        until(batches, |&now| now > before);
        std::thread::sleep(std::time::Duration::from_millis(self.random.u64(..150)));
    }

    fn verify(&self) {
        let states = self.rig.values("t-aggregate", self.corrs.len());
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for state in &states {
            let seq_and_value = (state["_seq"].as_i64().unwrap(), state["value"].as_i64().unwrap());
            histories.entry(state["_id"].as_str().unwrap()).or_default().push(seq_and_value);
        }
        for (id, amounts) in &self.model {
            let mut expected = Vec::new();
            let mut sum = 0;
            for (seq, amount) in (0..).zip(amounts) {
                sum += amount;
                expected.push((seq, sum));
            }
            assert_eq!(histories[id.as_str()], expected, "{id}");
        }

        for topic in ["t-event", "t-event-full", "t-reply"] {
            self.rig.records(topic, self.corrs.len());
        }
        let mut traces = HashMap::<_, Vec<_>>::new();
        self.rig.kafka.visit(&self.rig.name("traces"), |message| {
            let trace: Value = serde_json::from_slice(message.payload().unwrap()).unwrap();
            traces.entry(trace["traceId"].as_str().unwrap().to_owned()).or_default().push(trace["name"].clone());
        });
        assert!(self.corrs.iter().all(|corr| traces[corr] == ["command.add", "event.add"]));
    }
}

/// What becomes of a host's local state when it crashes.
#[derive(Clone, Copy, PartialEq)]
enum Disk {
    Kept,
    Lost,
}

fn crash_repeatedly(disk: Disk) {
    let mut scenario = Scenario::new();
    let kills = size(3, 20);
    let mut second: Option<Host> = None;
    for round in 0..kills {
        let host = scenario.rig.run();
        // Once it answers it has read its config, which the next host's entry must not reach.
        host.health();
        match round % 3 {
            1 => second = Some(scenario.rig.configure("dataDirectory = second").run()),
            2 => drop(second.take().map(Host::stop)),
            _ => {}
        }
        if let Some(second) = &second {
            second.reaches("app", "running");
        }
        scenario.rig.configure("dataDirectory = data");
        scenario.keep_busy(&host, size(3000, 10_000));
        drop(host);
        if disk == Disk::Lost {
            let _ = std::fs::remove_dir_all(scenario.rig.path("data/state-1"));
        }
    }
    // With no other host left, the last one must restore every partition.
    drop(second.take().map(Host::stop));
    let host = scenario.rig.run();
    scenario.send(size(200, 1000));
    scenario.verify();
    if disk == Disk::Lost {
        let log = host.log();
        for partition in 0..4 {
            let restored = format!(
                "restored partition {partition} of {} from offset 0 ",
                scenario.rig.name("weir.app.p.changelog")
            );
            assert_has(&log, &[&restored]);
        }
    }
}

#[test]
fn every_command_is_applied_once_through_crashes_and_a_second_host() {
    crash_repeatedly(Disk::Kept);
}

#[test]
fn every_command_is_applied_once_when_the_data_directory_is_lost_too() {
    crash_repeatedly(Disk::Lost);
}

#[test]
fn a_host_that_was_frozen_past_its_session_does_no_harm() {
    let mut scenario = Scenario::new();
    let hosts = [scenario.rig.run(), scenario.rig.run()];
    for round in 0..size(2, 8) {
        let frozen = &hosts[round % 2];
        let awake = &hosts[(round + 1) % 2];
        scenario.keep_busy(frozen, size(2000, 10_000));
        let warnings_before = frozen.log().matches("WARNING").count();
        frozen.signal(libc::SIGSTOP);
        scenario.send(size(1000, 10_000));
        scenario.rig.records("t-reply", scenario.corrs.len());
        frozen.signal(libc::SIGCONT);
        until(|| frozen.log().matches("WARNING").count(), |&now| now > warnings_before);
        scenario.send(size(1000, 5000));
        awake.reaches("app", "running");
    }
    scenario.verify();
}

#[test]
fn counters_equal_what_a_committed_reader_sees_while_hosts_come_and_go() {
    let mut scenario = Scenario::new();
    let collector = collector::Collector::start();
    scenario.rig.configure(&format!("otlp.grpc = \"{}\"", collector.url));
    let staying = scenario.rig.run();
    let mut counted = 0;
    for _ in 0..size(2, 10) {
        scenario.keep_busy(&staying, 2000);
        let visiting = scenario.rig.run();
        scenario.send(2000);
        visiting.reaches("app", "running");
        scenario.send(2000);
        visiting.stop();
        counted += collector.metric("json_streams.messages", "part")["p.event.add"].as_u64().unwrap_or(0);
    }
    scenario.verify();
    until_equal(|| counted + staying.counts("app")["p.event.add"], scenario.corrs.len() as u64);
}

#[test]
fn earlier_states_refuse_a_start_unless_they_may_be_loaded() {
    let rig = Rig::real();
    let state = |id: &str, seq: i64| json!({"_id": id, "_type": "t", "_seq": seq, "_timestamp": seq, "_jwt": {"sub": "old"}, "value": 100 * seq});
    rig.aggregate_topics("t", 3)
        .application("app", MANIFEST)
        .send("t-aggregate", [state("a", 3), state("a", 4), state("b", 9), state("gone", 1)]);
    rig.send("t-aggregate", [Record { key: Some("gone".into()), ..Record::default() }])
        .send("t-command", ["a", "b", "gone"].map(|id| add(id, 1)));
    let host = rig.run();
    host.reaches("app", "stopped").says(&["app stops", "bootstrap: true"]);
    assert!(rig.read("t-event").is_empty());

    rig.application("app", &MANIFEST.replace("commands", "bootstrap: true, commands"));
    let mut replies = rig.values("t-reply", 3);
    replies.sort_by_key(|reply| reply["_id"].to_string());
    assert_eq!((field(&replies, "_seq"), field(&replies, "value")), (json!([5, 10, 0]), json!([401, 901, 1])));
    host.stop();
    let _host = rig.application("app", MANIFEST).send("t-command", [add("a", 1)]).run();
    assert!(rig.values("t-reply", 4).iter().any(|reply| reply["value"] == 402));
}

#[test]
fn an_instance_that_was_published_as_deleted_is_not_loaded() {
    let rig = Rig::real();
    let state = |id: &str, seq: i64, partition| {
        let state =
            json!({"_id": id, "_type": "t", "_seq": seq, "_timestamp": seq, "value": 100, "_deleted": seq == 2});
        Record { partition: Some(partition), ..state.into() }
    };
    rig.aggregate_topics("t", 2).application("app", &MANIFEST.replace("commands", "bootstrap: true, commands"));
    rig.send("t-aggregate", [state("a", 1, 0), state("a", 2, 1), state("b", 1, 1), state("b", 2, 0)]);
    let _host = rig.send("t-command", ["a", "b"].map(|id| add(id, 5))).run();
    let replies = rig.values("t-reply", 2);
    assert_eq!((field(&replies, "_seq"), field(&replies, "value")), (json!([0, 0]), json!([5, 5])));
}

/// `config` decides whether weir knows the topics' limit, or only the broker does.
fn outgrow_the_topics(config: &str) {
    let rig = Rig::real();
    rig.configure(config).aggregate_topics("t", 1).application("app", MANIFEST);
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |length| (0..length).map(|_| random.alphanumeric()).collect::<String>();
    let command = |name: &str, field: &str, value: Value| {
        let mut command =
            json!({"_id": "a", "_type": "t", "_command": name, "_corr": uuid(), "_jwt": {"sub": "system"}});
        command[field] = value;
        command
    };
    let commands = [
        command("put", "text", text(523_800).into()),
        command("patch", "_ops", json!([{"op": "add", "path": "/more", "value": text(2000)}])),
        command("put", "text", text(523_790).into()),
        // The event repeats the token, so that this too passes the limit.
        command("delete", "_jwt", json!({"sub": "system", "scope": text(1000)})),
        add("a", 5),
    ];
    let _host = rig.send("t-command", commands.clone()).run();
    let replies = rig.values("t-reply", 5);
    assert_eq!(field(&replies, "_corr"), field(&commands, "_corr"));
    assert_eq!(field(&replies, "_error"), json!([null, true, null, null, null]));
    assert_has(replies[1]["exception"].as_str().unwrap(), &["t-event-full"]);
    assert_eq!(rig.values("weir.app.dead-letters", 1), commands[1..2]);
    assert!(replies[2]["text"] == commands[2]["text"] && replies[3]["_deleted"] == true);
    assert_eq!([&replies[4]["value"], &replies[4]["text"]], [&json!(5), &Value::Null]);

    let full = rig.values("t-event-full", 4);
    assert_eq!(field(&full, "_seq"), json!([0, 1, 2, 0]));
    assert!(full[0].get("_omitted").is_none() && full[1]["_omitted"][0] == "_before");
}

#[test]
fn an_instance_at_its_topics_limit_cannot_grow_but_can_shrink_and_go() {
    outgrow_the_topics("");
}

#[test]
fn an_instance_can_shrink_and_go_when_only_the_broker_knows_what_fits() {
    outgrow_the_topics("kafka.producer.compression.type = snappy");
}

#[test]
fn many_patches_of_a_large_instance_stay_near_the_budget() {
    const BUDGET: usize = 64 << 20;
    let rig = Rig::real();
    rig.aggregate_topics("t", 1).application("app", "parts: [{ type: aggregate, name: p, aggregateType: t }]");
    let command = |name: &str, field: &str, value: Value| json!({"_id": "a", "_type": "t", "_command": name, "_corr": uuid(), "_jwt": {"sub": "system"}, field: value});
    let host = rig.send("t-command", [command("put", "text", "x".repeat(400_000).into())]).run();
    rig.records("t-event", 1);
    host.reset_peak_memory();
    let before = host.peak_memory();
    let patch = |n: usize| command("patch", "_ops", json!([{"op": "add", "path": "/n", "value": n}]));
    rig.send("t-command", (0..128).map(patch)).records("t-event", 129);
    let growth = host.peak_memory() - before;
    println!("the peak rose by {} MiB", growth >> 20);
    assert!(growth < BUDGET * 3 / 2);
}
