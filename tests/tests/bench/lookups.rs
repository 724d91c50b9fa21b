//! The work of a join with a table: each order is paired with its buyer, who may be any of the table's customers.

use std::rc::Rc;

use weir_tests::*;

use crate::contender::Contender;
use crate::trial::{PARTITIONS, Program, Telemetry};
use crate::workloads::{Workload, copying, number_in, numbered_order, random_key};

/// weir's program.
pub const JOIN: Program = Program::weir_with_table(
    "type: join, left: { fromTopic: in@, on: $buyer }, right: { table: customers }, toTopic: out@",
    "name: customers, fromTopic: customers@",
);
/// The shortest warm-up then has a million lookups, which bring a large table into the page cache.
const ORDERS: usize = 500_000;

/// The program loads its table of so many rows during its warm-up.
pub fn contender(name: &str, program: Program, rows: usize) -> Contender {
    let workload = Workload {
        record: Rc::new(move |_, n| order(n, rows)),
        is_correct: Rc::new(move |pair| is_correct(pair, rows)),
        ..copying(ORDERS)
    };
    Contender::new(name, program, Telemetry::COUNTERS_ONLY, workload).prepared_by(move |rig| {
        rig.topics(&["customers"], PARTITIONS).send("customers", (0..rows).map(customer));
    })
}

/// A row of about 200 bytes. Its account is random, so that a store cannot compress it to almost nothing.
fn customer(n: usize) -> Record {
    let id = format!("customer-{n}");
    let account = uuid::Uuid::from_u128(fastrand::Rng::with_seed(n as u64).u128(..));
    let value = format!(
        r#"{{"_id":"{id}","account":"{account}","email":"{id}@example.com","tier":"gold","address":{{"street":"Station Road {}","city":"Ghent","country":"BE"}}}}"#,
        n % 200
    );
    Record { key: Some(id.into()), ..Record::of(value) }
}

fn order(n: usize, rows: usize) -> Record {
    numbered_order(n, &format!(r#""buyer":"customer-{}","#, random_key(n, rows)))
}

fn is_correct(pair: &Value, rows: usize) -> bool {
    let left = order(number_in(&pair["left"]["_id"]), rows).json();
    let right = customer(number_in(&left["buyer"])).json();
    *pair == json!({"_id": left["buyer"], "_corr": left["_corr"], "_jwt": left["_jwt"], "left": left, "right": right})
}
