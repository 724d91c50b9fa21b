//! Real workers, admissions and parts on a model of Kafka, through failures and changes that come from a seed.
//!
//! Each input must have its outputs once, or a dead letter, or a stop that names it.
//! `WEIR_SEEDS=5000..6000 cargo test --lib simulation` runs other seeds than the usual ones.

mod client;
mod host;
mod model;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};

use self::client::POISON;
use self::world::{Event, FAILURES, World};
use crate::telemetry::instruments::{LOST, MESSAGES};

const DEAD_LETTERS: &str = "weir.json-streams.a.dead-letters";
const ODDS: u32 = 100;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("WEIR_SEEDS") else { return usual };
    let (first, end) = text.split_once("..").expect("a range such as 7..8");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Kafka refuses what comes of every seventeenth, if `is_poisoned`.
fn input(n: u64, is_poisoned: bool, mut fields: Value) -> Value {
    (fields["_id"], fields["n"]) = (format!("id-{}", n % 5).into(), n.into());
    fields["_corr"] = uuid::Uuid::from_u128(u128::from(n + 1) << 64).to_string().into();
    fields["note"] = if is_poisoned && n % 17 == 16 { POISON } else { "fine" }.into();
    fields
}

fn parcels(numbers: Range<u64>, is_poisoned: bool) -> Vec<(&'static str, Value)> {
    numbers.map(|n| ("parcels", input(n, is_poisoned, json!({"depot": n % 3})))).collect()
}

/// How often each `n` is among some values.
fn counts<'v>(values: impl IntoIterator<Item = &'v Value>) -> BTreeMap<u64, usize> {
    let mut counts = BTreeMap::new();
    values.into_iter().for_each(|value| *counts.entry(value["n"].as_u64().unwrap()).or_default() += 1);
    counts
}

/// Each of `numbers` is there once. One whose input Kafka deleted may be missing.
#[track_caller]
fn assert_once(world: &World, numbers: impl IntoIterator<Item = u64>, mut found: BTreeMap<u64, usize>) {
    for n in numbers {
        let times = found.remove(&n).unwrap_or(0);
        assert!(
            times == 1 || times == 0 && world.deleted.contains(&n),
            "seed {}: {n} is there {times} times",
            world.seed
        );
    }
    assert_eq!(found, BTreeMap::new(), "seed {}", world.seed);
}

/// A count may fall short only by a commit whose outcome is unknown.
#[track_caller]
fn assert_counted(world: &World, ending: &str, expected: usize) {
    let (counted, is_exact) = (world.counted(&MESSAGES, ending), !world.model.borrow().has_unknown_outcomes);
    assert!(
        counted == expected || counted < expected && !is_exact,
        "seed {}: {ending} {counted} for {expected}",
        world.seed
    );
}

/// An aggregate and a join under these names. Their state is that of `wallet` and `settle`.
fn bank(aggregate: &str, join: &str) -> Value {
    let side = |topic| json!({"fromTopic": topic, "on": "$n"});
    let old = |name: &str, first: &'static str| (name != first).then_some(first);
    json!({"parts": [
        {"type": "aggregate", "name": aggregate, "renamedFrom": old(aggregate, "wallet"), "aggregateType": "t"},
        {"type": "join", "name": join, "renamedFrom": old(join, "settle"),
         "left": side("invoices"), "right": side("payments"), "toTopic": "pairs"},
    ]})
}

/// Plays commands, invoices and payments, and checks what comes of them.
fn play_bank(world: &mut World, events: &[Event]) {
    let command = |n| input(n, true, json!({"_type": "t", "_command": "put", "_jwt": {"sub": "system"}}));
    let paper = |n: u64| json!({"_id": n.to_string(), "n": n});
    let inputs =
        (0..40).flat_map(|n| [("t-command", command(n)), ("invoices", paper(n)), ("payments", paper((n + 7) % 40))]);
    world.play(&inputs.collect::<Vec<_>>(), &[&FAILURES, events].concat());
    assert_eq!(world.finish(), None, "seed {}", world.seed);

    assert_once(world, 0..40, counts(world.values("pairs").iter().map(|pair| &pair["left"])));
    let (states, letters) = (world.values("t-aggregate"), world.values(DEAD_LETTERS));
    assert_once(world, 0..40, counts(states.iter().chain(&letters)));
    assert!(letters.iter().all(|letter| letter["note"] == POISON), "seed {}", world.seed);
    for id in (0..5).map(|id| format!("id-{id}")) {
        let own: Vec<_> = states.iter().filter(|state| state["_id"] == id).collect();
        assert!(own.iter().is_sorted_by_key(|state| state["n"].as_u64()), "seed {}", world.seed);
        assert!(own.iter().zip(0..).all(|(state, sequence)| state["_seq"] == sequence), "seed {}", world.seed);
    }
    assert_counted(world, ".command.put", 40);
    assert_counted(world, ".event.put", states.len());
}

#[test]
fn state_gets_each_input_once_through_renames_new_groups_and_lost_ones() {
    let mut trimmed = 0;
    for seed in seeds(0..300) {
        let mut world = World::new(seed, ODDS);
        world.version(bank("wallet", "settle"), None);
        world.version(bank("wallet", "match"), None);
        world.version(bank("purse", "settle"), Some("green"));
        world.version(bank("wallet", "settle"), Some("blue"));
        play_bank(&mut world, &[Event::Deploy, Event::Deploy, Event::LostGroup, Event::Rewind]);
        trimmed += world.model.borrow().trimmed;
    }
    assert!(trimmed > 0);
}

#[test]
fn state_gets_each_input_once_when_its_positions_are_adopted_again() {
    for seed in seeds(300..400) {
        let mut world = World::new(seed, ODDS);
        world.version(bank("wallet", "settle"), None);
        play_bank(&mut world, &[Event::LostPositions, Event::Deploy]);
    }
}

fn sorter(guarantee: &str, name: &str, fields: Value) -> Value {
    let mut part = json!({"type": "stream", "name": name, "fromTopic": "parcels", "toTopic": "sorted"});
    part.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({"guarantee": guarantee, "parts": [part]})
}

/// Plays parcels while a part is renamed, gains and loses `keyBy`, and is swapped. Gives the outputs and the letters.
fn play_sorters(world: &mut World, guarantee: &str) -> (Vec<Value>, Vec<Value>) {
    world.version(sorter(guarantee, "sort", json!({"keyBy": "$depot"})), None);
    world.version(sorter(guarantee, "sort", json!({"keyBy": "$depot", "toString": true})), None);
    world.version(sorter(guarantee, "route", json!({"keyBy": "$depot"})), None);
    world.version(sorter(guarantee, "sort", json!({"keyBy": "$n"})), None);
    world.version(sorter(guarantee, "sort", json!({})), None);
    let changes = [Event::Deploy, Event::Deploy, Event::LostGroup, Event::Recreation("parcels")];
    world.play(&parcels(0..100, true), &[FAILURES, changes].concat());
    assert_eq!(world.finish(), None, "seed {}", world.seed);
    let letters = world.values(DEAD_LETTERS);
    assert!(letters.iter().all(|letter| letter["note"] == POISON), "seed {}", world.seed);
    (world.values("sorted"), letters)
}

#[test]
fn exactly_once_holds_through_changes_of_graph_and_recreated_topics() {
    for seed in seeds(400..700) {
        let mut world = World::new(seed, ODDS);
        let (sorted, letters) = play_sorters(&mut world, "exactly-once");
        assert_once(&world, 0..100, counts(sorted.iter().chain(&letters)));
        assert_counted(&world, ".out", sorted.len());
        assert_eq!(world.values("traces").len(), 2 * (sorted.len() + letters.len()), "seed {seed}");
    }
}

#[test]
fn at_least_once_loses_nothing_through_the_same() {
    for seed in seeds(700..900) {
        let mut world = World::new(seed, ODDS);
        let (sorted, letters) = play_sorters(&mut world, "at-least-once");
        assert_once(&world, 0..100, counts(sorted.iter().chain(&letters)).into_keys().map(|n| (n, 1)).collect());
    }
}

#[test]
fn at_least_once_counts_each_input_once() {
    for seed in seeds(900..1000).step_by(2) {
        let mut world = World::new(seed, ODDS);
        world.version(sorter("at-least-once", "sort", json!({})), None);
        world.play(&parcels(0..100, true), &FAILURES);
        assert_eq!(world.finish(), None, "seed {seed}");
        assert_eq!(
            Vec::from_iter(counts(&world.values(DEAD_LETTERS)).into_keys()),
            [16, 33, 50, 67, 84],
            "seed {seed}"
        );
        assert_counted(&world, ".in", 100);
        assert_counted(&world, ".out", 95);
    }
}

#[test]
fn records_that_retention_takes_are_named_or_counted() {
    let (mut stops, mut losses) = (0, 0);
    for seed in seeds(1000..1300).step_by(2) {
        let (mut world, goes_on) = (World::new(seed, ODDS), seed % 4 == 0);
        let mut manifest = sorter("exactly-once", "sort", json!({"keyBy": "$depot"}));
        manifest["onGap"] = if goes_on { "continue" } else { "stop" }.into();
        world.version(manifest, None);
        // What is deleted before a first start is no gap.
        assert_eq!(world.finish(), None);
        world.model.borrow_mut().odds = ODDS;
        world
            .play(&parcels(0..100, false), &[&FAILURES[..], &[Event::Retention("parcels"), Event::LostGroup]].concat());
        let (stop, sorted) = (world.finish(), counts(&world.values("sorted")));
        assert!(sorted.values().all(|&times| times == 1), "seed {seed}");
        match stop {
            Some(reason) => {
                assert!(!goes_on && reason.contains("of parcels before they were read"), "seed {seed}: {reason}")
            }
            None => assert_eq!(sorted.len() + world.counted(&LOST, ""), 100, "seed {seed}"),
        }
        *(if goes_on { &mut losses } else { &mut stops }) += usize::from(sorted.len() < 100);
    }
    assert!(stops > 0 && losses > 0);
}

/// A good version, and one that rejects every record after a swap or a change of graph.
fn add_good_and_bad(world: &mut World) {
    let key_by = [None, Some("$depot"), Some("$n")];
    let (old, new) = (key_by[world.seed as usize % 2], key_by[world.seed as usize % 3]);
    world.version(sorter("exactly-once", "sort", json!({"keyBy": old, "jq": ".depot += 1"})), None);
    world.version(sorter("exactly-once", "sort", json!({"keyBy": new, "jq": ".depot -= \"1\""})), None);
}

#[test]
fn a_version_that_rejects_every_record_is_rolled_back_after_a_few_dozen() {
    for seed in seeds(1300..1360) {
        let mut world = World::new(seed, 0);
        add_good_and_bad(&mut world);
        world.play(&parcels(0..20, false), &[]);
        assert_eq!(world.finish(), None, "seed {seed}");
        world.deploy(1, true);
        world.play(&parcels(20..220, false), &[]);
        assert_eq!(world.finish(), None, "seed {seed}");
        let (sorted, letters) = (world.values("sorted"), world.values(DEAD_LETTERS));
        assert_once(&world, 0..220, counts(sorted.iter().chain(&letters)));
        assert!(world.rollbacks > 0 && letters.len() <= 48, "seed {seed}: {} letters", letters.len());
    }
}

#[test]
fn swaps_and_rollbacks_lose_and_double_nothing() {
    for seed in seeds(1360..1420) {
        let mut world = World::new(seed, ODDS);
        add_good_and_bad(&mut world);
        world.play(&parcels(0..150, true), &[&FAILURES[..], &[Event::Deploy]].concat());
        assert_eq!(world.finish(), None, "seed {seed}");
        assert_once(&world, 0..150, counts(world.values("sorted").iter().chain(&world.values(DEAD_LETTERS))));
    }
}

#[test]
fn each_event_becomes_one_span_and_each_trace_has_one_root() {
    let event = |n: u64| {
        let trace = uuid::Uuid::from_u128(u128::from(n % 12 + 1) << 64).to_string();
        ("traces", json!({"_id": trace, "traceId": trace, "name": format!("event-{n}"), "timestampNanos": n + 1}))
    };
    for seed in seeds(1420..1520) {
        let mut world = World::new(seed, ODDS);
        world.converter();
        world.play(
            &Vec::from_iter((0..60).map(event)),
            &[&FAILURES[..], &[Event::LostGroup, Event::LostAnswer]].concat(),
        );
        assert_eq!(world.finish(), None, "seed {seed}");
        // A span that is sent again must be the same, to the byte.
        let spans: Vec<_> = world.collector.spans.lock().iter().map(|span| Span::decode(&span[..]).unwrap()).collect();
        let names = BTreeSet::from_iter(spans.iter().map(|span| &span.name));
        let roots = spans.iter().filter(|span| span.parent_span_id.is_empty());
        assert_eq!((spans.len(), names.len(), roots.count()), (60, 60, 12), "seed {seed}");
    }
}
