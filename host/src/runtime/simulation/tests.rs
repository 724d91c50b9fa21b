//! The simulation's scenarios, and what must hold at the end of each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};

use super::client::POISON;
use super::event::{Event, FAILURES};
use super::host::Deployment;
use super::world::{DEAD_LETTERS, FAULT_ODDS, World, number_of, seeds};
use crate::telemetry::Point;
use crate::telemetry::instruments::{LOST, MESSAGES};

const NO_FAULTS: u32 = 0;

/// Whether Kafka refuses what comes of some inputs.
#[derive(Clone, Copy, PartialEq)]
enum Poison {
    None,
    EverySeventeenth,
}

/// The input with the number `n`, and with these other fields.
fn input(n: u64, poison: Poison, mut fields: Value) -> Value {
    fields["_id"] = format!("id-{}", n % 5).into();
    fields["n"] = n.into();
    fields["_corr"] = uuid::Uuid::from_u128(u128::from(n + 1) << 64).to_string().into();
    let is_poisoned = poison == Poison::EverySeventeenth && n % 17 == 16;
    fields["note"] = if is_poisoned { POISON } else { "fine" }.into();
    fields
}

fn parcels(numbers: Range<u64>, poison: Poison) -> Vec<(&'static str, Value)> {
    numbers.map(|n| ("parcels", input(n, poison, json!({"depot": n % 3})))).collect()
}

/// How often each `n` is among some values.
fn counts<'v>(values: impl IntoIterator<Item = &'v Value>) -> BTreeMap<u64, usize> {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(number_of(value)).or_default() += 1;
    }
    counts
}

/// Each of `numbers` is there once. One whose input Kafka deleted may be missing.
#[track_caller]
fn assert_once(world: &World, numbers: impl IntoIterator<Item = u64>, mut found: BTreeMap<u64, usize>) {
    for n in numbers {
        let times = found.remove(&n).unwrap_or(0);
        let may_be_missing = world.deleted.contains(&n);
        assert!(times == 1 || (times == 0 && may_be_missing), "seed {}: {n} is there {times} times", world.seed);
    }
    assert_eq!(found, BTreeMap::new(), "seed {}", world.seed);
}

/// A count may fall short only by a commit whose outcome is unknown.
#[track_caller]
fn assert_counted(world: &World, part_suffix: &str, expected: usize) {
    let counted = world.counted(&MESSAGES, part_suffix);
    let may_fall_short = world.model.borrow().has_unknown_outcomes;
    assert!(
        counted == expected || (counted < expected && may_fall_short),
        "seed {}: {part_suffix} {counted} for {expected}",
        world.seed
    );
}

/// An aggregate and a join under these names. Their state is that of `wallet` and `settle`.
fn bank(aggregate: &str, join: &str) -> Value {
    let side = |topic| json!({"fromTopic": topic, "on": "$n"});
    let renamed_from = |name: &str, first: &'static str| if name == first { None } else { Some(first) };
    json!({"parts": [
        {"type": "aggregate", "name": aggregate, "renamedFrom": renamed_from(aggregate, "wallet"),
         "aggregateType": "t"},
        {"type": "join", "name": join, "renamedFrom": renamed_from(join, "settle"),
         "left": side("invoices"), "right": side("payments"), "toTopic": "pairs"},
    ]})
}

/// Plays commands, invoices and payments, and checks what comes of them.
fn play_bank(world: &mut World, events: &[Event]) {
    let command =
        |n| input(n, Poison::EverySeventeenth, json!({"_type": "t", "_command": "put", "_jwt": {"sub": "system"}}));
    let join_input = |n: u64| json!({"_id": n.to_string(), "n": n});
    let inputs = (0..40)
        .flat_map(|n| [("t-command", command(n)), ("invoices", join_input(n)), ("payments", join_input((n + 7) % 40))]);
    world.play(&inputs.collect::<Vec<_>>(), &[&FAILURES, events].concat());
    assert_eq!(world.finish(), None, "seed {}", world.seed);

    assert_once(world, 0..40, counts(world.values("pairs").iter().map(|pair| &pair["left"])));
    let states = world.values("t-aggregate");
    let dead_letters = world.values(DEAD_LETTERS);
    assert_once(world, 0..40, counts(states.iter().chain(&dead_letters)));
    assert!(dead_letters.iter().all(|dead_letter| dead_letter["note"] == POISON), "seed {}", world.seed);
    for id in (0..5).map(|id| format!("id-{id}")) {
        let history: Vec<_> = states.iter().filter(|state| state["_id"] == id).collect();
        assert!(history.iter().is_sorted_by_key(|state| state["n"].as_u64()), "seed {}", world.seed);
        assert!(history.iter().zip(0..).all(|(state, sequence)| state["_seq"] == sequence), "seed {}", world.seed);
    }
    assert_counted(world, ".command.put", 40);
    assert_counted(world, ".event.put", states.len());
}

#[test]
fn state_gets_each_input_once_through_renames_new_groups_and_lost_ones() {
    let mut trimmed = 0;
    for seed in seeds(0..300) {
        let mut world = World::new(seed, FAULT_ODDS);
        world.add_version(bank("wallet", "settle"), None);
        world.add_version(bank("wallet", "match"), None);
        world.add_version(bank("purse", "settle"), Some("green"));
        world.add_version(bank("wallet", "settle"), Some("blue"));
        play_bank(&mut world, &[Event::Deploy, Event::Deploy, Event::LostGroup, Event::Rewind]);
        trimmed += world.model.borrow().trimmed;
    }
    assert!(trimmed > 0);
}

#[test]
fn state_gets_each_input_once_when_its_positions_are_adopted_again() {
    for seed in seeds(300..400) {
        let mut world = World::new(seed, FAULT_ODDS);
        world.add_version(bank("wallet", "settle"), None);
        play_bank(&mut world, &[Event::LostPositions, Event::Deploy]);
    }
}

#[test]
fn a_keys_records_keep_their_order_though_only_some_skip_the_repartition_topic() {
    const PARCELS: u64 = 600;
    let (mut inputs, mut through_the_topic) = (0, 0);
    for seed in seeds(3000..3030) {
        let mut world = World::new(seed, FAULT_ODDS);
        // One task gets the backlogs of all partitions, so it falls behind in the topic.
        world.add_version(sorter("exactly-once", "sort", json!({"keyBy": "$note"})), None);
        world.play_backlog(&parcels(0..PARCELS, Poison::None), &FAILURES);
        assert_eq!(world.finish(), None, "seed {seed}");

        let sorted = world.values("sorted");
        assert_once(&world, 0..PARCELS, counts(&sorted));
        for id in (0..5).map(|id| format!("id-{id}")) {
            assert!(sorted.iter().filter(|parcel| parcel["_id"] == id).is_sorted_by_key(number_of), "seed {seed}");
        }
        inputs += sorted.len();
        through_the_topic += world.values("weir.json-streams.a.sort.repartition").len();
    }
    assert!(0 < through_the_topic && through_the_topic < inputs, "{through_the_topic} of {inputs}");
}

/// A manifest with one stream, from `parcels` to `sorted`, that has these other fields.
fn sorter(guarantee: &str, name: &str, fields: Value) -> Value {
    let mut part = json!({"type": "stream", "name": name, "fromTopic": "parcels", "toTopic": "sorted"});
    part.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({"guarantee": guarantee, "parts": [part]})
}

/// What has come of the parcels.
struct Outputs {
    sorted: Vec<Value>,
    dead_letters: Vec<Value>,
}

/// Plays parcels while a part is renamed, gains and loses `keyBy`, and is swapped.
fn play_sorters(world: &mut World, guarantee: &str) -> Outputs {
    world.add_version(sorter(guarantee, "sort", json!({"keyBy": "$depot"})), None);
    world.add_version(sorter(guarantee, "sort", json!({"keyBy": "$depot", "toString": true})), None);
    world.add_version(sorter(guarantee, "route", json!({"keyBy": "$depot"})), None);
    world.add_version(sorter(guarantee, "sort", json!({"keyBy": "$n"})), None);
    world.add_version(sorter(guarantee, "sort", json!({})), None);
    let changes = [Event::Deploy, Event::Deploy, Event::LostGroup, Event::Recreation("parcels")];
    world.play(&parcels(0..100, Poison::EverySeventeenth), &[FAILURES, changes].concat());
    assert_eq!(world.finish(), None, "seed {}", world.seed);
    let dead_letters = world.values(DEAD_LETTERS);
    assert!(dead_letters.iter().all(|dead_letter| dead_letter["note"] == POISON), "seed {}", world.seed);
    Outputs { sorted: world.values("sorted"), dead_letters }
}

#[test]
fn exactly_once_holds_through_changes_of_graph_and_recreated_topics() {
    for seed in seeds(400..700) {
        let mut world = World::new(seed, FAULT_ODDS);
        let Outputs { sorted, dead_letters } = play_sorters(&mut world, "exactly-once");
        assert_once(&world, 0..100, counts(sorted.iter().chain(&dead_letters)));
        assert_counted(&world, ".out", sorted.len());
        assert_eq!(world.values("traces").len(), 2 * (sorted.len() + dead_letters.len()), "seed {seed}");
    }
}

#[test]
fn declared_metrics_equal_the_committed_outputs_through_the_same() {
    let metered = |name: &str, mut fields: Value| {
        fields["renamedFrom"] = if name == "sort" { Value::Null } else { json!("sort") };
        fields["metrics"] = json!({
            "weight": {"type": "counter", "from": "out", "value": "$n", "labels": {"depot": "$depot"}},
            "each": {"type": "histogram", "from": "out", "value": "$n", "buckets": [49], "labels": {"n": "$n"}},
        });
        let mut manifest = sorter("exactly-once", name, fields);
        manifest["limits"] = json!({"series": 10});
        manifest
    };

    for seed in seeds(2000..2150) {
        let mut world = World::new(seed, FAULT_ODDS);
        world.add_version(metered("sort", json!({"keyBy": "$depot"})), None);
        world.add_version(metered("sort", json!({"keyBy": "$depot", "toString": true})), None);
        world.add_version(metered("route", json!({"keyBy": "$depot"})), None);
        world.add_version(metered("sort", json!({})), None);
        let changes = [Event::Deploy, Event::Deploy, Event::LostGroup, Event::Recreation("parcels")];
        world.play(&parcels(0..100, Poison::EverySeventeenth), &[FAILURES, changes].concat());
        assert_eq!(world.finish(), None, "seed {seed}");

        let sorted: Vec<_> = world.values("sorted").iter().map(number_of).collect();
        let mut weights = BTreeMap::new();
        for n in &sorted {
            *weights.entry((n % 3).to_string()).or_default() += n;
        }
        let by_depot = |point: &Point| (point.label("depot").unwrap().to_owned(), point.value.as_u64());
        assert_eq!(BTreeMap::from_iter(world.exported("weight").iter().map(by_depot)), weights, "seed {seed}");

        // There are more values of `n` than series, and yet the buckets have them all.
        let each = world.exported("each");
        let in_bucket = |index: usize| each.iter().map(|point| point.buckets[index] as usize).sum::<usize>();
        let low = sorted.iter().filter(|n| **n <= 49).count();
        assert_eq!([in_bucket(0), in_bucket(1)], [low, sorted.len() - low], "seed {seed}");
        assert!(each.len() <= 2 * 10 + 1, "seed {seed}: each of the part's two names has at most ten series");
    }
}

#[test]
fn at_least_once_loses_nothing_through_the_same() {
    for seed in seeds(700..900) {
        let mut world = World::new(seed, FAULT_ODDS);
        let Outputs { sorted, dead_letters } = play_sorters(&mut world, "at-least-once");
        let without_repeats = counts(sorted.iter().chain(&dead_letters)).into_keys().map(|n| (n, 1)).collect();
        assert_once(&world, 0..100, without_repeats);
    }
}

#[test]
fn at_least_once_counts_each_input_once() {
    for seed in seeds(900..1000).step_by(2) {
        let mut world = World::new(seed, FAULT_ODDS);
        world.add_version(sorter("at-least-once", "sort", json!({})), None);
        world.play(&parcels(0..100, Poison::EverySeventeenth), &FAILURES);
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
    let mut stops = 0;
    let mut losses = 0;
    for seed in seeds(1000..1300).step_by(2) {
        let mut world = World::new(seed, FAULT_ODDS);
        let goes_on = seed % 4 == 0;
        let mut manifest = sorter("exactly-once", "sort", json!({"keyBy": "$depot"}));
        manifest["onGap"] = if goes_on { "continue" } else { "stop" }.into();
        world.add_version(manifest, None);
        // What is deleted before a first start is no gap.
        assert_eq!(world.finish(), None);
        world.model.borrow_mut().fault_odds = FAULT_ODDS;
        world.play(
            &parcels(0..100, Poison::None),
            &[&FAILURES[..], &[Event::Retention("parcels"), Event::LostGroup]].concat(),
        );
        let stop = world.finish();
        let sorted = counts(&world.values("sorted"));
        assert!(sorted.values().all(|&times| times == 1), "seed {seed}");
        match stop {
            Some(reason) => {
                assert!(!goes_on && reason.contains("of parcels before they were read"), "seed {seed}: {reason}")
            }
            None => assert_eq!(sorted.len() + world.counted(&LOST, ""), 100, "seed {seed}"),
        }
        let has_gap = sorted.len() < 100;
        if has_gap && goes_on {
            losses += 1;
        } else if has_gap {
            stops += 1;
        }
    }
    assert!(stops > 0 && losses > 0);
}

/// A good version, and one that rejects every record after a swap or a change of graph.
fn add_good_and_bad(world: &mut World) {
    let key_by = [None, Some("$depot"), Some("$n")];
    let old = key_by[world.seed as usize % 2];
    let new = key_by[world.seed as usize % 3];
    world.add_version(sorter("exactly-once", "sort", json!({"keyBy": old, "jq": ".depot += 1"})), None);
    world.add_version(sorter("exactly-once", "sort", json!({"keyBy": new, "jq": ".depot -= \"1\""})), None);
}

#[test]
fn a_version_that_rejects_every_record_is_rolled_back_after_a_few_dozen() {
    for seed in seeds(1300..1360) {
        let mut world = World::new(seed, NO_FAULTS);
        add_good_and_bad(&mut world);
        world.play(&parcels(0..20, Poison::None), &[]);
        assert_eq!(world.finish(), None, "seed {seed}");
        world.deploy(1, Deployment::OnProbation);
        world.play(&parcels(20..220, Poison::None), &[]);
        assert_eq!(world.finish(), None, "seed {seed}");
        let sorted = world.values("sorted");
        let dead_letters = world.values(DEAD_LETTERS);
        assert_once(&world, 0..220, counts(sorted.iter().chain(&dead_letters)));
        assert!(world.rollbacks > 0 && dead_letters.len() <= 48, "seed {seed}: {} letters", dead_letters.len());
    }
}

#[test]
fn swaps_and_rollbacks_lose_and_double_nothing() {
    for seed in seeds(1360..1420) {
        let mut world = World::new(seed, FAULT_ODDS);
        add_good_and_bad(&mut world);
        world.play(&parcels(0..150, Poison::EverySeventeenth), &[&FAILURES[..], &[Event::Deploy]].concat());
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
        let mut world = World::new(seed, FAULT_ODDS);
        world.add_converter();
        world.play(
            &Vec::from_iter((0..60).map(event)),
            &[&FAILURES[..], &[Event::LostGroup, Event::LostAnswer]].concat(),
        );
        assert_eq!(world.finish(), None, "seed {seed}");
        // A span that is sent again must be the same, to the byte.
        let spans: Vec<_> = world.collector.spans.lock().iter().map(|span| Span::decode(&span[..]).unwrap()).collect();
        let names = BTreeSet::from_iter(spans.iter().map(|span| &span.name));
        let roots = spans.iter().filter(|span| span.parent_span_id.is_empty());
        assert_eq!(spans.len(), 60, "seed {seed}");
        assert_eq!(names.len(), 60, "seed {seed}");
        assert_eq!(roots.count(), 12, "seed {seed}");
    }
}
