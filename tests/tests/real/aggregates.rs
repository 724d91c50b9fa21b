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

/// Sends commands in rounds, with some mischief after each, and then checks every promise.
struct Trial {
    rig: Rig,
    random: fastrand::Rng,
    /// Each instance's amounts, in order.
    model: BTreeMap<String, Vec<i64>>,
    corrs: Vec<String>,
}

impl Trial {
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
        let commands: Vec<_> = (0..count)
            .map(|_| add(&format!("id-{}", self.random.usize(..size(200, 1000))), self.random.i64(1..100)))
            .collect();
        for command in &commands {
            self.model
                .entry(command["_id"].as_str().unwrap().into())
                .or_default()
                .push(command["amount"].as_i64().unwrap());
            self.corrs.push(command["_corr"].as_str().unwrap().into());
        }
        // A key that is not the id, as some clients have.
        self.rig.send(
            "t-command",
            commands.iter().map(|command| Record {
                key: Some(format!("{}!", command["_id"]).into()),
                ..Record::of(command.to_string())
            }),
        );
    }

    /// Returns while the host is in the middle of its work.
    fn keep_busy(&mut self, host: &Host, count: usize) {
        host.reaches("app", "running");
        // Not the messages: a host may have partitions of the first stage alone, which counts none.
        let batches = || host.metric("weir_batch_duration_seconds_count", &["application=\"app\""]);
        let before = batches();
        self.send(count);
        until(batches, |&now| now > before);
        std::thread::sleep(std::time::Duration::from_millis(self.random.u64(..150)));
    }

    fn verify(&self) {
        let states = self.rig.values("t-aggregate", self.corrs.len());
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        states.iter().for_each(|state| {
            histories
                .entry(state["_id"].as_str().unwrap())
                .or_default()
                .push((state["_seq"].as_i64().unwrap(), state["value"].as_i64().unwrap()))
        });
        for (id, amounts) in &self.model {
            let sums = amounts.iter().scan(0, |sum, amount| Some((*sum += amount, *sum).1));
            assert_eq!(histories[id.as_str()], (0..).zip(sums).collect::<Vec<_>>(), "{id}");
        }
        ["t-event", "t-event-full", "t-reply"]
            .into_iter()
            .for_each(|topic| _ = self.rig.records(topic, self.corrs.len()));
        let mut traces = HashMap::<_, Vec<_>>::new();
        self.rig.kafka.visit(&self.rig.name("traces"), |message| {
            let trace: Value = serde_json::from_slice(message.payload().unwrap()).unwrap();
            traces.entry(trace["traceId"].as_str().unwrap().to_owned()).or_default().push(trace["name"].clone());
        });
        assert!(self.corrs.iter().all(|corr| traces[corr] == ["command.add", "event.add"]));
    }
}

fn crash_repeatedly(loses_disk: bool) {
    let (mut trial, kills) = (Trial::new(), size(3, 20));
    let mut second = None;
    for round in 0..kills {
        let host = trial.rig.run();
        match round % 3 {
            1 => second = Some(trial.rig.configure("dataDirectory = second").run()),
            2 => drop(second.take().map(Host::stop)),
            _ => {}
        }
        second.iter().for_each(|second: &Host| _ = second.reaches("app", "running"));
        trial.rig.configure("dataDirectory = data");
        trial.keep_busy(&host, size(3000, 10_000));
        drop(host);
        if loses_disk {
            let _ = std::fs::remove_dir_all(trial.rig.path("data/state-1"));
        }
    }
    // With no other host left, the last one must restore every partition.
    drop(second.take().map(Host::stop));
    let host = trial.rig.run();
    trial.send(size(200, 1000));
    trial.verify();
    if loses_disk {
        let log = host.log();
        for partition in 0..4 {
            let restored =
                format!("restored partition {partition} of {} from offset 0 ", trial.rig.name("weir.app.p.changelog"));
            assert_has(&log, &[&restored]);
        }
    }
}

#[test]
fn every_command_is_applied_once_through_crashes_and_a_second_host() {
    crash_repeatedly(false);
}

#[test]
fn every_command_is_applied_once_when_the_data_directory_is_lost_too() {
    crash_repeatedly(true);
}

#[test]
fn a_host_that_was_frozen_past_its_session_does_no_harm() {
    let mut trial = Trial::new();
    let hosts = [trial.rig.run(), trial.rig.run()];
    for [frozen, awake] in
        [[0, 1], [1, 0]].into_iter().cycle().take(size(2, 8)).map(|places| places.map(|place| &hosts[place]))
    {
        trial.keep_busy(frozen, size(2000, 10_000));
        let losses = frozen.log().matches("WARNING").count();
        frozen.signal(libc::SIGSTOP);
        trial.send(size(1000, 10_000));
        trial.rig.records("t-reply", trial.corrs.len());
        frozen.signal(libc::SIGCONT);
        until(|| frozen.log().matches("WARNING").count(), |&now| now > losses);
        trial.send(size(1000, 5000));
        awake.reaches("app", "running");
    }
    trial.verify();
}

#[test]
fn counters_equal_what_a_committed_reader_sees_while_hosts_come_and_go() {
    let mut trial = Trial::new();
    let collector = collector::Collector::start();
    trial.rig.configure(&format!("otlp.grpc = \"{}\"", collector.url));
    let (staying, mut counted) = (trial.rig.run(), 0);
    for _ in 0..size(2, 10) {
        trial.keep_busy(&staying, 2000);
        let visiting = trial.rig.run();
        trial.send(2000);
        visiting.reaches("app", "running");
        trial.send(2000);
        visiting.stop();
        counted += collector.metric("json_streams.messages", "part")["p.event.add"].as_u64().unwrap_or(0);
    }
    trial.verify();
    until_equal(|| counted + staying.counts("app")["p.event.add"], trial.corrs.len() as u64);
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
