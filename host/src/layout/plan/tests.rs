//! Tests of `plan_change`, each over a history of manifests.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Change, plan_change};
use crate::config::Config;
use crate::layout::Layout;
use crate::manifest::Bundle;

fn declared(parts: &[Value]) -> Layout {
    declared_with_topics(parts, json!({}))
}

fn declared_with_topics(parts: &[Value], topics: Value) -> Layout {
    let manifest = json!({"application": "a", "version": "1", "parts": parts, "topics": topics}).to_string();
    let files = [("m".into(), manifest.into()), ("c.wasm".into(), "".into())].into();
    let config = Config::load_with(None, &Default::default()).unwrap();
    Layout::of(&Bundle { manifest: "m".into(), files }.load("".as_ref(), &config).unwrap())
}

fn with(mut part: Value, fields: Value) -> Value {
    part.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    part
}

fn stream(name: &str, fields: Value) -> Value {
    let from = if fields.get("fromStream").is_some() { json!({}) } else { json!({"fromTopic": "in"}) };
    with(with(json!({"type": "stream", "name": name, "toTopic": "out"}), from), fields)
}

fn counter(name: &str, fields: Value) -> Value {
    with(stream(name, json!({"component": "c.wasm", "stateful": true})), fields)
}

fn join(left: (&str, &str), right: (&str, &str)) -> Value {
    let side = |(topic, on)| json!({"fromTopic": topic, "on": on});
    json!({"type": "join", "name": "j", "left": side(left), "right": side(right), "toTopic": "out"})
}

/// Where a history of revisions ends.
struct Outcome {
    /// The plan for the last revision.
    change: Change,
    /// The layout that is stored after it.
    layout: Layout,
}

/// Deploys each revision in turn. Only the last may be refused.
fn history(revisions: &[&[Value]]) -> Outcome {
    let mut change = Change::Swap;
    let mut stored = Layout::default();
    for parts in revisions {
        assert!(!matches!(change, Change::Refuse(_)), "{change}");
        change = plan_change(&stored, &declared(parts));
        if let Change::Restart { layout, .. } = &change {
            stored = serde_json::from_value(serde_json::to_value(layout).unwrap()).unwrap();
            assert_eq!(plan_change(&stored, &declared(parts)), Change::Swap, "a start after a stop changes nothing");
        }
    }
    Outcome { change, layout: stored }
}

#[track_caller]
fn assert_refused(revisions: &[&[Value]], advice: &str) {
    let change = history(revisions).change;
    assert!(matches!(&change, Change::Refuse(reason) if reason.contains(advice)), "{change}");
}

#[test]
fn a_state_goes_on_only_under_the_windows_and_the_kind_of_join_that_it_was_built_with() {
    let first =
        json!({"type": "window", "name": "w", "fromTopic": "in", "size": "5m", "compute": {"n": {"sum": "$a"}}});
    let changed = |fields| [with(first.clone(), fields)];
    let first = &changed(json!({}));

    let harmless = json!({"grace": "1h", "idle": "never", "emit": "updates", "compute": {"total": {"sum": "$a"}}});
    assert_eq!(history(&[first, &changed(harmless)]).change, Change::Swap);
    for (fields, advice) in [
        (json!({"size": "1m", "every": "1m"}), "`every` from 300000ms to 60000ms"),
        (json!({"size": "10m", "every": "5m"}), "`size` from 300000ms to 600000ms"),
        (json!({"by": "$k"}), "`by` from none to $k"),
        (json!({"compute": {"n": {"max": "$a"}}}), "`compute` from sum of $a to max of $a"),
    ] {
        assert_refused(&[first, &changed(fields.clone())], advice);
        let started_empty = history(&[first, &changed(with(fields, json!({"stateVersion": 2})))]);
        assert!(matches!(started_empty.change, Change::Restart { .. }));
    }

    let inner = with(join(("a", "$k"), ("b", "$k")), json!({"window": "1m"}));
    assert_refused(
        &[std::slice::from_ref(&inner), &[with(inner.clone(), json!({"kind": "left"}))]],
        "from inner to left",
    );
}

#[test]
fn only_what_is_on_its_way_to_a_changed_part_is_drained() {
    let sort = stream("sort", json!({"keyBy": "$depot"}));
    let after = stream("after", json!({"fromStream": "sort"}));
    let other = stream("other", json!({"keyBy": "$x"}));
    let old = [sort.clone(), after.clone(), other.clone()];
    let plan = |new: &[Value]| history(&[&old, new]).change.to_string();
    assert_eq!(plan(&[other.clone(), with(sort.clone(), json!({"jq": "."})), after.clone()]), "swap");
    assert_eq!(plan(&[with(sort.clone(), json!({"toTopic": "elsewhere"})), after.clone(), other.clone()]), "restart");
    assert_eq!(
        plan(&[stream("sort", json!({})), after, other.clone()]),
        "drain sort.replay, sort.repartition, then restart"
    );
    assert_eq!(plan(&[sort, other]), "drain after.replay, sort.replay, sort.repartition, then restart");
}

#[test]
fn state_is_not_used_under_another_meaning() {
    let aggregate = |kind| json!({"type": "aggregate", "name": "j", "aggregateType": kind});
    let by_ref = join(("invoices", "$ref"), ("payments", "$ref"));
    for (old, new, cause) in [
        (
            counter("c", json!({"keyBy": "$user"})),
            counter("c", json!({"keyBy": "$site"})),
            "`keyBy` from $user to $site",
        ),
        (counter("c", json!({})), counter("c", json!({"keyBy": "$site"})), "`keyBy` from none"),
        (by_ref.clone(), join(("invoices", "$account"), ("payments", "$account")), "`on`"),
        (by_ref.clone(), join(("payments", "$ref"), ("invoices", "$ref")), "`left` and `right`"),
        (aggregate("wallet"), aggregate("voucher"), "`aggregateType`"),
        (by_ref.clone(), aggregate("wallet"), "`type`"),
    ] {
        let old = [old];
        assert_refused(&[&old, std::slice::from_ref(&new)], cause);
        let Outcome { change, layout } = history(&[&old, &[with(new, json!({"stateVersion": 2}))]]);
        assert!(change.to_string().contains(".repartition, then restart"), "{change}");
        assert!(layout.parts.values().all(|part| part.state.as_ref().unwrap().name.ends_with(".2")));
    }
    let moved = history(&[&[by_ref], &[join(("invoices-2", "ref"), ("payments", "$ref"))]]).change.to_string();
    assert_eq!(moved, "drain j.replay, j.repartition, then restart");
}

#[test]
fn a_renamed_part_keeps_its_state_or_says_that_it_does_not() {
    let a = [counter("a", json!({}))];
    let b = [counter("b", json!({}))];
    let renamed = [counter("b", json!({"renamedFrom": "a"}))];
    let emptied = [counter("b", json!({"stateVersion": 1}))];
    assert_refused(&[&a, &b], "`renamedFrom: a`");
    assert_refused(&[&a, &[counter("b", json!({"renamedFrom": "typo"}))]], "`renamedFrom: a`");
    assert_refused(&[&[counter("a", json!({"stateVersion": 1}))], &emptied], "`renamedFrom: a`");
    assert_eq!(history(&[&a, &emptied]).layout.state_of("b").unwrap().name, "b.1");

    let Outcome { change, layout } = history(&[&a, &renamed, &b]);
    assert_eq!(change, Change::Swap);
    assert_eq!(layout.state_of("b").unwrap().name, "a");
    assert_eq!(layout.current_name("a"), Some("b"));
    let layout = history(&[&a, &renamed, &a]).layout;
    assert_eq!(layout.state_of("a").unwrap().name, "a");
    assert_eq!(layout.current_name("b"), Some("a"));
    assert_refused(&[&a, &renamed, &[b[0].clone(), a[0].clone()]], "`stateVersion`");
}

#[test]
fn a_state_that_has_missed_records_does_not_come_back_unasked() {
    let a = [counter("a", json!({}))];
    let second = [counter("a", json!({"stateVersion": 2}))];
    assert_refused(&[&a, &second, &a], "has missed records");
    assert_refused(&[&a, &[stream("a", json!({}))], &a], "has missed records");
    assert_refused(&[&second, &a], "`stateVersion: 2`");
    let asked = [counter("a", json!({"renamedFrom": "a"}))];
    assert_eq!(history(&[&a, &second, &asked]).layout.state_of("a").unwrap().name, "a");
    // Nothing read its input meanwhile.
    let layout = history(&[&a, &[stream("other", json!({"fromTopic": "elsewhere"}))], &a]).layout;
    assert_eq!(layout.state_of("a").unwrap().name, "a");
    assert!(layout.retired.is_empty());
}

#[test]
fn state_is_reached_through_streams_and_topics() {
    let layout = declared(&[
        stream("first", json!({"toTopic": "between"})),
        counter("count", json!({"fromTopic": "between"})),
        stream("apart", json!({"fromTopic": "alarms", "toTopic": "pages"})),
    ]);
    assert_eq!(layout.states_fed_by("in"), ["count".to_owned()].into());
    assert!(layout.states_fed_by("alarms").is_empty());
}

#[test]
fn no_history_gives_a_changelog_two_meanings_or_two_parts() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut stored = Layout::default();
        let mut keyings = BTreeMap::new();
        for _ in 0..12 {
            let mut names = ["a", "b", "c", "d"];
            random.shuffle(&mut names);
            let part = |index: usize| {
                let fields = json!({
                    "keyBy": random.choice(["$x", "$x", "$x", "$y"]),
                    "stateVersion": random.choice([None, None, Some(1), Some(2)]),
                    "renamedFrom": random.choice([None, None, Some(names[index]), Some(names[index + 2])]),
                });
                counter(names[index], fields)
            };
            let parts: Vec<_> = (0..1 + seed as usize % 2).map(part).collect();
            let Change::Restart { layout, drain } = plan_change(&stored, &declared(&parts)) else { continue };
            for (name, old) in &stored.parts {
                let is_kept = layout.state_of(name) == old.state.as_ref();
                assert!(is_kept || drain.contains(&crate::layout::repartition(name)), "seed {seed}");
            }
            let states: BTreeSet<_> = layout.parts.values().map(|part| &part.state.as_ref().unwrap().name).collect();
            assert_eq!(states.len(), parts.len(), "seed {seed}");
            for part in layout.parts.values() {
                let first = keyings.entry(part.state.clone().unwrap().name).or_insert_with(|| part.keying.clone());
                assert_eq!(*first, part.keying, "seed {seed}");
            }
            stored = layout;
        }
    }
}

#[test]
fn a_state_that_goes_by_keys_does_not_survive_another_key_format() {
    let plan = |parts: &[Value], old: Value, new: Value| {
        let first = plan_change(&Layout::default(), &declared_with_topics(parts, json!({"in": old})));
        let Change::Restart { layout, .. } = first else { panic!("{first}") };
        let stored = serde_json::from_value(serde_json::to_value(layout).unwrap()).unwrap();
        plan_change(&stored, &declared_with_topics(parts, json!({"in": new})))
    };
    let avro = || json!({"keyFormat": "avro"});

    let by_key = [stream("first", json!({})), counter("count", json!({"fromTopic": null, "fromStream": "first"}))];
    for parts in [&by_key[..], &[join(("in", "$a"), ("other", "$a"))]] {
        let change = plan(parts, json!({}), avro());
        let advice = "the `keyFormat` of `in` from none to avro";
        assert!(matches!(&change, Change::Refuse(reason) if reason.contains(advice)), "{change}");
        assert_eq!(plan(parts, avro(), json!({"keyFormat": "avro", "format": "text"})), Change::Swap);
        assert_eq!(plan(parts, json!({}), json!({"keyFormat": "text"})), Change::Swap);
    }
    assert_eq!(plan(&[counter("count", json!({"keyBy": "$a"}))], json!({}), avro()), Change::Swap);
}

#[test]
fn no_stage_gets_a_state_that_was_built_with_another_meaning() {
    let pipeline = |stages: &[&Value]| [stream("p", json!({"pipeline": stages}))];
    let plan = |old: &[&Value], new: &[&Value]| history(&[&pipeline(old), &pipeline(new)]).change.to_string();
    let set = &json!({"$set": {"a": 1}});
    let group = |field: &str| json!({"$group": {"_id": "$k", "total": {"$sum": field}}});
    assert_eq!(plan(&[&group("$a")], &[set, &group("$a"), set]), "swap");
    assert!(plan(&[&group("$a")], &[&group("$b")]).starts_with("refuse: `p.group` changes `total`"));
    assert!(plan(&[&group("$a")], &[&with(group("$b"), json!({"stateVersion": 2}))]).starts_with("drain"));

    let [soon, late] = &["soon", "late"].map(|topic| json!({"$delay": {"duration": 1, "topic": topic}}));
    assert_eq!(plan(&[soon], &[late]), "restart");
    assert!(plan(&[soon], &[soon, late]).ends_with("restart"));
    for (old, new) in [(&[late][..], &[soon, late][..]), (&[soon, late], &[late])] {
        assert!(plan(old, new).starts_with("refuse: `p.delay` changes `topic`"));
    }
}

#[test]
fn a_preprocessors_stages_come_and_go_but_keep_their_meaning() {
    let aggregate =
        |stages: Value| [json!({"type": "aggregate", "name": "a", "aggregateType": "t", "preprocessor": stages})];
    let once = |field: &str| json!({"$deduplicate": {"expression": field, "collection": "c"}});
    let first = &aggregate(json!([once("$a")]));

    let longer = history(&[first, &aggregate(json!([{"$count": "n"}, once("$a")]))]);
    assert_eq!(longer.change.to_string(), "restart");
    assert_eq!(longer.layout.descriptor_of("a.preprocessor"), history(&[first]).layout.descriptor_of("a.preprocessor"));
    assert_refused(&[first, &aggregate(json!([once("$b")]))], "`deduplicate` from $a to $b");
}
