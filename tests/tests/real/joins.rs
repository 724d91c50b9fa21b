//! Joins against a model that tries every pair.

use std::time::Duration;

use weir_tests::load::QUICK_RECOVERY;
use weir_tests::*;

const WINDOW: i64 = 2000;
const SIDES: [&str; 2] = ["left", "right"];
const REPARTITION: &str = "weir.app.j.repartition";

/// A side's message, or its tombstone. Its key is its `_id` or the like, and not what it is joined on.
fn message(random: &mut fastrand::Rng, side: &str, n: usize) -> Record {
    let time = 1_700_000_000_000 + random.i64(-3000..3000);
    let id = format!("{side}-{}", random.u16(..300));
    let on = match (random.u8(..20), random.u8(..40)) {
        (0, _) => "null".into(),
        (1..10, on) => format!("{on}.0"),
        (_, on) => on.to_string(),
    };
    let on: Value = serde_json::from_str(&on).unwrap();
    let mut value = json!({"_id": id, "_corr": uuid(), "side": side, "n": n, "time": time, side: {"on": on}});
    if random.u8(..10) == 0 {
        value.as_object_mut().unwrap().remove("_id");
    }
    let key = if id.ends_with(['0', '1', '2']) { format!("key of {id}") } else { id };
    let is_tombstone = random.u8(..10) == 0;
    let value = if is_tombstone { None } else { Some(value.to_string().into()) };
    Record { key: Some(key.into()), value, timestamp: Some(time), ..Record::default() }
}

/// The model of a join. It returns the pairs that one record makes, and updates `stored`, which has each message with
/// its key.
fn brute_force(stored: &mut Vec<(Option<Vec<u8>>, Value)>, record: &Record) -> Vec<Value> {
    let on = |message: &Value| message[message["side"].as_str()?]["on"].as_f64();
    let arrival = record.json();
    stored.retain(|(key, other)| match record.value {
        Some(_) => arrival["_id"].is_null() || other["_id"] != arrival["_id"],
        None => *key != record.key,
    });
    let Some(arrival_on) = on(&arrival) else { return Vec::new() };
    let is_near = |other: &Value| (other["time"].as_i64().unwrap() - arrival["time"].as_i64().unwrap()).abs() <= WINDOW;
    let others = stored.iter().map(|(_, other)| other).filter(|other| other["side"] != arrival["side"]);
    let pair = |other| {
        let [left, right] = if arrival["side"] == "left" { [&arrival, other] } else { [other, &arrival] };
        json!({"_id": arrival_on.to_string(), "left": left, "right": right, "_corr": arrival["_corr"]})
    };
    let pairs = others.filter(|other| on(other) == Some(arrival_on) && is_near(other)).map(pair).collect();
    stored.push((record.key.clone(), arrival));
    pairs
}

/// Waits until the application has read its topics to their ends, also what its joins have sent to themselves.
fn settle(rig: &Rig) {
    let group = format!("app-{}", rig.id);
    until(|| rig.kafka.partitions(&rig.name(REPARTITION)), |&count| count > 0);
    // All are checked twice, since a transaction's end reaches its partitions one by one.
    for _ in 0..2 {
        for topic in ["left", "right", REPARTITION] {
            until_equal(|| rig.kafka.unread(&group, &rig.name(topic)), 0);
        }
    }
}

#[test]
fn a_join_equals_the_model_with_unlike_sides_and_across_a_crash() {
    let rig = Rig::real();
    let mut random = fastrand::Rng::with_seed(11);
    let count = size(1000, 10_000);
    rig.trace().configure(QUICK_RECOVERY).topics(&["left"], 2).topics(&["right"], 5).topics(&["out"], 3);
    rig.application("app", &format!("parts: [{{ type: join, name: j, toTopic: out@, window: {WINDOW}, left: {{ fromTopic: left@, on: $left.on }}, right: {{ fromTopic: right@, on: $right.on }} }}]"));
    let mut stored = Vec::new();
    let mut expected = Vec::new();
    let mut entered = [0; 2];
    let mut host = rig.run();
    // One side sends at a time, since two topics have no order between them.
    for round in 0..4 {
        let records: Vec<_> = (0..count).map(|n| message(&mut random, SIDES[round % 2], round * count + n)).collect();
        expected.extend(records.iter().flat_map(|record| brute_force(&mut stored, record)));
        entered[round % 2] += records.iter().filter(|record| record.value.is_some()).count();
        let before = host.counts("app");
        rig.send(SIDES[round % 2], records);
        if round == 2 {
            until(|| host.counts("app"), |counts| *counts != before);
            drop(host);
            host = rig.run();
        }
        settle(&rig);
    }

    let records = rig.records("out", expected.len());
    let sorted = |pairs: Vec<Value>| pairs.iter().map(Value::to_string).collect::<std::collections::BTreeSet<_>>();
    assert!(expected.len() > count && sorted(records.iter().map(Record::json).collect()) == sorted(expected.clone()));
    assert!(records.iter().all(|record| record.key == record.json()["_id"].as_str().map(Into::into)));
    assert!(records.iter().all(|record| record.headers.is_empty()));
    let traces = rig.values("traces", entered[0] + entered[1] + expected.len());
    let made_by_left = expected.iter().filter(|pair| pair["_corr"] == pair["left"]["_corr"]).count();
    let named = ["left.in", "right.in", "left.out", "right.out"]
        .map(|name| traces.iter().filter(|trace| trace["name"] == name).count());
    assert_eq!(named, [entered[0], entered[1], made_by_left, expected.len() - made_by_left]);
}

const ORDERS: &str =
    "type: join, name: j, left: { fromTopic: left@, on: $customer }, right: { fromTopic: right@, on: $_id }";

/// Sends each round once the one before is done, and gives the `_id`s of the pairs' sides.
fn pairs_of(rounds: [(&str, Vec<Record>); 2]) -> Vec<String> {
    let rig = Rig::real();
    rig.topics(&["left", "right", "out"], 4).application("app", &format!("parts: [{{ {ORDERS}, toTopic: out@ }}]"));
    let _host = rig.run();
    for (side, records) in rounds {
        settle(rig.send(side, records));
    }
    names(&rig)
}

/// Each pair in `out` as `<left id>+<right id>`, sorted.
fn names(rig: &Rig) -> Vec<String> {
    let name = |pair: Value| format!("{}+{}", pair["left"]["_id"], pair["right"]["_id"]).replace('"', "");
    let mut names: Vec<_> = rig.read("out").iter().map(Record::json).map(name).collect();
    names.sort();
    names
}

fn order(id: &str, customer: impl Into<Value>) -> Record {
    json!({"_id": id, "customer": customer.into()}).into()
}

fn customer(id: impl Into<Value>) -> Record {
    json!({"_id": id.into()}).into()
}

#[test]
fn a_tombstone_removes_what_its_key_stored() {
    let tombstone = Record { key: Some("c1".into()), ..Record::default() };
    let customers = vec![customer("c1"), customer("c2"), tombstone];
    assert_eq!(pairs_of([("right", customers), ("left", vec![order("o1", "c1"), order("o2", "c2")])]), ["o2+c2"]);
}

#[test]
fn a_message_replaces_the_one_with_its_id_whatever_its_on_value() {
    let ids = || (0..10).map(|n| format!("c{n}"));
    let orders = ids().map(|id| order("o2", id)).chain([order("o3", "c1"), order("o3", Value::Null)]).collect();
    assert_eq!(pairs_of([("left", orders), ("right", ids().map(customer).collect())]), ["o2+c9"]);
}

#[test]
fn equal_numbers_meet() {
    let orders = (0..8).map(|n| order("o", f64::from(n))).collect();
    assert_eq!(pairs_of([("right", (0..8).map(customer).collect()), ("left", orders)]).len(), 8);
}

#[test]
fn one_record_from_the_future_empties_no_window() {
    let rig = Rig::real();
    let manifest = format!("parts: [{{ {ORDERS}, toTopic: out@, window: 100, grace: 100 }}]");
    rig.topics(&["left", "right", "out"], 1).application("app", &manifest);
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let then = now() - 1000;
    let _host = rig.run();
    let at = |time, record| Record { timestamp: Some(time), ..record };
    rig.send("left", [at(then + 50 * 60_000, order("stray", "none"))]);
    settle(rig.send("left", (0..8).map(|n| at(then, order(&format!("o{n}"), n)))));
    let stored = now();
    until(now, |&now| now > stored + 200);
    settle(rig.send("right", (0..8).map(|n| at(then + 50, customer(n)))));
    assert_eq!(names(&rig).len(), 8);
}

#[test]
fn what_0_1_0_stored_and_had_on_its_way_goes_on_pairing() {
    let fixture: Value = serde_json::from_slice(&fixture("join.json")).unwrap();
    let bytes = |digits: &Value| digits.as_str().map(|digits| hex::decode(digits).unwrap());
    let record = |stored: &Value| Record {
        key: bytes(&stored["key"]),
        value: bytes(&stored["value"]),
        headers: bytes(&stored["via"]).map(|via| ("weir.via".into(), Some(via))).into_iter().collect(),
        partition: stored["partition"].as_i64().map(|number| number as i32),
        timestamp: None,
    };
    let rig = Rig::real();
    let manifest = format!("parts: [{{ {ORDERS}, toTopic: out@, window: 1h, grace: 876000h }}]");
    rig.topics(&["left", "right", "out"], 3).application("app", &manifest);
    for (kind, setting) in [("changelog", ("cleanup.policy", "compact")), ("repartition", ("retention.ms", "-1"))] {
        let topic = format!("weir.app.j.{kind}");
        rig.kafka.create(&[rig.name(&topic)], 3, &[setting]);
        rig.send(&topic, fixture[kind].as_array().unwrap().iter().map(record));
    }

    let _host = rig.run();
    rig.records("out", 7);
    settle(&rig);
    let customers = ["c0", "c2", "c8", "c9", "h0", "h1", "big", "30", "40"].map(customer);
    let timely = customers.map(|record| Record { timestamp: Some(1_700_000_000_000), ..record });
    settle(rig.send("right", timely));
    let (big, others): (Vec<_>, Vec<_>) = names(&rig).into_iter().partition(|name| name.ends_with("+big"));
    let expected = "hop+h1 n0+30 o0+c1 o2+c2 q0+10.0 q1+11.0 q2+12.0 q3+13.0 q4+14.0 q5+15.0 r0+40 twice+c9";
    assert_eq!((big.len(), others.join(" ")), (12, expected.into()));
}

#[test]
fn a_stored_message_goes_only_when_its_window_and_grace_have_passed_in_record_time_too() {
    let rig = Rig::real();
    rig.topics(&["left", "right", "out"], 1);
    rig.application("app", "parts: [{ type: join, name: j, toTopic: out@, window: 100, grace: 100, left: { fromTopic: left@, on: $k }, right: { fromTopic: right@, on: $k } }]");
    let at =
        |time, k: &str| [Record { timestamp: Some(time), ..json!({"_id": k, "k": k, "_jwt": {"sub": time}}).into() }];
    let host = rig.send("left", at(1000, "a")).send("left", [Record::default(), Record::of("[]")]).run();
    host.counted("app", &[("j.left.in", 2)]);
    std::thread::sleep(Duration::from_millis(1500));
    assert_eq!(rig.send("right", at(1100, "a")).values("out", 1)[0]["_jwt"], json!({"sub": 1100}));
    rig.send("right", at(9000, "b"));
    // The group, and the directory's entries for its two messages.
    until_equal(|| rig.read("weir.app.j.changelog").iter().filter(|change| change.value.is_none()).count(), 3);
    rig.send("right", at(1000, "a"));
    host.counted("app", &[("j.left.in", 2), ("j.right.in", 3), ("j.right.out", 1)]);
    assert_eq!(
        (
            host.metric("weir_records_tombstone_total", &[]),
            rig.records("weir.app.dead-letters", 1)[0].header("weir.side")
        ),
        (1, "left".into())
    );
}
