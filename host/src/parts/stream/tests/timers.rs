//! Timers are state, and each fires once, in order of time.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::harness::{BUDGET, Harness, NOW, alarm, compile, record, steps, value_of, with_header};
use crate::message::Record;
use crate::parts::dead_letter::DeadLetter;

const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

fn fired(name: &str, key: &str, time: i64) -> Value {
    json!({"fired": name, "key": key, "time": time})
}

/// Fires one timer at a time. No two timers have the same time.
#[derive(Clone, Default)]
struct Model {
    /// The time and the payload, by the key and the name.
    timers: BTreeMap<(String, String), (i64, Value)>,
    time: i64,
}

impl Model {
    /// Says whether the steps succeed.
    fn perform(&mut self, key: &str, steps: &Value) -> bool {
        let steps = steps.as_array().unwrap();
        if steps.iter().any(|step| step[0] == "fail" || step[0] == "panic") {
            return false;
        }
        for step in steps {
            let id = (key.to_owned(), step[1].as_str().unwrap().to_owned());
            match step[2].as_i64() {
                Some(time) => self.timers.insert(id, (time, step[3].clone())),
                None => self.timers.remove(&id),
            };
        }
        true
    }

    fn advance(&mut self, millis: i64) -> Vec<Value> {
        self.time += millis;
        let mut outputs = Vec::new();
        while let Some((id, _)) =
            self.timers.iter().filter(|(_, (time, _))| *time <= self.time).min_by_key(|(_, (time, _))| *time)
        {
            let ((key, name), (time, payload)) = self.timers.remove_entry(&id.clone()).unwrap();
            if self.perform(&key, &payload["do"]) {
                outputs.push(fired(&name, &key, time));
            }
        }
        outputs
    }
}

/// Steps that set timers later than `after`, whose handlers have such steps too.
fn random_steps(random: &mut fastrand::Rng, used_times: &mut BTreeSet<i64>, after: i64, depth: usize) -> Value {
    let mut steps = Vec::new();
    for _ in 0..random.usize(..=depth) {
        let name = random.choice(["a", "b", "c", "d"]).unwrap();
        steps.push(match random.u8(..30) {
            0 => json!(["panic", "told to"]),
            1..3 => json!(["fail", "told to"]),
            3..10 => json!(["cancel", name]),
            _ => {
                let time = (after + random.i64(1..2000)..).find(|&time| used_times.insert(time)).unwrap();
                json!(["at", name, time, {"do": random_steps(random, used_times, time, depth - 1)}])
            }
        });
    }
    steps.into()
}

#[test]
fn timers_fire_as_they_would_one_at_a_time_through_failures_commits_and_aborts() {
    let compiled = compile(alarm(json!({})), json!({})).unwrap();
    let mut total_fired = 0;
    for seed in 0..20 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut harness = Harness::of(&compiled);
        let (mut model, mut committed) = (Model::default(), Model::default());
        let mut used_times = BTreeSet::new();
        for _ in 0..30 {
            let mut records = Vec::new();
            for _ in 0..random.usize(..8) {
                let key = random.choice(["k", "l", "m"]).unwrap();
                let message = random_steps(random, &mut used_times, (model.time - 500).max(0), 3);
                model.perform(key, &message);
                records.push(steps(key, message));
            }
            harness.send(&records);

            let expected = model.advance(random.i64(0..2) * random.i64(0..4000));
            harness.advance_to(model.time);
            assert_eq!(harness.take_values("out"), expected, "seed {seed}");
            total_fired += expected.len();

            match random.u8(..4) {
                0 => {
                    harness.store().discard();
                    model.clone_from(&committed);
                }
                1 => {}
                _ => {
                    harness.commit();
                    committed.clone_from(&model);
                }
            }
        }

        // Nothing is left of a timer that has fired.
        harness.advance_to(NOW);
        let mut kinds_of_key = BTreeSet::new();
        let note_key = |entry: crate::state::Entry| {
            kinds_of_key.insert(entry.key[0]);
            std::ops::ControlFlow::Continue(())
        };
        harness.store().scan(b"", note_key).unwrap();
        assert_eq!(kinds_of_key, [b'h'].into(), "seed {seed}");
    }
    assert!(total_fired > 1000, "{total_fired}");
}

#[test]
fn a_timer_waits_for_its_own_time_base_and_outlasts_all_that_expires() {
    let mut harness = Harness::new(alarm(json!({})));
    let year = 365 * 24 * 3_600_000;
    harness.send(&[steps("k", json!([["at", "a", 5], ["at", "b", 1], ["after", "b", year]]))]);
    harness.commit();

    harness.now += year - 1;
    harness.advance_to(4);
    harness.store().sweep().unwrap();
    assert_eq!(harness.take("out"), []);

    harness.now += 1;
    harness.fire();
    assert_eq!(harness.take_values("out"), [fired("b", "k", NOW + year)]);
    harness.advance_to(5);
    assert_eq!(harness.take_values("out"), [fired("a", "k", 5)]);
}

#[test]
fn a_timer_is_under_the_value_of_key_by_and_has_the_rest_of_the_message_that_set_it() {
    let mut harness = Harness::new(alarm(json!({"keyBy": "$card"})));
    let set = |key: &str, card: &str, time: i64| {
        let message = format!(r#"{{"card":{card},"do":[["at","a",{time},{{"do":[["describe"]]}}]]}}"#);
        with_header(Record { value: Some(message.into()), ..record(key, Value::Null) }, "h", key)
    };
    harness.send(&[set("k", "7", 1), set("l", "7.0", 2)]);
    harness.advance_to(9);

    let outputs = harness.take("out");
    let values: Vec<_> = outputs.iter().map(value_of).collect();
    assert_eq!(values, [fired("a", "7", 2), json!({"about": [1, 2, "in", 0, 1]})]);
    let Record { key, headers, timestamp, .. } = &outputs[0];
    assert_eq!((key.as_deref(), headers.get("h"), *timestamp), (Some(&b"7"[..]), Some(&b"l"[..]), Some(2)));
}

#[test]
fn a_handler_that_sets_a_past_timer_fires_again_only_once_the_clock_has_moved() {
    let mut harness = Harness::new(alarm(json!({})));
    harness.send(&[steps("k", json!([["at", "same", 5, {"again": 0}], ["after", "earlier", 0, {"again": -1}]]))]);
    harness.advance_to(9);
    assert_eq!(harness.take_values("out"), [fired("same", "k", 5), fired("earlier", "k", NOW)]);

    harness.now += 100;
    harness.fire();
    let outputs = harness.take_values("out");
    assert!(outputs.len() == 2 && outputs.contains(&fired("same", "k", 5)), "{outputs:?}");
    assert!(outputs.contains(&fired("earlier", "k", NOW - 1)), "{outputs:?}");

    // Such a timer can be cancelled. One that a handler sets for a record time yet to come must wait for that.
    let waiting = json!(["after", "outer", 0, {"do": [["at", "inner", 10]]}]);
    harness.send(&[steps("k", json!([["cancel", "same"], ["cancel", "earlier"], waiting]))]);
    for _ in 0..2 {
        harness.now += 1000;
        harness.fire();
    }
    assert_eq!(harness.take_values("out"), [fired("outer", "k", NOW + 100)]);
}

#[test]
fn a_timer_outside_its_limits_fails_its_message_alone_and_undoes_its_writes() {
    let mut harness = Harness::new(alarm(json!({})));
    harness.topic_info("changelog").max_record_bytes = 20_000;
    let text = |length: usize| "x".repeat(length);
    let set = |key: &str, timer: Value| steps(key, json!([["put", "written", 1], ["at", "first", 1], timer]));
    harness.send(&[
        set("k", json!(["at", "", 1])),
        set("k", json!(["cancel", text(257)])),
        set("k", json!(["at", "a", -1])),
        set("k", json!(["at", "a", 1, text(4095)])),
        set(&text(4097), json!(["at", "a", 1])),
        Record { key: None, ..set("", json!(["at", "a", 1])) },
        with_header(set("k", json!(["at", "a", 1])), "h", &text(20_000)),
        with_header(steps("k", vec![json!(["at", "a", 1]); 100].into()), "h", &text(15_000)),
        steps("k", json!([["need", "written"]])),
        steps(&text(4096), json!([["at", text(256), 0, text(4094)]])),
    ]);
    harness.advance_to(9);

    assert_eq!(harness.take_values("out"), [fired(&text(256), &text(4096), 0)]);
    harness.assert_failures(&[
        "a timer's name has 0 bytes, and may have 1 to 256",
        "a timer's name has 257 bytes",
        "a timer has the time -1, which is before 1970",
        "a timer's payload has 4097 bytes, and may have 4096",
        "a timer's key has 4097 bytes, and may have 4096",
        "it has no key for its timers to be under; give the part a `keyBy`",
        "with its headers is too large for the changelog, which takes 20000",
        "its timers come to more than 1048576 bytes",
        "the state lacks a key",
    ]);
}

#[test]
fn a_timer_that_fails_is_a_dead_letter_that_can_be_read_and_replayed() {
    let mut harness = Harness::new(alarm(json!({"keyBy": "$card"})));
    let payload = json!({"do": [["need", "mended"]]});
    harness.send(&[record("k", json!({"card": "c", "do": [["at", "a", 5, payload], ["at", "b", 6]]}))]);
    harness.advance_to(9);
    assert_eq!(harness.take_values("out"), [fired("b", "c", 6)]);

    let letters = harness.assert_failures(&["the state lacks a key"]);
    assert_eq!(value_of(&letters[0]), json!({"timer": "a", "base": "record-time", "time": 5, "payload": payload}));
    let letter = DeadLetter::read(&letters[0]).unwrap();
    assert_eq!((letter.header("due"), letter.record.key.as_deref()), (Some("true"), Some(&b"c"[..])));

    // The replay leaves alone a timer that has been set under that name since.
    harness.send(&[record("k", json!({"card": "c", "do": [["put", "mended", 1], ["at", "a", 20]]}))]);
    harness.replay(&letters);
    harness.advance_to(20);
    assert_eq!(harness.take_values("out"), [fired("a", "c", 5), fired("a", "c", 20)]);
    assert_eq!((harness.count("in"), harness.count("timer"), harness.count("out")), (2, 4, 3));

    harness.swap(json!({"component": "keeper.wasm", "stateful": true, "keyBy": "$card"}));
    harness.replay(&letters);
    harness.assert_failures(&["the part has no handler for it"]);
}

#[test]
fn with_on_error_stop_the_earlier_timers_fire_and_the_one_that_fails_stays_set() {
    let mut harness = Harness::new(alarm(json!({"onError": "stop"})));
    let failing = json!(["at", "b", 2, {"do": [["need", "mended"]]}]);
    harness.send(&[steps("k", json!([["at", "a", 1], failing, ["at", "c", 3]]))]);
    harness.advance_to(9);
    assert_eq!(harness.take_values("out"), [fired("a", "k", 1)]);
    assert!(harness.stop.take().unwrap().contains("the state lacks a key"));

    harness.send(&[steps("k", json!([["put", "mended", 1]]))]);
    harness.fire();
    assert_eq!(harness.take_values("out"), [fired("b", "k", 2), fired("c", "k", 3)]);
}

#[test]
fn timers_that_overrun_the_budget_fire_in_smaller_batches_and_one_that_does_so_alone_fails() {
    // Each output has its own copy of the headers if its topic has a format, or if it gets a `traceparent`.
    for (manifest, header) in [(json!({"topics": {"out": {"format": "json"}}}), "other"), (json!({}), "traceparent")] {
        let mut harness = Harness::of(&compile(alarm(json!({})), manifest).unwrap());
        let set = |time: i64, outputs: usize| {
            let timer = json!(["at", "a", time, {"do": vec![json!(["emit", {}]); outputs - 1]}]);
            let large = with_header(steps(&time.to_string(), json!([timer])), "h", &"x".repeat(BUDGET / 10));
            with_header(large, header, TRACEPARENT)
        };
        harness.send(&[set(1, 4), set(2, 4), set(3, 4), set(4, 12), set(5, 10), set(6, 1)]);
        harness.advance_to(9);

        let times: Vec<_> = harness.take("out").iter().map(|output| output.timestamp.unwrap()).collect();
        assert_eq!(times, [&[1; 4][..], &[2; 4], &[3; 4], &[5; 10], &[6]].concat());
        harness.assert_failures(&["its encoded outputs come to more than 1048576 bytes"]);
        assert_eq!(harness.count("timer"), 6);
    }
}

#[test]
fn a_timer_continues_the_trace_that_set_it_and_a_guest_cannot_count_as_one() {
    let mut harness = Harness::new(alarm(json!({})));
    let message = steps("k", json!([["at", "a", 1], ["at", "b", 2], ["count", "timer"], ["count", "own"]]));
    harness.send(&[with_header(message, "traceparent", TRACEPARENT)]);
    harness.advance_to(9);

    let events = harness.take_values("traces");
    let names: Vec<_> = events.iter().map(|event| event["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["in", "timer", "out", "timer", "out"]);
    for (child, parent) in [(1, 0), (2, 1), (3, 0), (4, 3)] {
        assert_eq!(events[child]["parentSpanId"], events[parent]["spanId"]);
        assert_eq!(events[child]["traceId"], "4bf92f35-77b3-4da6-a3ce-929d0e0e4736");
    }
    assert_ne!(events[1]["spanId"], events[3]["spanId"]);

    let header = TRACEPARENT.replace("00f067aa0ba902b7", events[2]["spanId"].as_str().unwrap());
    assert_eq!(harness.take("out")[0].headers.get("traceparent"), Some(header.as_bytes()));
    assert_eq!((harness.count("timer"), harness.count("own")), (2, 1));
}

#[test]
fn a_guest_without_a_handler_stops_while_timers_are_set_and_none_is_lost() {
    let without_handler = || json!({"component": "keeper.wasm", "stateful": true});
    let mut harness = Harness::new(alarm(json!({})));
    harness.send(&[steps("k", json!([["after", "a", 0]]))]);

    harness.swap(without_handler());
    harness.send(&[record("k", json!({}))]);
    assert!(harness.stop.as_ref().unwrap().contains("keep a handler until all have fired"));

    harness.swap(alarm(json!({})));
    harness.fire();
    assert_eq!(harness.take_values("out"), [fired("a", "k", NOW)]);

    harness.swap(without_handler());
    harness.send(&[record("k", json!({}))]);
    assert_eq!((harness.stop.take(), harness.count("in")), (None, 1));
}

#[test]
fn only_a_stateful_stream_with_a_handler_may_set_timers() {
    let refusal = compile(json!({"component": "alarm.wasm"}), json!({})).err().unwrap();
    assert!(refusal.contains("so its part needs `stateful: true`"), "{refusal}");

    let refusal = compile(json!({"component": "sleeper.wasm", "stateful": true}), json!({})).err().unwrap();
    assert!(refusal.contains("timers@1.1.0, but has no handler for them; in Rust, write"), "{refusal}");

    let has_time =
        |component: &str| compile(json!({"component": component, "stateful": true}), json!({})).unwrap().time.is_used();
    assert_eq!((has_time("alarm.wasm"), has_time("keeper.wasm")), (true, false));
}
