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
    let host = trial.rig.run();
    trial.verify();
    let from_the_start =
        host.log().lines().any(|line| line.contains("restored partition") && line.contains("from offset 0 "));
    assert!(from_the_start || !loses_disk || second.is_some(), "{}", host.log());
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
