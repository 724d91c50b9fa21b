//! The work that the throughput benchmarks give a program: its inputs, and what must come of them.

use weir_tests::*;

use crate::trial::Program;

pub const ENRICH_PART: &str = "type: stream, fromTopic: in@, toTopic: out@, component: enrich.wasm";
/// weir's program for [`enriching`].
pub const ENRICH: Program = Program::weir(ENRICH_PART);
/// weir's program for [`copying`].
pub const RELAY: Program = Program::weir("type: stream, fromTopic: in@, toTopic: out@, component: relay.wasm");
/// weir's program for [`adding`].
pub const ADDER: Program =
    Program::weir("type: aggregate, aggregateType: t, component: adder.wasm, commands: { add: {} }");
/// weir's program for [`joining`].
pub const JOIN: Program = Program::weir(
    "type: join, left: { fromTopic: left@, on: order }, right: { fromTopic: right@, on: order }, toTopic: out@",
);

/// A number of inputs, and the outputs and counts that show that a program has handled them all correctly.
#[derive(Clone, Copy)]
pub struct Workload {
    pub input_count: usize,
    /// With none, the benchmark has sent the input once, for all its runs.
    pub fresh_input: Option<FreshInput>,
    /// The first of these shows how far a program has come.
    pub output_topics: &'static [&'static str],
    pub outputs_per_topic: usize,
    /// The sum of the series of `json_streams.messages`.
    pub counted_messages: usize,
    /// Reads the value of an output.
    pub parse: fn(&[u8]) -> Value,
    /// This must hold for each output in the first topic.
    pub is_correct: fn(&Value) -> bool,
}

/// Input that is sent anew for each run, which work that repartitions needs.
///
/// Its second half waits in an open transaction, or the first stage would handle it during the warm-up.
#[derive(Clone, Copy)]
pub struct FreshInput {
    /// The inputs are shared evenly among these.
    pub topics: &'static [&'static str],
    pub record: fn(topic_index: usize, number: usize) -> Record,
}

fn parse_json(value: &[u8]) -> Value {
    serde_json::from_slice(value).unwrap()
}

/// An order of about 400 bytes, with `id` as its key and `fields` after its `_id`. One in ten is cancelled.
pub fn order(n: usize, id: &str, fields: &str) -> Record {
    let corr = uuid::Uuid::from_u128(fastrand::Rng::with_seed(n as u64).u128(..));
    let status = if n % 10 == 9 { "cancelled" } else { "placed" };
    let user = n % 5000;
    let price = n % 90 + 1;
    let quantity = n % 5 + 1;
    let value = format!(
        r#"{{"_id":"{id}",{fields}"_corr":"{corr}","_jwt":{{"sub":"user-{user}","roles":["buyer"]}},"status":"{status}","price":{price}.5,"quantity":{quantity},"currency":"EUR","customer":{{"id":"customer-{user}","tier":"gold","address":{{"street":"Station Road 12","city":"Ghent","country":"BE"}}}},"tags":["web","promotion"],"placed":"2026-01-01T12:00:00Z","note":"Leave it with a neighbour"}}"#
    );
    Record { key: Some(id.into()), ..Record::of(value) }
}

pub fn orders(count: usize, fields: &str) -> impl Iterator<Item = Record> {
    (0..count).map(move |n| order(n, &format!("order-{n}"), fields))
}

/// Dropping the cancelled orders, and adding fields to the others.
pub fn enriching(input_count: usize) -> Workload {
    let output_count = input_count / 10 * 9;
    Workload {
        input_count,
        fresh_input: None,
        output_topics: &["out"],
        outputs_per_topic: output_count,
        counted_messages: input_count + output_count,
        parse: parse_json,
        is_correct: |order| {
            let total = order["price"].as_f64().unwrap() * order["quantity"].as_f64().unwrap();
            order["total"].as_f64() == Some(total) && order["band"].is_string()
        },
    }
}

/// Passing orders on unchanged.
pub fn copying(input_count: usize) -> Workload {
    Workload {
        input_count,
        fresh_input: None,
        output_topics: &["out"],
        outputs_per_topic: input_count,
        counted_messages: 2 * input_count,
        parse: parse_json,
        is_correct: |order| order["note"].is_string(),
    }
}

/// Commands that each add 3, and go round the instances of an aggregate.
pub fn adding<const INSTANCES: usize>(input_count: usize) -> Workload {
    let command = |_, n| order(n, &format!("account-{}", n % INSTANCES), r#""_type":"t","_command":"add","amount":3,"#);
    Workload {
        input_count,
        fresh_input: Some(FreshInput { topics: &["t-command"], record: command }),
        output_topics: &["t-aggregate", "t-event", "t-event-full", "t-reply"],
        outputs_per_topic: input_count,
        counted_messages: 2 * input_count,
        parse: parse_json,
        is_correct: |state| state["value"].as_i64() == state["_seq"].as_i64().map(|seq| 3 * (seq + 1)),
    }
}

/// Joining two topics, in which each message has one partner.
pub fn joining(pair_count: usize) -> Workload {
    const SIDES: [&str; 2] = ["left", "right"];
    let record = |side: usize, n: usize| {
        let fields = format!(r#""side":{side},"order":"order-{n}","#);
        order(2 * n + side, &format!("{}-{n}", SIDES[side]), &fields)
    };
    Workload {
        input_count: 2 * pair_count,
        fresh_input: Some(FreshInput { topics: &SIDES, record }),
        output_topics: &["out"],
        outputs_per_topic: pair_count,
        counted_messages: 3 * pair_count,
        parse: parse_json,
        is_correct: |pair| {
            pair["left"]["order"] == pair["_id"] && pair["right"]["order"] == pair["_id"] && pair["right"]["side"] == 1
        },
    }
}
