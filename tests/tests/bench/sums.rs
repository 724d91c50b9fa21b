//! The work of a window: the prices of each card's orders are summed in five minutes. The card is the record's key.

use std::rc::Rc;

use weir_tests::*;

use crate::trial::Program;
use crate::workloads::{START_MILLIS, Workload, copying, number_in, numbered_order};

/// weir's program. Its time must stand still between two rounds, as that of Kafka Streams does.
pub const WINDOW: Program = Program::weir(
    "type: window, fromTopic: in@, toTopic: out@, size: 5m, grace: 10s, idle: never, \
     compute: { total: { sum: $price } }",
);
const SIZE_MILLIS: usize = 300_000;
const WINDOWS_PER_ROUND: usize = 5;
const ORDERS_PER_RESULT: usize = 10;

/// Orders at even intervals from [`START_MILLIS`], which go round the cards.
#[derive(Clone, Copy)]
struct Orders {
    cards: usize,
}

/// Each round closes five windows of every card.
pub fn summing(usual_count: usize) -> Workload {
    let plain = copying(usual_count);
    let result_count = plain.input_count / ORDERS_PER_RESULT;
    let orders = Orders { cards: result_count / WINDOWS_PER_ROUND };
    Workload {
        record: Rc::new(move |_, n| orders.record(orders.first() + n)),
        adds_state: true,
        outputs_per_topic: result_count,
        counted_messages: plain.input_count + result_count,
        is_correct: Rc::new(move |result| orders.is_correct(result)),
        ..plain
    }
}

impl Orders {
    fn per_window(self) -> usize {
        self.cards * ORDERS_PER_RESULT
    }

    /// The number of the first that is sent. Each round thus ends 30 s into a window, past the grace of the one before.
    fn first(self) -> usize {
        self.cards
    }

    fn record(self, n: usize) -> Record {
        let time = START_MILLIS + n * SIZE_MILLIS / self.per_window();
        let key = format!("card-{}", n % self.cards);
        Record { key: Some(key.into()), timestamp: Some(time as i64), ..numbered_order(n, "") }
    }

    fn is_correct(self, result: &Value) -> bool {
        let card = number_in(&result["_id"]);
        let window = (result["start"].as_u64().unwrap() as usize - START_MILLIS) / SIZE_MILLIS;
        let numbers = (window * self.per_window()).max(self.first())..(window + 1) * self.per_window();
        let orders: Vec<_> = numbers.skip(card).step_by(self.cards).map(|n| self.record(n).json()).collect();
        let prices = orders.iter().map(|order| order["price"].as_f64().unwrap());

        // Each price is a multiple of a half, so their sum is exact.
        let value = json!({"total": prices.sum::<f64>()});
        let start = START_MILLIS + window * SIZE_MILLIS;
        let mut expected = json!({"_id": result["_id"], "start": start, "end": start + SIZE_MILLIS, "value": value});
        // Only weir's results carry on a trace.
        if !result["_corr"].is_null() {
            expected["_corr"] = orders[orders.len() - 1]["_corr"].clone();
        }
        with_doubles(result) == with_doubles(&expected)
    }
}
