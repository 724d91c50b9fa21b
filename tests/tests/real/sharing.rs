//! Many applications in one process, some of them misbehaving, through outages.

use std::time::{Duration, Instant};

use rdkafka::Message;
use weir_tests::collector::{Collector, Mood};
use weir_tests::nodes::Controller;
use weir_tests::*;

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

#[test]
fn neighbours_of_misbehaving_guests_lose_nothing_through_broker_and_collector_outages() {
    let (count, duration) = (size(10, 50), Duration::from_secs(size(40, 900) as u64));
    let (controller, collector) = (Controller::start(1), Collector::start());
    let [mut broker] = controller.brokers();
    let rig = Rig::on(&broker.address);
    rig.trace().configure(&format!(
        "otlp {{ http = \"{}\", metricsInterval = 5s }}\ntraceSamplePercentage = 10\nlimits.logRate = 20",
        collector.url
    ));
    let topics: Vec<_> = (0..count).flat_map(|place| [format!("in{place}"), format!("out{place}")]).collect();
    rig.topics(&topics.iter().map(String::as_str).collect::<Vec<_>>(), 1);
    for place in 0..count {
        let (on_error, guarantee) =
            (["dead-letter", "skip"][place / 2 % 2], ["at-least-once", "exactly-once"][place % 2]);
        let part =
            format!("{{ type: stream, name: p, fromTopic: in{place}@, toTopic: out{place}@, component: puppet.wasm }}");
        rig.application(&format!("app{place}"), &format!("onError: {on_error}\nguarantee: {guarantee}\nlimits: {{ cpuTime: 100ms, memory: 16MiB }}\nparts: [{part}]"));
    }
    let (host, began, sender) = (rig.run(), Instant::now(), rig.kafka.producer(&[]));
    let (mut sent, mut memory, mut outages) = (
        vec![0; count],
        Vec::new(),
        (1..=size(1, 3) as u32).map(|nth| duration * nth / (size(1, 3) as u32 + 1)).peekable(),
    );
    let await_commit = |place: usize, sent: usize| {
        let [group, topic] = ["app", "in"].map(|name| rig.name(&format!("{name}{place}")));
        until_equal(|| rig.kafka.committed(&group, &topic), Some(sent as i64));
    };
    let mut is_just_back = false;
    while began.elapsed() < duration || std::mem::take(&mut is_just_back) {
        for (place, sent) in sent.iter_mut().enumerate() {
            let more = match place {
                // Each of these costs two time limits, and then the back-off.
                0 => usize::from(memory.len() % 10 == 0),
                1..5 => 1,
                _ => 40,
            };
            sender.send(&rig.name(&format!("in{place}")), (*sent..*sent + more).map(|n| message(place, n)));
            *sent += more;
        }
        if outages.next_if(|at| began.elapsed() > *at).is_some() {
            collector.received().mood = Mood::Unavailable;
            broker.halt();
            std::thread::sleep(Duration::from_secs(size(0, 30) as u64));
            broker.resume();
            collector.received().mood = Mood::Accepting;
            is_just_back = true;
        }
        // The receiver's own memory is not under test.
        (collector.received().spans, collector.received().logs) = Default::default();
        memory.push(host.footprint()[0] >> 20);
        std::thread::sleep(Duration::from_millis(500));
    }

    let mut uncounted = Vec::new();
    for (place, &sent) in sent.iter().enumerate() {
        let (name, label) = (format!("app{place}"), format!("application=\"app{place}\""));
        await_commit(place, sent);
        // Counts follow their commit.
        std::thread::sleep(Duration::from_millis(200));
        let counts = host.counts(&name);
        let others = ["filtered", "skipped", "dead_lettered"]
            .map(|fate| host.metric(&format!("weir_records_{fate}_total"), &[&label]));
        assert_eq!(counts["p.in"], counts.get("p.out").unwrap_or(&0) + others.iter().sum::<u64>(), "{name}");
        uncounted.extend(Some(sent as i64 - counts["p.in"] as i64).filter(|&missing| missing != 0));
        let numbers = |topic: &str| {
            let mut numbers = std::collections::BTreeSet::new();
            rig.kafka.visit(&rig.name(topic), |record| {
                _ = numbers
                    .insert(serde_json::from_slice::<Value>(record.payload().unwrap()).unwrap()["n"].as_u64().unwrap()
                        as usize)
            });
            numbers
        };
        let fails = |n: &usize| place < 2 || place >= 5 && n % 20 == 1;
        assert!(
            numbers(&format!("out{place}"))
                .into_iter()
                .eq((0..sent).filter(|n| !fails(n) && (place < 5 || n % 20 != 0))),
            "{name}"
        );
        assert!(
            numbers(&format!("weir.{name}.dead-letters"))
                .into_iter()
                .eq((0..sent).filter(|n| fails(n) && place / 2 % 2 == 0)),
            "{name}"
        );
    }
    // A broker that is killed may store a commit and never say so, and then that work is not counted.
    assert!(
        uncounted.len() <= size(1, 3) && uncounted.iter().all(|missing| (1..=200).contains(missing)),
        "{uncounted:?}"
    );
    let median = |samples: &mut [usize]| *samples.select_nth_unstable(samples.len() / 2).1;
    let length = memory.len() / 4;
    let quarters: Vec<_> = memory.chunks_exact_mut(length).map(median).collect();
    println!(
        "{} messages over {count} applications, {uncounted:?} uncounted; resident MiB by quarter: {quarters:?}",
        sent.iter().sum::<usize>()
    );
    assert!(quarters[3] < quarters[1] * 5 / 4 + 32);
}
