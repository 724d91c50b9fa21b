//! What left and outer joins give besides their pairs, live and in a backlog.

use serde_json::{Value, json};

use super::model::{Input, Model, live_outputs};
use super::world::{HOUR, SIDES, START, World, compiled, join, names, record};
use crate::message::Record;

/// By the last side whose unmatched messages go out.
const KINDS: [&str; 2] = ["left", "outer"];
const WINDOW: i64 = 50;
const GRACE: i64 = 20;

fn outer_join(on: [&str; 2], kind: &str) -> Value {
    join(on, json!({"kind": kind, "window": WINDOW, "grace": GRACE, "lateTopic": "late"}))
}

fn value_of(record: &Record) -> Value {
    serde_json::from_slice(record.value.as_ref().unwrap()).unwrap()
}

/// Messages, versions of them and tombstones for both sides, in the order of their times.
fn inputs_in_order(random: &mut fastrand::Rng) -> Vec<(usize, Input)> {
    let mut time = START;
    let mut next = |n| {
        time += random.i64(1..25);
        (random.usize(..2), Input { time, ..Input::random(random, n, true) })
    };
    (0..80).map(&mut next).collect()
}

fn send_all(world: &mut World, inputs: &[(usize, Input)]) {
    for (side, input) in inputs {
        world.send(SIDES[*side], None, input.record());
    }
}

/// A message with the latest time before it in its source partition.
struct Sent {
    value: Value,
    time: i64,
    watermark: i64,
}

impl Sent {
    fn finds_closed(&self, message: &Self) -> bool {
        self.watermark > message.time + WINDOW + GRACE
    }

    fn matches(&self, other: &Self) -> bool {
        let is_open = [self, other].iter().all(|one| !one.finds_closed(self) && !one.finds_closed(other));
        let has_same_on = !self.value["on"].is_null() && self.value["on"] == other.value["on"];
        is_open && has_same_on && (self.time - other.time).abs() <= WINDOW
    }
}

#[test]
fn messages_out_of_order_give_the_same_outputs_in_any_order_of_fetches_and_leave_no_state() {
    let mut counts = [0; 3];
    for (last_kept, kind) in KINDS.into_iter().enumerate() {
        let compiled = compiled(json!([outer_join(["on", "on"], kind)]));
        for seed in 0..24 {
            let mut world = World::new(&compiled, 1 + seed as i32 % 4, seed);
            let mut sent: [Vec<Sent>; 2] = Default::default();
            let mut latest = [[i64::MIN; 4]; 2];
            let mut outputs = Vec::new();
            for n in 0..120 {
                let random = &mut world.random;
                let (side, partition) = (random.usize(..2), random.i32(0..world.partitions));
                let time = START + 10 * n - [0, 0, 0, random.i64(0..200)][random.usize(..4)];
                let pad = "x".repeat([0, 0, 1500][random.usize(..3)]);
                let on = Some(random.u8(..5)).filter(|&on| on > 0);
                let value = json!({"_id": random.bool().then_some(n), "on": on, "n": n, "pad": pad});
                world.send(SIDES[side], Some(partition), record(Some("k"), Some(&value), time));

                let watermark = latest[side][partition as usize];
                latest[side][partition as usize] = watermark.max(time);
                sent[side].push(Sent { value, time, watermark });
                if seed % 3 == 0 {
                    while world.step(|_| true) {}
                }
            }
            if seed % 3 == 1 {
                let held = world.topic(SIDES[seed as usize % 2]);
                while world.step(|partition| partition.topic != held) {}
            }
            while world.step(|_| true) {}

            let (mut expected, mut expected_late) = (Vec::new(), Vec::new());
            for (side, message) in (0..2).flat_map(|side| sent[side].iter().map(move |message| (side, message))) {
                let matches: Vec<_> = sent[1 - side].iter().filter(|other| message.matches(other)).collect();
                if message.finds_closed(message) {
                    expected_late.push(message.value["n"].as_i64());
                } else if matches.is_empty() && side <= last_kept {
                    expected.push(json!({SIDES[side]: message.value}));
                    counts[0] += 1;
                } else if side == 0 {
                    expected.extend(matches.iter().map(|other| json!({"left": message.value, "right": other.value})));
                    counts[1] += matches.len();
                }
            }

            for output in world.take("out") {
                let pair = value_of(&output);
                let time_of =
                    |side: usize| sent[side].iter().find(|it| it.value == pair[SIDES[side]]).map(|it| it.time);
                assert_eq!(output.timestamp, time_of(0).max(time_of(1)), "seed {seed}");
                outputs.push(pair);
            }
            outputs.extend(world.close_windows());
            assert_eq!(names(&outputs, "n"), names(&expected, "n"), "{kind}, seed {seed}");

            let mut late: Vec<_> = world.take("late").iter().map(|late| value_of(late)["n"].as_i64()).collect();
            late.sort();
            expected_late.sort();
            assert_eq!(late, expected_late, "{kind}, seed {seed}");
            counts[2] += late.len();
            // Only the directory's last entries wait for a later record.
            assert_eq!(world.stored_key_kinds().replace(['L', 'R'], ""), "", "seed {seed}");
        }
    }
    assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
}

#[test]
fn live_versions_and_tombstones_give_the_pairs_of_an_inner_join_and_a_backlog_loses_none_of_them() {
    for (last_kept, kind) in KINDS.into_iter().enumerate() {
        for mut model in Model::all().into_iter().filter(|model| model.window == Some(WINDOW)) {
            let compiled = compiled(json!([outer_join(model.on, kind)]));
            for seed in 0..10 {
                let mut live = World::new(&compiled, 1 + seed as i32 % 3, seed);
                let inputs = inputs_in_order(&mut live.random);
                let expected = names(&live_outputs(&mut model, last_kept, &inputs), "n");
                for input in inputs.chunks(1) {
                    send_all(&mut live, input);
                    while live.step(|_| true) {}
                }
                assert_eq!(names(&live.close_windows(), "n"), expected, "{kind}, seed {seed}");
                assert_eq!(live.stored_key_kinds().replace(['L', 'R'], ""), "", "seed {seed}");

                let mut backlog = World::new(&compiled, live.partitions, seed);
                send_all(&mut backlog, &inputs);
                let outputs = names(&backlog.close_windows(), "n");
                let mut pairs = expected.iter().filter(|name| !name.contains("null"));
                assert!(pairs.all(|pair| outputs.contains(pair)), "{kind}, seed {seed}");
                for unmatched in outputs.iter().filter(|name| name.contains("null")) {
                    let n = unmatched.replace("null", "").replace('+', "");
                    let uses = outputs.iter().filter(|name| name.split('+').any(|side| side == n));
                    assert_eq!(uses.count(), 1, "{kind}, seed {seed}");
                }
            }
        }
    }
}

#[test]
fn a_side_with_versions_that_is_read_far_ahead_gives_the_same_as_live_traffic() {
    let mut model = Model { on: ["on", "on"], window: Some(WINDOW), stored: Default::default() };
    let compiled = compiled(json!([outer_join(model.on, "outer")]));
    for seed in 0..20 {
        let mut world = World::new(&compiled, 1 + seed as i32 % 4, seed);
        let mut inputs = inputs_in_order(&mut world.random);
        inputs.retain(|(side, input)| *side == 0 || input.value.is_some());
        for (_, input) in inputs.iter_mut().filter(|(side, _)| *side == 1) {
            input.value.as_mut().unwrap()["_id"] = Value::Null;
        }
        send_all(&mut world, &inputs);
        let right = world.topic("right");
        while world.step(|partition| partition.topic != right) {}
        assert_eq!(
            names(&world.close_windows(), "n"),
            names(&live_outputs(&mut model, 1, &inputs), "n"),
            "seed {seed}"
        );
    }
}

#[test]
fn an_unmatched_message_goes_out_only_once_both_sides_are_past_its_window_and_grace() {
    let mut world = World::new(&compiled(json!([outer_join(["on", "on"], "left")])), 1, 1);
    let order = json!({"_id": "o", "on": 7.0, "_jwt": {"sub": "me"}});
    let headers = [(&b"a"[..], Some(&b"b"[..]))].into_iter().collect();
    world.send("left", None, Record { headers, ..record(Some("o"), Some(&order), START) });
    world.send("left", None, record(Some("p"), Some(&json!({"_id": "p"})), START));
    world.send("left", None, record(None, None, START + HOUR / 2));
    world.send("right", None, record(None, None, START + WINDOW + GRACE));
    assert_eq!(world.settle(), [] as [Value; 0]);

    world.send("right", None, record(None, None, START + WINDOW + GRACE + 1));
    while world.step(|_| true) {}
    let [with_on, without_on] = &world.take("out")[..] else { panic!("two must go out") };
    assert_eq!(value_of(with_on), json!({"_id": "7", "left": order, "right": null, "_jwt": {"sub": "me"}}));
    assert_eq!((with_on.key.as_deref(), with_on.timestamp), (Some(&b"7"[..]), Some(START)));
    assert_eq!(with_on.headers.iter().collect::<Vec<_>>(), [(&b"a"[..], Some(&b"b"[..]))]);
    assert_eq!(value_of(without_on), json!({"_id": null, "left": {"_id": "p"}, "right": null}));
    assert_eq!(without_on.key.as_deref(), Some(&b"p"[..]));

    world.send("left", None, record(None, Some(&json!({"on": 8})), START));
    assert_eq!((world.close_windows().len(), world.take("late").len()), (0, 1));
}

#[test]
fn a_tombstone_deletes_a_message_whose_time_is_a_field() {
    let mut part = outer_join(["on", "on"], "left");
    part["left"]["time"] = json!("at");
    let mut world = World::new(&compiled(json!([part])), 2, 1);
    for (id, deleted_after) in [("deleted", WINDOW), ("kept", WINDOW + 1)] {
        world.send("left", None, record(Some(id), Some(&json!({"_id": id, "on": 1, "at": START - HOUR})), START));
        world.send("left", None, record(Some(id), None, START + deleted_after));
    }
    assert_eq!(names(&world.close_windows(), "_id"), ["kept+null"]);
}

#[test]
fn a_message_from_too_far_in_the_future_fails_and_replaces_nothing() {
    let mut world = World::new(&compiled(json!([outer_join(["on", "on"], "left")])), 1, 1);
    for (n, time) in [START, world.now + HOUR + 1].into_iter().enumerate() {
        world.send("left", None, record(Some("o"), Some(&json!({"_id": "o", "on": 1, "n": n})), time));
    }
    assert_eq!(names(&world.close_windows(), "n"), ["0+null"]);
    let [dead_letter] = &world.take("dead-letters")[..] else { panic!("one must fail") };
    assert!(String::from_utf8_lossy(dead_letter.headers.get("weir.error").unwrap()).contains("limits.timeAhead"));
}

#[test]
fn an_unmatched_message_that_cannot_be_written_is_a_dead_letter_whose_replay_goes_out() {
    let mut world = World::new(&compiled(json!([outer_join(["on", "on"], "outer")])), 1, 1);
    let out = world.topic("out").0;
    let max_record_bytes = std::mem::replace(&mut world.topic_info[out].max_record_bytes, 300);
    world.play("right", [json!({"_id": "large", "on": 1, "pad": "x".repeat(300)}), json!({"_id": "small", "on": 1})]);
    assert_eq!(names(&world.close_windows(), "_id"), ["null+small"]);

    world.topic_info[out].max_record_bytes = max_record_bytes;
    let [dead_letter] = &world.take("dead-letters")[..] else { panic!("one must fail") };
    world.send("j.replay", Some(0), dead_letter.clone());
    assert_eq!(names(&world.settle(), "_id"), ["null+large"]);
}

#[test]
fn unmatched_messages_with_one_on_value_all_reach_a_second_join_in_time() {
    let mut first = outer_join(["customer", "_id"], "left");
    first.as_object_mut().unwrap().remove("toTopic");
    let mut second = outer_join(["", "_id"], "left");
    second["name"] = json!("again");
    second["left"] = json!({"fromStream": "j", "on": "left.product"});
    second["right"]["fromTopic"] = json!("products");
    let compiled = compiled(json!([first, second]));
    for seed in 0..10 {
        let mut world = World::new(&compiled, 3, seed);
        world.play("products", [json!({"_id": "p"})]);
        world.play("left", (0..4).map(|n| json!({"_id": format!("o{n}"), "customer": "c", "product": "p"})));
        let outputs = world.close_windows();
        assert!(outputs.iter().all(|pair| pair["right"]["_id"] == "p"), "seed {seed}");
        let inner: Vec<_> = outputs.iter().map(|pair| pair["left"].clone()).collect();
        assert_eq!(names(&inner, "_id"), ["o0+null", "o1+null", "o2+null", "o3+null"], "seed {seed}");
    }
}
