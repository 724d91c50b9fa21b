//! Many applications in one process, some of them misbehaving, through outages.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rdkafka::Message;
use weir_tests::collector::{Behaviour, Collector};
use weir_tests::kafka::Sender;
use weir_tests::nodes::{Controller, Node};
use weir_tests::*;

const BALLAST_PARTS: usize = 8;

/// How an application's guest treats its messages.
#[derive(Clone, Copy, PartialEq)]
enum Guest {
    Spinning,
    Panicking,
    Leaking,
    FloodingLogs,
    FloodingSubparts,
    /// Of every twenty messages it filters the first, fails the second and passes on the rest.
    WellBehaved,
}

impl Guest {
    /// The first five applications misbehave, each in its own way.
    fn of_application(index: usize) -> Self {
        match index {
            0 => Self::Spinning,
            1 => Self::Panicking,
            2 => Self::Leaking,
            3 => Self::FloodingLogs,
            4 => Self::FloodingSubparts,
            _ => Self::WellBehaved,
        }
    }

    fn filters(self, n: usize) -> bool {
        self == Self::WellBehaved && n.is_multiple_of(20)
    }

    fn fails(self, n: usize) -> bool {
        match self {
            Self::Spinning | Self::Panicking => true,
            Self::Leaking | Self::FloodingLogs | Self::FloodingSubparts => false,
            Self::WellBehaved => n % 20 == 1,
        }
    }

    /// The message with the number `n`, which tells the puppet what to do.
    fn message(self, n: usize) -> Value {
        let step = match self {
            Self::Spinning => json!(["spin"]),
            Self::Panicking => json!(["panic", "always"]),
            Self::Leaking => json!(["leak", 4 << 20]),
            Self::FloodingLogs => json!(["flood", "logs", 2000]),
            Self::FloodingSubparts => json!(["flood", "names", 500]),
            Self::WellBehaved if self.filters(n) => json!(["drop"]),
            Self::WellBehaved if self.fails(n) => json!(["fail", "no"]),
            Self::WellBehaved => json!(["count", "own", 1]),
        };
        json!({"_id": format!("key-{}", n % 7), "_corr": uuid(), "n": n, "do": [step]})
    }

    fn messages_in_round(self, round: usize) -> usize {
        match self {
            // Each of these costs two time limits, and then the back-off.
            Self::Spinning if round.is_multiple_of(10) => 1,
            Self::Spinning => 0,
            Self::WellBehaved => 40,
            _ => 1,
        }
    }
}

/// Every other pair of applications has `onError: skip`, so each guarantee meets each policy.
fn skips_failures(index: usize) -> bool {
    index / 2 % 2 == 1
}

/// The applications `app0`, `app1` and so on, and one whose state keeps the local store's caches full.
struct Scenario {
    host: Host,
    sender: Sender,
    rig: Rig,
    collector: Collector,
    rounds: usize,
    /// The messages that each application has been sent.
    sent: Vec<usize>,
    /// Those of them that were not counted when the broker was last killed. It may have stored their commit and never
    /// said so, and then they stay uncounted.
    open_at_kill: Vec<i64>,
}

impl Scenario {
    fn start(broker: &Node, count: usize) -> Self {
        let rig = Rig::on(&broker.address);
        let collector = Collector::start();
        rig.trace().configure(&format!(
            "otlp {{ http = \"{}\", metricsInterval = 5s }}\ntraceSamplePercentage = 10\nlimits.logRate = 20",
            collector.url
        ));
        let topics: Vec<_> = (0..count).flat_map(|index| [format!("in{index}"), format!("out{index}")]).collect();
        rig.topics(&topics.iter().map(String::as_str).chain(["ballast"]).collect::<Vec<_>>(), 1);
        for index in 0..count {
            let on_error = if skips_failures(index) { "skip" } else { "dead-letter" };
            let guarantee = if index % 2 == 0 { "at-least-once" } else { "exactly-once" };
            let part = format!(
                "{{ type: stream, name: p, fromTopic: in{index}@, toTopic: out{index}@, component: puppet.wasm }}"
            );
            rig.application(&format!("app{index}"), &format!("onError: {on_error}\nguarantee: {guarantee}\nlimits: {{ cpuTime: 100ms, memory: 16MiB }}\nparts: [{part}]"));
        }
        let keeper = |index| {
            format!("{{ type: stream, name: p{index}, fromTopic: ballast@, stateful: true, component: keeper.wasm }}")
        };
        let parts = Vec::from_iter((0..BALLAST_PARTS).map(keeper)).join(", ");
        rig.configure("dataDirectory = data").application("ballast", &format!("parts: [{parts}]"));
        let host = rig.run();
        let sender = rig.kafka.producer(&[]);
        Self { host, sender, rig, collector, rounds: 0, sent: vec![0; count], open_at_kill: vec![0; count] }
    }

    /// Has each part of the ballast write its first entries, of 1 KiB each.
    fn write_ballast(&self, entries: usize) {
        self.sender.send(&self.rig.name("ballast"), [json!({"_id": "k", "user": "u", "amount": 1, "flood": entries})]);
    }

    /// Stores more than the caches hold. Its size is known once the sweep for expired entries has read it all.
    fn fill_caches(&self) {
        let entries = (64 << 10) / BALLAST_PARTS;
        self.write_ballast(entries);
        until(|| self.host.metric("weir_state_size_bytes", &["application=\"ballast\""]), |&size| size >= 64 << 20);
    }

    fn send_round(&mut self) {
        for (index, sent) in self.sent.iter_mut().enumerate() {
            let guest = Guest::of_application(index);
            let more = guest.messages_in_round(self.rounds);
            self.sender.send(&self.rig.name(&format!("in{index}")), (*sent..*sent + more).map(|n| guest.message(n)));
            *sent += more;
        }
        self.rounds += 1;
        // The receiver's own memory is not under test.
        let mut received = self.collector.received();
        received.spans = Vec::new();
        received.logs = Vec::new();
    }

    /// Sends rounds for a while, and gives the median of the host's resident KiB.
    fn run_for(&mut self, duration: Duration) -> usize {
        let began = Instant::now();
        let mut samples = Vec::new();
        while began.elapsed() < duration {
            self.send_round();
            // A long run's trace ids would fill the store's write buffer about once, which looks like growth.
            // With this it fills and empties many times in each quarter.
            self.write_ballast(size(0, 64));
            std::thread::sleep(Duration::from_millis(500));
            samples.push(self.host.footprint().resident_bytes >> 10);
        }
        samples.sort_unstable();
        samples[samples.len() / 2]
    }

    /// For each application, how many more messages were sent than the host has counted.
    fn uncounted(&self) -> Vec<i64> {
        let series = self.host.series("json_streams_messages_total", &["part=\"p.in\""]);
        let uncounted = |(index, &sent): (usize, &usize)| {
            let of_application =
                series.iter().find(|(labels, _)| labels.contains(&format!("application=\"app{index}\"")));
            sent as i64 - of_application.map_or(0, |(_, count)| *count as i64)
        };
        self.sent.iter().enumerate().map(uncounted).collect()
    }

    /// Waits until all that was sent is committed and counted, but for what was open at a kill.
    fn await_counts(&self) {
        for (index, &sent) in self.sent.iter().enumerate() {
            let [group, topic] = ["app", "in"].map(|name| self.rig.name(&format!("{name}{index}")));
            until_equal(|| self.rig.kafka.committed(&group, &topic), Some(sent as i64));
        }
        until(
            || Vec::from_iter(self.uncounted().into_iter().zip(&self.open_at_kill)),
            |all| all.iter().all(|(uncounted, open)| (0..=**open).contains(uncounted)),
        );
    }

    /// Kills the broker while one round is under way, and no earlier one.
    fn go_through_outage(&mut self, broker: &mut Node) {
        self.await_counts();
        self.send_round();
        std::thread::sleep(Duration::from_millis(fastrand::u64(..150)));
        self.collector.received().behaviour = Behaviour::Unavailable;
        broker.halt();
        self.open_at_kill = self.uncounted();
        std::thread::sleep(Duration::from_secs(size(0, 30) as u64));
        broker.resume();
        self.collector.received().behaviour = Behaviour::Accepting;
        self.await_counts();
    }

    fn verify(&self, index: usize) {
        let name = format!("app{index}");
        let is_skipping = skips_failures(index);
        let counts = self.host.counts(&name);
        let others = ["filtered", if is_skipping { "skipped" } else { "dead_lettered" }].map(|outcome| {
            self.host.metric(&format!("weir_records_{outcome}_total"), &[&format!("application=\"{name}\"")])
        });
        assert_eq!(counts["p.in"], counts.get("p.out").unwrap_or(&0) + others.iter().sum::<u64>(), "{name}");

        let numbers = |topic: &str| {
            let mut numbers = BTreeSet::new();
            self.rig.kafka.visit(&self.rig.name(topic), |record| {
                let value: Value = serde_json::from_slice(record.payload().unwrap()).unwrap();
                numbers.insert(value["n"].as_u64().unwrap() as usize);
            });
            numbers.into_iter()
        };
        let guest = Guest::of_application(index);
        let sent = 0..self.sent[index];
        let passed = sent.clone().filter(|&n| !guest.fails(n) && !guest.filters(n));
        assert!(numbers(&format!("out{index}")).eq(passed), "{name}");
        if !is_skipping {
            assert!(numbers(&format!("weir.{name}.dead-letters")).eq(sent.filter(|&n| guest.fails(n))), "{name}");
        }
    }
}

#[test]
fn neighbours_of_misbehaving_guests_lose_nothing_through_outages_and_memory_stays_flat() {
    let count = size(10, 50);
    let quarter = Duration::from_secs(size(12, 225) as u64);
    let controller = Controller::start(1);
    let [mut broker] = controller.brokers();
    let mut scenario = Scenario::start(&broker, count);
    scenario.fill_caches();
    let mut memory = vec![scenario.run_for(quarter)];
    for number in 1..4 {
        if number <= size(1, 3) {
            scenario.go_through_outage(&mut broker);
        }
        memory.push(scenario.run_for(quarter));
    }

    scenario.await_counts();
    for index in 0..count {
        scenario.verify(index);
    }
    let sent = scenario.sent.iter().sum::<usize>();
    let uncounted = scenario.uncounted().iter().sum::<i64>();
    println!("{sent} messages over {count} applications, {uncounted} uncounted; resident KiB by quarter: {memory:?}");
    assert!(memory[3] * 100 <= memory[1] * 105, "the last quarter takes over 5% more than the second");
}
