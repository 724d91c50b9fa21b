//! What a join pairs, replaces, deletes and lets expire.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use super::model::{Input, Model};
use super::world::{HOUR, SIDES, START, World, compiled, join, names, record};

#[test]
fn a_join_equals_the_model_over_any_partitions_and_keeps_nothing_of_what_is_deleted() {
    for mut model in Model::all() {
        let compiled = compiled(json!([model.part()]));
        let mut count = 0;
        for seed in 0..20 {
            let mut world = World::new(&compiled, 1 + seed as i32 % 5, seed);
            model.stored = Default::default();
            // One side sends at a time, since two topics have no order between them.
            for round in 0..20 {
                let side = world.random.usize(..2);
                let is_keyed_by_id = seed % 2 == 0;
                let partition = if is_keyed_by_id { None } else { Some(world.random.i32(0..world.partitions)) };
                let mut expected = Vec::new();
                for n in 0..world.random.usize(1..30) {
                    let input = Input::random(&mut world.random, 100 * round + n, is_keyed_by_id);
                    expected.extend(model.take(side, &input));
                    world.send(SIDES[side], partition, input.record());
                }
                assert_eq!(names(&world.settle(), "n"), names(&expected, "n"), "seed {seed}, round {round}");
                count += expected.len();
            }
            assert_eq!(world.take("dead-letters"), []);
            if seed % 2 == 0 {
                for (side, key) in SIDES.into_iter().flat_map(|side| ["1", "2", "3", "4", "5"].map(|key| (side, key))) {
                    world.send(side, None, record(Some(key), None, START));
                }
                world.settle();
                world.now += 8 * 24 * HOUR;
                assert_eq!(world.stored_key_kinds(), "", "seed {seed}");
            }
        }
        assert!(count > 1000, "{count}");
    }
}

#[test]
fn with_one_partition_both_sides_of_one_topic_keep_its_order() {
    for mut model in Model::all() {
        let mut part = model.part();
        part["right"]["fromTopic"] = json!("left");
        let compiled = compiled(json!([part]));
        for seed in 0..10 {
            let mut world = World::new(&compiled, 1, seed);
            let mut expected = Vec::new();
            model.stored = Default::default();
            for n in 0..100 {
                let input = Input::random(&mut world.random, n, false);
                for side in 0..2 {
                    expected.extend(model.take(side, &input));
                }
                world.send("left", None, input.record());
            }
            assert_eq!(names(&world.settle(), "n"), names(&expected, "n"), "seed {seed}");
        }
    }
}

#[test]
fn of_versions_that_race_from_several_partitions_exactly_one_stays() {
    let compiled = compiled(json!([join(["on", "_id"], json!({}))]));
    for seed in 0..300 {
        let mut world = World::new(&compiled, 2 + seed as i32 % 3, seed);
        let mut latest = BTreeMap::new();
        for n in 0..30 {
            let id = n % 3;
            let partition = world.random.i32(0..world.partitions);
            let pad = "x".repeat(seed as usize % 2 * 1500);
            let order = json!({"_id": id, "on": world.random.u8(..2), "n": n, "pad": pad});
            world.send("left", Some(partition), record(Some("k"), Some(&order), START));
            latest.insert((id, partition), n);
        }
        world.settle();
        let pairs = world.play("right", [json!({"_id": 0}), json!({"_id": 1})]);
        let mut ids: Vec<_> = pairs.iter().map(|pair| pair["left"]["_id"].as_i64().unwrap()).collect();
        ids.sort();
        assert_eq!(ids, [0, 1, 2], "seed {seed}");
        assert!(pairs.iter().all(|pair| latest.values().any(|&n| pair["left"]["n"] == n)), "seed {seed}");
        assert!(!world.stored_key_kinds().contains('W'), "seed {seed}");
    }
}

#[test]
fn pairs_that_are_joined_again_replace_only_those_with_their_two_sides() {
    let mut first = join(["customer", "_id"], json!({}));
    first.as_object_mut().unwrap().remove("toTopic");
    let sides =
        json!({"left": {"fromStream": "j", "on": "left.product"}, "right": {"fromTopic": "products", "on": "_id"}});
    let mut second = join(["", ""], sides);
    second["name"] = json!("again");
    let mut world = World::new(&compiled(json!([first, second])), 3, 1);
    world.play("right", [json!({"_id": "c", "email": "old"})]);
    let order = |id: Value| json!({"_id": id, "customer": "c", "product": "p"});
    world.play("left", (0..5).map(|n| order(json!(format!("o{n}")))));
    world.play("right", [json!({"_id": "c", "email": "new"})]);
    world.play("left", [order(Value::Null), order(Value::Null)]);

    let results: Vec<_> =
        world.play("products", [json!({"_id": "p"})]).iter().map(|pair| pair["left"].clone()).collect();
    assert_eq!(names(&results, "_id"), ["null+c", "null+c", "o0+c", "o1+c", "o2+c", "o3+c", "o4+c"]);
    assert!(results.iter().all(|pair| pair["right"]["email"] == "new"));
}

#[test]
fn an_arrival_reads_only_its_window() {
    const COUNT: i64 = 600;
    let mut world = World::new(&compiled(json!([join(["on", "on"], json!({"window": 100}))])), 1, 1);
    for (side, n) in (0..COUNT).flat_map(|n| SIDES.map(|side| (side, n))) {
        world.send(side, None, record(Some("k"), Some(&json!({"_id": n, "on": "one"})), START + 1000 * n));
    }
    assert_eq!(world.settle().len(), COUNT as usize);
    let reads = world.reads.load(Relaxed);
    assert!(reads < 10 * 2 * COUNT as usize, "{reads} entries were read");
}

#[test]
fn everything_of_a_windowed_join_expires() {
    let mut world = World::new(&compiled(json!([join(["on", "on"], json!({"window": 50, "grace": 50}))])), 3, 1);
    for n in 0..300 {
        let input = Input::random(&mut world.random, n, false);
        world.send(SIDES[n % 2], None, input.record());
    }
    world.settle();
    world.now += 8 * 24 * HOUR;
    assert_ne!(world.stored_key_kinds(), "", "the record time has not passed");
    // All have one `on` value, and yet the time moves in every partition.
    for n in 0..20 {
        world.send("left", None, record(None, Some(&json!({"_id": format!("late{n}"), "on": 0})), START + HOUR));
    }
    world.settle();
    let mut left: Vec<_> = world.stored_key_kinds().chars().collect();
    left.sort();
    assert_eq!(String::from_iter(left), format!("G{}", ["L", "N", "T"].map(|kind| kind.repeat(20)).concat()));
}

#[test]
fn a_record_from_the_future_empties_no_window() {
    let mut world = World::new(&compiled(json!([join(["on", "on"], json!({"window": "3s", "grace": "2s"}))])), 1, 1);
    let then = world.now;
    let message = |on: i64| json!({"_id": on, "on": on});
    let stray = |world: &mut World| world.send("left", None, record(None, Some(&message(-1)), then + 50 * 60_000));
    stray(&mut world);
    for on in 0..8 {
        world.send("left", None, record(None, Some(&message(on)), then));
    }
    world.settle();
    world.now += 10_000;
    stray(&mut world);
    world.settle();
    for on in 0..8 {
        world.send("right", None, record(None, Some(&message(on)), then + 1000));
    }
    assert_eq!(world.settle().len(), 8);
}

#[test]
fn a_message_with_too_many_pairs_fails_alone_and_the_notices_with_it_do_not() {
    let compiled = compiled(json!([join(["on", "on"], json!({}))]));
    for seed in 0..3 {
        let mut world = World::new(&compiled, 2, seed);
        world.play("right", (0..20).map(|n| json!({"_id": n, "on": "crowded", "pad": "x".repeat(500_000)})));
        let orders = |on: &'static str| (0..8).map(move |n| json!({"_id": format!("o{n}"), "on": on}));
        world.play("left", orders("old"));
        assert_eq!(world.play("left", orders("crowded")), [] as [Value; 0]);
        let dead_letters = world.take("dead-letters");
        assert!(
            dead_letters.len() == 8
                && dead_letters.iter().all(|dead_letter| dead_letter.headers.get("weir.join").is_none())
        );
        assert_eq!(world.play("right", [json!({"on": "old"})]), [] as [Value; 0], "seed {seed}");
    }
}

#[test]
fn a_tombstone_that_removes_too_much_fails_and_removes_nothing() {
    let mut world = World::new(&compiled(json!([join(["on", "on"], json!({}))])), 1, 1);
    for n in 0..17_000 {
        world.send("left", None, record(Some("k"), Some(&json!({"on": n})), START));
    }
    world.send("left", None, record(Some("k"), None, START));
    world.settle();
    let dead_letters = world.take("dead-letters");
    let error = String::from_utf8_lossy(dead_letters[0].headers.get("weir.error").unwrap());
    assert!(
        dead_letters.len() == 1 && dead_letters[0].value.is_none() && error.contains("limits.batchOutput"),
        "{error}"
    );
    assert_eq!(world.play("right", [json!({"on": 0}), json!({"on": 16_999})]).len(), 2);
}
