//! How weir's memory and its cost for each message grow with ten times the rows, open windows or pending timers.

use rdkafka::Message;
use weir_tests::*;

use crate::network::Network;
use crate::process::peak_megabytes;
use crate::rounds::{measure_in_rounds, spread, warm_up};
use crate::running::{Cost, Running};
use crate::throughput::compare;
use crate::trial::{PARTITIONS, Program, Telemetry, Trial};
use crate::workloads::{START_MILLIS, number_in, random_key};
use crate::{lookups, settings};

const DAY_MILLIS: usize = 86_400_000;
const MESSAGES: usize = 300_000;

/// A part that holds one thing for each key for a day, and then gives one output for it.
struct Holder {
    /// What it holds, in the plural.
    things: &'static str,
    program: Program,
    /// The output for a key that has had these messages.
    output: fn(id: &str, seen: Seen) -> Value,
}

/// The messages of one key.
#[derive(Clone, Copy, Default)]
struct Seen {
    count: usize,
    total: usize,
    last_time: usize,
}

/// A program that holds something for every key, and what it has been sent.
struct Holding {
    running: Running,
    by_key: Vec<Seen>,
    sent: usize,
}

/// A tenth of the keys, and all of them.
fn sizes(usual: usize) -> [usize; 2] {
    let keys = settings::keys(usual);
    [keys / 10, keys]
}

pub fn rows() {
    let [few, many] = sizes(10_000_000).map(|rows| lookups::contender(&format!("{rows} rows"), lookups::JOIN, rows));
    let [few_name, many_name] = [few.name.clone(), many.name.clone()];
    compare(vec![few, many]).print_ratio(&few_name, &many_name);
}

pub fn windows() {
    const PART: &str =
        "type: window, fromTopic: in@, toTopic: out@, size: 24h, compute: { n: count, total: { sum: $amount } }";
    compare_sizes(&Holder {
        things: "open windows",
        program: Program::weir(PART),
        output: |id, seen| {
            let value = json!({"n": seen.count, "total": seen.total});
            json!({"_id": id, "start": START_MILLIS, "end": START_MILLIS + DAY_MILLIS, "value": value})
        },
    });
}

pub fn timers() {
    compare_sizes(&Holder {
        things: "timers",
        program: Program::weir("type: stream, fromTopic: in@, toTopic: out@, stateful: true, component: watchdog.wasm"),
        output: |id, seen| json!({"_id": id, "time": seen.last_time + DAY_MILLIS}),
    });
}

fn compare_sizes(holder: &Holder) {
    let name = |keys| format!("{keys} {}", holder.things);
    let chosen = sizes(1_000_000).into_iter().filter(|&keys| settings::is_chosen(&name(keys)));
    let mut all: Vec<_> = chosen.map(|keys| Holding::start(holder.program, keys)).collect();
    let micros_by_size =
        measure_in_rounds(&mut all, |holding| micros(&holding.run_round(), settings::inputs(MESSAGES)));

    println!("| Holds | CPU µs a message | Peak MB | CPU µs an output, when all are due | Peak MB by then |");
    println!("|---|---|---|---|---|");
    for (holding, micros_by_round) in all.iter().zip(&micros_by_size) {
        let keys = holding.by_key.len();
        let per_message = spread(micros_by_round.iter().copied(), 1);
        let peak = peak_megabytes(&holding.running.host);
        let per_output = micros(&holding.pass_the_day(), keys);
        let last_peak = peak_megabytes(&holding.running.host);
        holding.check_outputs(holder);
        println!("| {} | {per_message} | {peak:.0} | {per_output:.1} | {last_peak:.0} |", name(keys));
    }

    if let [few, many] = &micros_by_size[..] {
        let ratios = spread(many.iter().zip(few).map(|(many, few)| many / few), 2);
        println!("\nWith ten times the {}, a message costs {ratios} times as much.", holder.things);
    }
}

fn micros(cost: &Cost, count: usize) -> f64 {
    1e6 * cost.cpu.seconds / count as f64
}

/// It is small, so that reading it hides little of what the state costs.
fn message(key: &str, time: usize, amount: usize) -> Record {
    Record { key: Some(key.into()), timestamp: Some(time as i64), ..Record::of(format!(r#"{{"amount":{amount}}}"#)) }
}

impl Holding {
    /// Gives every key its first message, and warms the program up.
    fn start(program: Program, keys: usize) -> Self {
        let running =
            Running::start(Trial::prepare(&Network::Plain, program, Telemetry::COUNTERS_ONLY, &["in", "out"], |_| {}));
        let mut holding = Self { running, by_key: vec![Seen::default(); keys], sent: 0 };
        holding.send(0..keys);
        warm_up(|| holding.run_round().cpu.jit_percentage());
        holding
    }

    fn run_round(&mut self) -> Cost {
        let keys = self.by_key.len();
        let numbers = self.sent..self.sent + settings::inputs(MESSAGES);
        self.send(numbers.map(|n| random_key(n, keys)))
    }

    /// Sends a message to each of these keys, a millisecond apart.
    fn send(&mut self, keys: impl ExactSizeIterator<Item = usize>) -> Cost {
        let numbers = self.sent..;
        self.sent += keys.len();
        assert!(self.sent < DAY_MILLIS, "the messages must fit in a day");

        let records = numbers.zip(keys).map(|(n, key)| {
            let (time, amount) = (START_MILLIS + n, n % 90 + 1);
            let seen = &mut self.by_key[key];
            *seen = Seen { count: seen.count + 1, total: seen.total + amount, last_time: time };
            message(&format!("card-{key}"), time, amount)
        });
        // No output shows how far the program has come.
        let handled = || self.running.host.counts("app").get("p.in").map_or(0, |&count| count as usize);
        self.running.measure([("in", records)], || handled() >= self.sent)
    }

    /// Moves the time of every partition so far that all that is held is due.
    fn pass_the_day(&self) -> Cost {
        assert_eq!(self.running.written("out"), 0, "all must still be held");
        let later = message("later", START_MILLIS + 3 * DAY_MILLIS, 0);
        let records = (0..PARTITIONS).map(|partition| Record { partition: Some(partition), ..later.clone() });
        self.running.measure([("in", records)], || self.running.written("out") >= self.by_key.len())
    }

    /// Every key must have one output, which has all its messages.
    fn check_outputs(&self, holder: &Holder) {
        let rig = self.running.rig();
        let check_and_count = || {
            let mut has_output = vec![false; self.by_key.len()];
            rig.kafka.visit(&rig.name("out"), |record| {
                let output: Value = serde_json::from_slice(record.payload().unwrap()).unwrap();
                let key = number_in(&output["_id"]);
                assert_eq!(output, (holder.output)(&format!("card-{key}"), self.by_key[key]));
                assert!(!std::mem::replace(&mut has_output[key], true), "{output} came twice");
            });
            has_output.into_iter().filter(|&has_output| has_output).count()
        };
        until_equal(check_and_count, self.by_key.len());
    }
}
