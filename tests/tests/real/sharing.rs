//! Many applications in one process, some of them misbehaving, through outages.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rdkafka::Message;
use weir_tests::collector::{Behaviour, Collector};
use weir_tests::kafka::Sender;
use weir_tests::nodes::{Controller, Node};
use weir_tests::*;

const BALLAST_PARTS: usize = 8;

/// What the guests of the first five do with every message.
fn misdeeds() -> [Value; 5] {
    [
        json!(["spin"]),
        json!(["panic", "always"]),
        json!(["leak", 4 << 20]),
        json!(["flood", "logs", 2000]),
        json!(["flood", "names", 500]),
    ]
}

/// A message for the application at this place. A good one's are passed on, filtered or rejected by turns.
fn message(place: usize, n: usize) -> Value {
    let step = misdeeds().get(place).cloned().unwrap_or_else(|| {
        [json!(["drop"]), json!(["fail", "no"])].get(n % 20).cloned().unwrap_or(json!(["count", "own", 1]))
    });
    json!({"_id": format!("key-{}", n % 7), "_corr": uuid(), "n": n, "do": [step]})
}

/// The applications `app0`, `app1` and so on, and one whose state keeps the local store's caches full.
struct Trial {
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

impl Trial {
    fn start(broker: &Node, count: usize) -> Self {
        let (rig, collector) = (Rig::on(&broker.address), Collector::start());
        rig.trace().configure(&format!(
            "otlp {{ http = \"{}\", metricsInterval = 5s }}\ntraceSamplePercentage = 10\nlimits.logRate = 20",
            collector.url
        ));
        let topics: Vec<_> = (0..count).flat_map(|place| [format!("in{place}"), format!("out{place}")]).collect();
        rig.topics(&topics.iter().map(String::as_str).chain(["ballast"]).collect::<Vec<_>>(), 1);
        for place in 0..count {
            let (on_error, guarantee) =
                (["dead-letter", "skip"][place / 2 % 2], ["at-least-once", "exactly-once"][place % 2]);
            let part = format!(
                "{{ type: stream, name: p, fromTopic: in{place}@, toTopic: out{place}@, component: puppet.wasm }}"
            );
            rig.application(&format!("app{place}"), &format!("onError: {on_error}\nguarantee: {guarantee}\nlimits: {{ cpuTime: 100ms, memory: 16MiB }}\nparts: [{part}]"));
        }
        let keeper = |place| {
            format!("{{ type: stream, name: p{place}, fromTopic: ballast@, stateful: true, component: keeper.wasm }}")
        };
        let parts = Vec::from_iter((0..BALLAST_PARTS).map(keeper)).join(", ");
        rig.configure("dataDirectory = data").application("ballast", &format!("parts: [{parts}]"));
        let (host, sender) = (rig.run(), rig.kafka.producer(&[]));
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
        for (place, sent) in self.sent.iter_mut().enumerate() {
            let more = match place {
                // Each of these costs two time limits, and then the back-off.
                0 => usize::from(self.rounds.is_multiple_of(10)),
                1..5 => 1,
                _ => 40,
            };
            self.sender.send(&self.rig.name(&format!("in{place}")), (*sent..*sent + more).map(|n| message(place, n)));
            *sent += more;
        }
        self.rounds += 1;
        // The receiver's own memory is not under test.
        (self.collector.received().spans, self.collector.received().logs) = Default::default();
    }

    /// Sends rounds for a while, and gives the median of the host's resident KiB.
    fn run_for(&mut self, duration: Duration) -> usize {
        let (began, mut samples) = (Instant::now(), Vec::new());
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
        let uncounted = |(place, &sent): (usize, &usize)| {
            let own = series.iter().find(|(labels, _)| labels.contains(&format!("application=\"app{place}\"")));
            sent as i64 - own.map_or(0, |(_, count)| *count as i64)
        };
        self.sent.iter().enumerate().map(uncounted).collect()
    }

    /// Waits until all that was sent is committed and counted, but for what was open at a kill.
    fn await_counts(&self) {
        for (place, &sent) in self.sent.iter().enumerate() {
            let [group, topic] = ["app", "in"].map(|name| self.rig.name(&format!("{name}{place}")));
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

    fn verify(&self, place: usize) {
        let (name, is_skipping) = (format!("app{place}"), place / 2 % 2 == 1);
        let counts = self.host.counts(&name);
        let others = ["filtered", if is_skipping { "skipped" } else { "dead_lettered" }]
            .map(|fate| self.host.metric(&format!("weir_records_{fate}_total"), &[&format!("application=\"{name}\"")]));
        assert_eq!(counts["p.in"], counts.get("p.out").unwrap_or(&0) + others.iter().sum::<u64>(), "{name}");

        let numbers = |topic: &str| {
            let mut numbers = BTreeSet::new();
            self.rig.kafka.visit(&self.rig.name(topic), |record| {
                let value: Value = serde_json::from_slice(record.payload().unwrap()).unwrap();
                numbers.insert(value["n"].as_u64().unwrap() as usize);
            });
            numbers.into_iter()
        };
        let (sent, fails) = (0..self.sent[place], |n: &usize| place < 2 || place >= 5 && n % 20 == 1);
        let passed = sent.clone().filter(|n| !fails(n) && (place < 5 || n % 20 != 0));
        assert!(numbers(&format!("out{place}")).eq(passed), "{name}");
        if !is_skipping {
            assert!(numbers(&format!("weir.{name}.dead-letters")).eq(sent.filter(fails)), "{name}");
        }
    }
}

#[test]
fn neighbours_of_misbehaving_guests_lose_nothing_through_outages_and_memory_stays_flat() {
    let (count, quarter) = (size(10, 50), Duration::from_secs(size(12, 225) as u64));
    let controller = Controller::start(1);
    let [mut broker] = controller.brokers();
    let mut trial = Trial::start(&broker, count);
    trial.fill_caches();
    let mut memory = vec![trial.run_for(quarter)];
    for number in 1..4 {
        if number <= size(1, 3) {
            trial.go_through_outage(&mut broker);
        }
        memory.push(trial.run_for(quarter));
    }

    trial.await_counts();
    (0..count).for_each(|place| trial.verify(place));
    let (sent, uncounted) = (trial.sent.iter().sum::<usize>(), trial.uncounted().iter().sum::<i64>());
    println!("{sent} messages over {count} applications, {uncounted} uncounted; resident KiB by quarter: {memory:?}");
    assert!(memory[3] * 100 <= memory[1] * 105, "the last quarter takes over 5% more than the second");
}
