//! Streams, an aggregate and a join, against Kafka Streams and against bare rdkafka.

use weir_tests::*;

use crate::heat::Program::{KafkaStreams, Limit, Weir};
use crate::heat::Telemetry::{Off, On};
use crate::heat::{PARTITIONS, Program};
use crate::race::{Contender, Feed, Work, race};

pub const ENRICH: Program = Weir("type: stream, fromTopic: in@, toTopic: out@, component: enrich.wasm", "");
const RELAY: Program = Weir("type: stream, fromTopic: in@, toTopic: out@, component: relay.wasm", "");
pub const ADDER: Program = Weir("type: aggregate, aggregateType: t, component: adder.wasm, commands: { add: {} }", "");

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

pub fn orders(count: usize, fields: &str) -> impl Iterator<Item = Record> {
    (0..count).map(move |n| order(n, &format!("order-{n}"), fields))
}

/// Filtering and enriching this many orders.
pub fn enriching(inputs: usize) -> Work {
    let is_right = |out: &Value| {
        out["total"].as_f64() == Some(out["price"].as_f64().unwrap() * out["quantity"].as_f64().unwrap())
            && out["band"].is_string()
    };
    Work { inputs, feed: None, topics: &["out"], outputs: inputs / 10 * 9, counts: inputs / 10 * 19, is_right }
}

/// Commands that go round the instances.
pub fn adding<const INSTANCES: usize>(inputs: usize) -> Work {
    let record = |_, n| order(n, &format!("account-{}", n % INSTANCES), r#""_type":"t","_command":"add","amount":3,"#);
    Work {
        inputs,
        feed: Some(Feed { topics: &["t-command"], record }),
        topics: &["t-aggregate", "t-event", "t-event-full", "t-reply"],
        outputs: inputs,
        counts: 2 * inputs,
        is_right: |state| state["value"].as_i64() == state["_seq"].as_i64().map(|seq| 3 * (seq + 1)),
    }
}

pub fn streams() {
    const COUNT: usize = 2_000_000;
    let enriched = enriching(COUNT);
    let copied = Work { outputs: COUNT, counts: 2 * COUNT, is_right: |out| out["note"].is_string(), ..enriched };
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
    let rig = Rig::real();
    rig.topics(&["in"], PARTITIONS).send("in", orders(COUNT, ""));
    race(&rig, &contenders.map(|(name, program, telemetry, work)| Contender { name, program, telemetry, work }));
    rig.kafka.delete(&rig.name("in"));
}

fn against_kafka_streams(kind: &'static str, weir: Program, work: Work) {
    let names = ["weir", "Kafka Streams"].map(|name| format!("{name}, {kind}, 10% traced"));
    let contender = |place: usize, program| Contender { name: &names[place], program, telemetry: On(10), work };
    race(&Rig::real(), &[contender(0, weir), contender(1, KafkaStreams(kind))]);
}

pub fn aggregate() {
    against_kafka_streams("aggregate", ADDER, adding::<10_000>(400_000));
}

pub fn join() {
    const COUNT: usize = 250_000;
    const SIDES: [&str; 2] = ["left", "right"];
    let record = |side: usize, n: usize| {
        order(2 * n + side, &format!("{}-{n}", SIDES[side]), &format!(r#""side":{side},"order":"order-{n}","#))
    };
    let is_right = |pair: &Value| {
        pair["left"]["order"] == pair["_id"] && pair["right"]["order"] == pair["_id"] && pair["right"]["side"] == 1
    };
    let part =
        "type: join, left: { fromTopic: left@, on: order }, right: { fromTopic: right@, on: order }, toTopic: out@";
    let feed = Some(Feed { topics: &SIDES, record });
    let work = Work { inputs: 2 * COUNT, feed, topics: &["out"], outputs: COUNT, counts: 3 * COUNT, is_right };
    against_kafka_streams("join", Weir(part, ""), work);
}
