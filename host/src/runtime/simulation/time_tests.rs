//! Compares windows and outer joins with `time_model`, whatever the partitions, the disorder, the fetches and the failures.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::client::POISON;
use super::event::{Event, FAILURES};
use super::time_model::{Input, Shape, Window, windows};
use super::world::{DEAD_LETTERS, FAULT_ODDS, World, number_of, seeds};

const INPUTS: u64 = 50;
/// All times are multiples of this, so that many fall on a bound.
const TICK: i64 = 100;
/// A time after all windows of the inputs, and before the simulation's clock.
const LAST_TIME: i64 = 100_000;
/// Long enough for the partitions to become idle, and for the time to go on past the last windows.
const TIME_TO_CLOSE: Duration = Duration::from_secs(30);

/// How the inputs come.
#[derive(Clone, Copy, PartialEq)]
enum Traffic {
    /// All are there at the start, and the last windows close when the partitions have become idle.
    Backlog,
    /// One at a time. Outages come between them, which must not be taken for idleness.
    Live,
    /// The same with `idle: never`. Only records move time, so last ones follow on every partition.
    NeverIdle,
}

/// What a seed chooses for any scenario.
struct Scenario {
    random: Rng,
    world: World,
    traffic: Traffic,
    grace: i64,
}

impl Scenario {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let traffic = [Traffic::Backlog, Traffic::Live, Traffic::NeverIdle][random.usize(..3)];
        Self { world: World::new(seed, FAULT_ODDS), traffic, grace: TICK * random.i64(0..8), random }
    }

    /// Gives a part that has a time what all such parts need.
    fn timed(&self, mut part: Value) -> Value {
        part["grace"] = self.grace.into();
        part["lateTopic"] = "late".into();
        if self.traffic == Traffic::NeverIdle {
            part["idle"] = "never".into();
        }
        part
    }

    fn draw_shape(&mut self) -> Shape {
        let length = TICK * self.random.i64(1..12);
        match self.random.u8(..3) {
            0 => Shape::Fixed { size: length, every: length },
            1 => Shape::Fixed { size: length, every: TICK * self.random.i64(1..=length / TICK) },
            _ => Shape::Session { gap: length },
        }
    }

    /// Plays inputs whose times rise, with some disorder. An input's `_id` is its key, and so picks its partition.
    fn play(&mut self, parts: Value, topics: &[&'static str], note: impl Fn(u64) -> &'static str) {
        // The second version only swaps the first.
        self.world.add_version(json!({"parts": parts}), None);
        self.world.add_version(json!({"parts": parts, "description": "the same"}), None);

        let random = &mut self.random;
        let disorder = random.i64(1..30);
        let mut input = |n: u64| {
            let time = TICK * (2 * n as i64 + random.i64(0..disorder));
            let id = format!("{n}-{}", random.u8(..));
            let value = json!({"_id": id, "n": n, "k": format!("k{}", random.u8(..3)), "t": time, "note": note(n)});
            (*random.choice(topics).unwrap(), value)
        };
        let mut inputs: Vec<_> = (0..INPUTS).map(&mut input).collect();

        if self.traffic == Traffic::NeverIdle {
            // These keys reach every partition.
            let last = |id: u64| json!({"_id": format!("last-{id}"), "n": INPUTS + id, "k": "last", "t": LAST_TIME});
            inputs.extend(topics.iter().flat_map(|&topic| (0..6).map(move |id| (topic, last(id)))));
        }

        let events = [&FAILURES[..], &[Event::Deploy]].concat();
        match self.traffic {
            Traffic::Backlog => self.world.play_backlog(&inputs, &events),
            Traffic::Live | Traffic::NeverIdle => self.world.play(&inputs, &events),
        }
        assert_eq!(self.world.finish_after(TIME_TO_CLOSE), None, "seed {}", self.world.seed);
    }

    /// Without those that only close the last windows.
    fn inputs(&self, topic: &str) -> Vec<Input> {
        let mut inputs = Input::all(self.world.model.borrow().values(topic), |value| value["t"].as_i64().unwrap());
        inputs.retain(|input| input.time() < LAST_TIME);
        inputs
    }

    #[track_caller]
    fn assert_same(
        &self,
        what: &str,
        found: impl IntoIterator<Item = Value>,
        expected: impl IntoIterator<Item = Value>,
    ) {
        let mut unexpected = Vec::from_iter(found);
        let mut missing = Vec::new();
        for value in expected {
            match unexpected.iter().position(|found| *found == value) {
                Some(index) => drop(unexpected.swap_remove(index)),
                None => missing.push(value),
            }
        }
        let difference = json!({"missing": missing, "unexpected": unexpected});
        assert!(missing.is_empty() && unexpected.is_empty(), "seed {}: {what}: {difference}", self.world.seed);
    }

    /// Each input that is in no window must have been written out once. Says how many those are.
    #[track_caller]
    fn assert_late(&self, inputs: &[Input], windows: &[Window]) -> usize {
        let placed = BTreeSet::from_iter(windows.iter().flat_map(|window| &window.inputs).map(|input| input.place));
        let late: Vec<_> = inputs.iter().filter(|input| !placed.contains(&input.place)).collect();
        let refused = self.world.values(DEAD_LETTERS).into_iter().filter(|value| value["start"].is_null());
        self.assert_same(
            "late",
            refused.chain(self.world.values("late")),
            late.iter().map(|input| input.value.clone()),
        );
        late.len()
    }
}

/// A part `w` with this shape, which reads `events` and writes `results`.
fn window_part(shape: Shape) -> Value {
    let mut part =
        json!({"type": "window", "name": "w", "fromTopic": "events", "time": "$t", "by": "$k", "toTopic": "results"});
    match shape {
        Shape::Fixed { size, every } => (part["size"], part["every"]) = (size.into(), every.into()),
        Shape::Session { gap } => part["gap"] = gap.into(),
    }
    part
}

fn result(window: &Window, value: Value) -> Value {
    json!({"_id": window.inputs[0].value["k"], "start": window.start, "end": window.end, "value": value})
}

fn numbers(window: &Window) -> Vec<u64> {
    window.inputs.iter().map(|input| number_of(&input.value)).collect()
}

#[test]
fn computed_windows_equal_the_model_and_those_that_kafka_refuses_are_dead_letters() {
    let (mut late, mut refused) = (0, 0);
    for seed in seeds(3000..3120) {
        let mut scenario = Scenario::new(seed);
        let shape = scenario.draw_shape();
        let mut part = scenario.timed(window_part(shape));
        part["compute"] =
            json!({"count": "count", "sum": {"sum": "$n"}, "first": {"first": "$n"}, "note": {"last": "$note"}});
        scenario.play(json!([part]), &["events"], |n| if n % 23 == 22 { POISON } else { "fine" });

        let inputs = scenario.inputs("events");
        let windows = windows(&inputs, shape, scenario.grace);
        let expected = windows.iter().map(|window| {
            let (numbers, note) = (numbers(window), &window.inputs[window.inputs.len() - 1].value["note"]);
            let sum: u64 = numbers.iter().sum();
            result(window, json!({"count": numbers.len(), "sum": sum, "first": numbers[0], "note": note}))
        });
        let (poisoned, fine): (Vec<_>, Vec<_>) = expected.partition(|result| result["value"]["note"] == POISON);
        refused += poisoned.len();

        let world = &scenario.world;
        scenario.assert_same("results", world.values("results"), fine);
        let dead_results = world.values(DEAD_LETTERS).into_iter().filter(|value| !value["start"].is_null());
        scenario.assert_same("refused results", dead_results, poisoned);
        late += scenario.assert_late(&inputs, &windows);
    }
    assert!(late > 0 && refused > 0);
}

#[test]
fn a_reducer_sees_the_messages_of_each_result_and_update_in_order() {
    let mut update_count = 0;
    for seed in seeds(3200..3260) {
        let mut scenario = Scenario::new(seed);
        let shape = scenario.draw_shape();
        let mut part = scenario.timed(window_part(shape));
        part["reducer"] = "{seen: (.state.seen + [.message.n])}".into();
        part["emit"] = "updates".into();
        scenario.play(json!([part]), &["events"], |_| "fine");

        let inputs = scenario.inputs("events");
        let windows = windows(&inputs, shape, scenario.grace);
        let mut outputs = scenario.world.values("results");
        outputs.retain(|output| output["_id"] != "last");
        let (finals, updates): (Vec<_>, Vec<_>) = outputs.into_iter().partition(|output| output["final"] == true);
        let expected = windows.iter().map(|window| {
            let mut result = result(window, json!({"seen": numbers(window)}));
            result["final"] = true.into();
            result
        });
        scenario.assert_same("results", finals, expected);
        scenario.assert_late(&inputs, &windows);

        for update in &updates {
            let seen = update["value"]["seen"].as_array().unwrap();
            let is_part_of = |window: &Window| {
                let mut in_order = numbers(window).into_iter();
                window.start <= update["start"].as_i64().unwrap()
                    && seen.iter().all(|n| in_order.any(|next| *n == next))
            };
            assert!(windows.iter().any(is_part_of), "seed {seed}: {update}");
        }
        update_count += updates.len();
    }
    assert!(update_count > 0);
}

#[test]
fn time_goes_through_a_repartitioning_and_from_one_window_to_the_next() {
    const SECOND_SIZE: i64 = 20 * TICK;
    for seed in seeds(3300..3360) {
        let mut scenario = Scenario::new(seed);
        let shape = scenario.draw_shape();
        let spread = json!({"type": "stream", "name": "spread", "fromTopic": "events", "time": "$t", "keyBy": "$n"});
        let mut first = scenario.timed(window_part(shape));
        first.as_object_mut().unwrap().retain(|name, _| name != "fromTopic" && name != "time");
        (first["fromStream"], first["compute"]) = ("spread".into(), json!({"count": "count"}));
        let mut second = scenario.timed(json!({
            "type": "window", "name": "again", "fromStream": "w", "size": SECOND_SIZE, "toTopic": "totals",
            "compute": {"windows": "count", "messages": {"sum": "$value.count"}},
        }));
        second["grace"] = 0.into();
        scenario.play(json!([spread, first, second]), &["events"], |_| "fine");

        let inputs = scenario.inputs("events");
        let first_windows = windows(&inputs, shape, scenario.grace);
        scenario.assert_late(&inputs, &first_windows);

        // Each result is alone in its partition, so that the model finds none late.
        let to_input = |window: &Window| {
            let time = if matches!(shape, Shape::Session { .. }) { window.end } else { window.end - 1 };
            vec![json!({"k": window.inputs[0].value["k"], "t": time, "n": window.inputs.len()})]
        };
        let results = Input::all(first_windows.iter().map(to_input).collect(), |value| value["t"].as_i64().unwrap());
        let second_windows = windows(&results, Shape::Fixed { size: SECOND_SIZE, every: SECOND_SIZE }, 0);
        let expected = second_windows.iter().map(|window| {
            result(window, json!({"windows": window.inputs.len(), "messages": numbers(window).iter().sum::<u64>()}))
        });
        scenario.assert_same("totals", scenario.world.values("totals"), expected);
    }
}

#[test]
fn left_and_outer_joins_equal_the_model() {
    let (mut unmatched_count, mut late_count) = (0, 0);
    for seed in seeds(3400..3500) {
        let mut scenario = Scenario::new(seed);
        let (is_outer, span, grace) = (scenario.random.bool(), TICK * scenario.random.i64(1..12), scenario.grace);
        let side = |topic| json!({"fromTopic": topic, "on": "$k", "time": "$t"});
        let part = scenario.timed(json!({
            "type": "join", "name": "j", "kind": if is_outer { "outer" } else { "left" }, "window": span,
            "left": side("lefts"), "right": side("rights"), "toTopic": "pairs",
        }));
        scenario.play(json!([part]), &["lefts", "rights"], |_| "fine");

        let is_late = |input: &Input| input.has_seen_past(input.time(), span, grace);
        let (late_lefts, lefts): (Vec<_>, Vec<_>) = scenario.inputs("lefts").into_iter().partition(is_late);
        let (late_rights, rights): (Vec<_>, Vec<_>) = scenario.inputs("rights").into_iter().partition(is_late);
        late_count += scenario.assert_late(&[late_lefts, late_rights].concat(), &[]);

        let mut expected = Vec::new();
        for left in &lefts {
            let matches: Vec<_> = rights.iter().filter(|right| left.meets(right, span, grace)).collect();
            expected.extend(matches.iter().map(|right| json!([left.value["n"], right.value["n"]])));
            expected.extend(matches.is_empty().then(|| json!([left.value["n"], null])));
        }
        let lone_rights =
            rights.iter().filter(|right| is_outer && !lefts.iter().any(|left| left.meets(right, span, grace)));
        expected.extend(lone_rights.map(|right| json!([null, right.value["n"]])));
        unmatched_count += expected.iter().filter(|pair| pair[0].is_null() || pair[1].is_null()).count();

        let pairs = scenario.world.values("pairs").into_iter().filter(|pair| pair["_id"] != "last");
        scenario.assert_same("pairs", pairs.map(|pair| json!([pair["left"]["n"], pair["right"]["n"]])), expected);
    }
    assert!(unmatched_count > 0 && late_count > 0);
}
