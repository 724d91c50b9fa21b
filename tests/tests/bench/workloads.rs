//! The work that the throughput benchmarks give a program: its inputs, and what must come of them.

use std::rc::Rc;

use weir_tests::*;

use crate::settings;
use crate::trial::Program;

pub const ENRICH_PART: &str = "type: stream, fromTopic: in@, toTopic: out@, component: enrich.wasm";
/// 2024-01-01T00:00:00Z, from which the records of windows and timers have their times.
pub const START_MILLIS: usize = 1_704_067_200_000;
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

/// The backlog of one round, and the outputs and counts that show that a program has handled it correctly.
#[derive(Clone)]
pub struct Workload {
    pub input_count: usize,
    /// The inputs are shared evenly among these.
    pub input_topics: &'static [&'static str],
    /// Makes a record from its topic's index and its number in that topic. The numbers go on from round to round.
    pub record: Rc<dyn Fn(usize, usize) -> Record>,
    /// Whether a round leaves state behind, which may make the next one cost more.
    pub adds_state: bool,
    /// The first of these shows how far a program has come.
    pub output_topics: &'static [&'static str],
    pub outputs_per_topic: usize,
    /// The sum of the part's series of `json_streams.messages`.
    pub counted_messages: usize,
    /// Reads the value of an output.
    pub parse: fn(&[u8]) -> Value,
    /// This must hold for each output in the first topic.
    pub is_correct: Rc<dyn Fn(&Value) -> bool>,
}

impl Workload {
    /// Has every round send the same records to the only topic. `record` makes one from its number in the round.
    pub fn repeating(self, record: impl Fn(usize) -> Record + 'static) -> Self {
        let input_count = self.input_count;
        Self { record: Rc::new(move |_, number| record(number % input_count)), ..self }
    }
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

/// An [`order`] whose `_id` is `order-<n>`.
pub fn numbered_order(n: usize, fields: &str) -> Record {
    order(n, &format!("order-{n}"), fields)
}

/// Dropping the cancelled orders, and adding fields to the others.
pub fn enriching(usual_count: usize) -> Workload {
    let orders = copying(usual_count);
    let output_count = orders.input_count / 10 * 9;
    Workload {
        outputs_per_topic: output_count,
        counted_messages: orders.input_count + output_count,
        is_correct: Rc::new(|order| {
            let total = order["price"].as_f64().unwrap() * order["quantity"].as_f64().unwrap();
            order["total"].as_f64() == Some(total) && order["band"].is_string()
        }),
        ..orders
    }
}

/// Passing orders on unchanged.
pub fn copying(usual_count: usize) -> Workload {
    let input_count = settings::inputs(usual_count);
    Workload {
        input_count,
        input_topics: &["in"],
        record: Rc::new(move |_, n| numbered_order(n % input_count, "")),
        adds_state: false,
        output_topics: &["out"],
        outputs_per_topic: input_count,
        counted_messages: 2 * input_count,
        parse: parse_json,
        is_correct: Rc::new(|order| order["note"].is_string()),
    }
}

/// Commands that each add 3, and go round the instances of an aggregate.
pub fn adding(usual_count: usize, instances: usize) -> Workload {
    const FIELDS: &str = r#""_type":"t","_command":"add","amount":3,"#;
    let input_count = settings::inputs(usual_count);
    Workload {
        input_count,
        input_topics: &["t-command"],
        record: Rc::new(move |_, n| order(n, &format!("account-{}", n % instances), FIELDS)),
        adds_state: true,
        output_topics: &["t-aggregate", "t-event", "t-event-full", "t-reply"],
        outputs_per_topic: input_count,
        counted_messages: 2 * input_count,
        parse: parse_json,
        is_correct: Rc::new(|state| state["value"].as_i64() == state["_seq"].as_i64().map(|seq| 3 * (seq + 1))),
    }
}

/// Joining two topics, in which each message has one partner.
pub fn joining(usual_count: usize) -> Workload {
    const SIDES: [&str; 2] = ["left", "right"];
    let input_count = settings::inputs(usual_count);
    let pair_count = input_count / 2;
    Workload {
        input_count,
        input_topics: &SIDES,
        record: Rc::new(|side, n| {
            let fields = format!(r#""side":{side},"order":"order-{n}","#);
            order(2 * n + side, &format!("{}-{n}", SIDES[side]), &fields)
        }),
        adds_state: true,
        output_topics: &["out"],
        outputs_per_topic: pair_count,
        counted_messages: input_count + pair_count,
        parse: parse_json,
        is_correct: Rc::new(|pair| {
            pair["left"]["order"] == pair["_id"] && pair["right"]["order"] == pair["_id"] && pair["right"]["side"] == 1
        }),
    }
}

/// The number at the end of an id such as `order-7`.
pub fn number_in(id: &Value) -> usize {
    id.as_str().unwrap().rsplit_once('-').unwrap().1.parse().unwrap()
}

/// Which of so many keys the message with this number has. Each is as likely, so no cache is favoured.
pub fn random_key(n: usize, keys: usize) -> usize {
    fastrand::Rng::with_seed(n as u64).usize(..keys)
}
