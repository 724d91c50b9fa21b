//! Streams, an aggregate and a join, against Kafka Streams and against bare rdkafka.

use weir_tests::*;

use crate::race::Program::{KafkaStreams, Limit, Weir};
use crate::race::Telemetry::{Off, On};
use crate::race::{Contender, Expected, PARTITIONS, Program, race};

pub const ENRICH: Program = Weir("type: stream, fromTopic: in@, toTopic: out@, component: enrich.wasm", "");
const RELAY: Program = Weir("type: stream, fromTopic: in@, toTopic: out@, component: relay.wasm", "");

/// About 400 bytes, with these fields after the id and the key. One in ten is cancelled.
pub fn order(n: usize, id: &str, fields: &str) -> Record {
    let (corr, status) = (
        uuid::Uuid::from_u128(fastrand::Rng::with_seed(n as u64).u128(..)),
        if n % 10 == 9 { "cancelled" } else { "placed" },
    );
    let (user, price, quantity) = (n % 5000, n % 90 + 1, n % 5 + 1);
    let value = format!(
        r#"{{"_id":"{id}",{fields}"_corr":"{corr}","_jwt":{{"sub":"user-{user}","roles":["buyer"]}},"status":"{status}","price":{price}.5,"quantity":{quantity},"currency":"EUR","customer":{{"id":"customer-{user}","tier":"gold","address":{{"street":"Station Road 12","city":"Ghent","country":"BE"}}}},"tags":["web","promotion"],"placed":"2026-01-01T12:00:00Z","note":"Leave it with a neighbour"}}"#
    );
    Record { key: Some(id.into()), ..Record::of(value) }
}

fn with_input(topics: &[&str], work: impl FnOnce(&Rig)) {
    let rig = Rig::real();
    work(rig.topics(topics, PARTITIONS));
    topics.iter().for_each(|topic| rig.kafka.delete(&rig.name(topic)));
}

pub fn streams() {
    const COUNT: usize = 2_000_000;
    let is_enriched = |out: &Value| {
        out["total"].as_f64() == Some(out["price"].as_f64().unwrap() * out["quantity"].as_f64().unwrap())
            && out["band"].is_string()
    };
    let enriched = &Expected {
        inputs: COUNT,
        topics: &["out"],
        outputs: COUNT / 10 * 9,
        counts: COUNT / 10 * 19,
        is_right: is_enriched,
    };
    let copied = &Expected { outputs: COUNT, counts: 2 * COUNT, is_right: |out| out["note"].is_string(), ..*enriched };
    let contenders = [
        ("weir, 10% traced", ENRICH, On(10), enriched),
        ("Kafka Streams, 10% traced", KafkaStreams("enrich"), On(10), enriched),
        ("weir, all traced", ENRICH, On(100), enriched),
        ("Kafka Streams, all traced", KafkaStreams("enrich"), On(100), enriched),
        ("weir, counters only", ENRICH, On(0), enriched),
        ("weir, telemetry off", ENRICH, Off, enriched),
        ("weir, pass-through with counters", RELAY, On(0), copied),
        ("bare rdkafka, pass-through", Limit, Off, copied),
    ];
    with_input(&["in"], |rig| {
        rig.send("in", (0..COUNT).map(|n| order(n, &format!("order-{n}"), "")));
        race(
            rig,
            &contenders.map(|(name, program, telemetry, expected)| Contender { name, program, telemetry, expected }),
        );
    });
}

fn against_kafka_streams(rig: &Rig, work: &'static str, part: &'static str, expected: &Expected) {
    let names = ["weir", "Kafka Streams"].map(|name| format!("{name}, {work}, 10% traced"));
    let contender = |place: usize, program| Contender { name: &names[place], program, telemetry: On(10), expected };
    race(rig, &[contender(0, Weir(part, "")), contender(1, KafkaStreams(work))]);
}

pub fn aggregate() {
    const COUNT: usize = 400_000;
    let topics = &["t-aggregate", "t-event", "t-event-full", "t-reply"];
    let is_right = |state: &Value| state["value"].as_i64() == state["_seq"].as_i64().map(|seq| 3 * (seq + 1));
    with_input(&["t-command"], |rig| {
        rig.send(
            "t-command",
            (0..COUNT)
                .map(|n| order(n, &format!("account-{}", n % 10_000), r#""_type":"t","_command":"add","amount":3,"#)),
        );
        let part = "type: aggregate, aggregateType: t, component: adder.wasm, commands: { add: {} }";
        against_kafka_streams(
            rig,
            "aggregate",
            part,
            &Expected { inputs: COUNT, topics, outputs: COUNT, counts: 2 * COUNT, is_right },
        );
    });
}

pub fn join() {
    const COUNT: usize = 200_000;
    let is_right = |pair: &Value| {
        pair["left"]["order"] == pair["_id"] && pair["right"]["order"] == pair["_id"] && pair["right"]["side"] == 1
    };
    with_input(&["left", "right"], |rig| {
        for (side, topic) in ["left", "right"].into_iter().enumerate() {
            rig.send(
                topic,
                (0..COUNT).map(|n| {
                    order(2 * n + side, &format!("{topic}-{n}"), &format!(r#""side":{side},"order":"order-{n}","#))
                }),
            );
        }
        let part =
            "type: join, left: { fromTopic: left@, on: order }, right: { fromTopic: right@, on: order }, toTopic: out@";
        against_kafka_streams(
            rig,
            "join",
            part,
            &Expected { inputs: 2 * COUNT, topics: &["out"], outputs: COUNT, counts: 3 * COUNT, is_right },
        );
    });
}
