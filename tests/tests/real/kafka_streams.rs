//! Windows against those of Kafka Streams, on the same input.
//!
//! Its side is `Windows.java`, which has the same sizes.

use weir_tests::*;

const SIZE: i64 = 60_000;
const EVERY: i64 = 25_000;
const GAP: i64 = 20_000;
/// 2024-01-01T00:00:00Z.
const START: i64 = 1_704_067_200_000;
const PARTITIONS: i32 = 2;
const CARDS: usize = 12;
const PAYMENTS_PER_CARD: usize = 150;

/// Each part's name, and its shape. A hop does not divide the size, so a payment is in two windows or in three.
fn shapes() -> [(&'static str, String); 3] {
    [
        ("tumbling", format!("size: {SIZE}")),
        ("hopping", format!("size: {SIZE}, every: {EVERY}")),
        ("sessions", format!("gap: {GAP}")),
    ]
}

fn manifest() -> String {
    let compute = "count: count, sum: { sum: $amount }, min: { min: $amount }, max: { max: $amount }, \
                   first: { first: $amount }, last: { last: $amount }";
    let parts = shapes().map(|(name, shape)| {
        format!(
            "{{ type: window, name: {name}, fromTopic: in@, toTopic: weir-{name}@, {shape}, grace: 1s, idle: never, \
             compute: {{ {compute} }} }}"
        )
    });
    format!("parts: [{}]", parts.join(", "))
}

/// The time of a card's next payment. Most are on an edge, or a millisecond to either side of it.
fn next_time(random: &mut fastrand::Rng, time: i64) -> i64 {
    let next_multiple = |step: i64| (time / step + 1) * step;
    let edge = match random.u8(..8) {
        0 => next_multiple(SIZE),
        1 => next_multiple(EVERY),
        2 => next_multiple(EVERY) + SIZE,
        3 | 4 => time + GAP,
        5 => return time,
        _ => return time + random.i64(1..GAP),
    };
    edge + random.i64(-1..=1)
}

fn payment(card: &str, time: i64, cents: i32) -> Record {
    let value = format!(r#"{{"amount":{:.2}}}"#, f64::from(cents) / 100.0);
    Record { key: Some(card.into()), timestamp: Some(time), ..Record::of(value) }
}

/// The payments of all cards, in order of time.
fn payments(random: &mut fastrand::Rng) -> Vec<Record> {
    let mut payments = Vec::new();
    for card in 0..CARDS {
        let mut time = START;
        for _ in 0..PAYMENTS_PER_CARD {
            time = next_time(random, time);
            payments.push(payment(&format!("card-{card}"), time, random.i32(-5_000..50_000)));
        }
    }
    assert_has_every_edge(&times_of(&payments));
    payments.sort_by_key(|payment| payment.timestamp);
    payments
}

fn times_of(payments: &[Record]) -> Vec<i64> {
    payments.iter().map(|payment| payment.timestamp.unwrap()).collect()
}

/// `times` are those of one card after another.
fn assert_has_every_edge(times: &[i64]) {
    for offset in [-1, 0, 1] {
        assert!(times.iter().any(|time| (time - offset) % SIZE == 0), "a tumbling window's bound");
        assert!(times.iter().any(|time| (time - offset) % EVERY == 0), "a hopping window's start");
        assert!(times.iter().any(|time| (time - offset - SIZE) % EVERY == 0), "a hopping window's end");
        assert!(times.windows(2).any(|pair| pair[1] - pair[0] == GAP + offset), "a session's gap");
    }
}

/// A later record on each partition, without which Kafka Streams closes no window. Their own windows stay open.
fn closers(after: i64) -> impl Iterator<Item = Record> {
    (0..PARTITIONS)
        .map(move |partition| Record { partition: Some(partition), ..payment("closer", after + 10 * SIZE, 0) })
}

/// Waits until a topic's results count so many payments, and returns each with its key, in order of key and start.
fn results(rig: &Rig, topic: &str, counted: i64) -> Vec<(String, Value)> {
    let mut records = Vec::new();
    let read_and_count = || {
        records = rig.read(topic);
        (topic, records.iter().map(|record| record.json()["value"]["count"].as_i64().unwrap()).sum::<i64>(), counted)
    };
    let (_, found, _) = until(read_and_count, |(_, found, wanted)| found >= wanted);
    assert_eq!(found, counted, "the payments in {topic}");

    records.sort_by_cached_key(|record| (record.key.clone(), record.json()["start"].as_i64()));
    let key_of = |record: &Record| String::from_utf8(record.key.clone().unwrap()).unwrap();
    records.iter().map(|record| (key_of(record), with_doubles(&record.json()))).collect()
}

#[test]
fn tumbling_hopping_and_session_results_equal_those_of_kafka_streams() {
    let payments = payments(&mut fastrand::Rng::with_seed(1));
    let times = times_of(&payments);
    let rig = Rig::real();
    let outputs = ["peer-tumbling", "peer-hopping", "peer-sessions", "weir-tumbling", "weir-hopping", "weir-sessions"];
    rig.topics(&["in"], PARTITIONS).topics(&outputs, 1);
    rig.send("in", payments).send("in", closers(*times.last().unwrap()));

    let _weir = rig.application("app", &manifest()).run();
    let _peer = Host::start(&mut kafka_streams::command(&rig, &format!("peer-{}", rig.id), "windows", &[]));

    let once_each = times.len() as i64;
    let once_a_hop = times.iter().map(|time| time / EVERY - (time - SIZE) / EVERY).sum();
    for (name, counted) in [("tumbling", once_each), ("hopping", once_a_hop), ("sessions", once_each)] {
        let expected = results(&rig, &format!("peer-{name}"), counted);
        let found = results(&rig, &format!("weir-{name}"), counted);
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected, "{name}: weir is on the left");
        }
        assert_eq!(found.len(), expected.len(), "{name}");
    }
}
