//! Joins against a model that tries every pair.

use weir_tests::load::QUICK_RECOVERY;
use weir_tests::*;

const WINDOW: i64 = 2000;

/// A side's message. Its key has nothing to do with what it is joined on.
fn message(random: &mut fastrand::Rng, side: &str, n: usize) -> Record {
    let time = 1_700_000_000_000 + n as i64 * 10 + random.i64(-3000..3000);
    let on = match random.u8(..20) {
        0 => Value::Null,
        _ => json!(format!("on-{}", random.u8(..40))),
    };
    let mut value = json!({"_id": format!("{side}-{}", random.u16(..300)), "_corr": uuid(), "side": side, "n": n, "time": time, side: {"on": on}});
    if random.u8(..10) == 0 {
        value.as_object_mut().unwrap().remove("_id");
    }
    Record { key: Some(random.u32(..).to_string().into()), timestamp: Some(time), ..Record::of(value.to_string()) }
}

fn brute_force(arrivals: &[Value]) -> Vec<Value> {
    let on = |message: &Value| message[message["side"].as_str().unwrap()]["on"].clone();
    let (mut stored, mut pairs) = (std::collections::HashMap::<_, Vec<&Value>>::new(), Vec::new());
    for arrival in arrivals {
        let stored = stored.entry(on(arrival)).or_default();
        let is_near =
            |other: &Value| (other["time"].as_i64().unwrap() - arrival["time"].as_i64().unwrap()).abs() <= WINDOW;
        for other in stored.iter().filter(|other| other["side"] != arrival["side"] && is_near(other)) {
            let [left, right] = if arrival["side"] == "left" { [arrival, other] } else { [other, arrival] };
            pairs.push(json!({"_id": on(arrival), "left": left, "right": right, "_corr": arrival["_corr"]}));
        }
        stored.retain(|other| arrival["_id"].is_null() || other["_id"] != arrival["_id"]);
        stored.push(arrival);
    }
    pairs
}

#[test]
fn a_join_equals_the_model_with_unlike_sides_and_across_a_crash() {
    let (rig, mut random, count) = (Rig::real(), fastrand::Rng::with_seed(11), size(2000, 20_000));
    rig.trace().configure(QUICK_RECOVERY).topics(&["left"], 2).topics(&["right"], 5).topics(&["out"], 3);
    rig.application("app", &format!("parts: [{{ type: join, name: j, toTopic: out@, window: {WINDOW}, left: {{ fromTopic: left@, on: $left.on }}, right: {{ fromTopic: right@, on: $right.on }} }}]"));
    // weir trims the repartition topic, so its records are collected on the way.
    let (mut arrivals, mut matchable) = (std::collections::BTreeMap::new(), 0);
    let mut collect = || {
        rig.kafka.visit(&rig.name("weir.app.j.repartition"), |record| {
            use rdkafka::Message;
            arrivals.insert(
                (record.partition(), record.offset()),
                serde_json::from_slice::<Value>(record.payload().unwrap()).unwrap(),
            );
        });
        arrivals.len()
    };
    let mut host = None;
    for half in [0..count / 2, count / 2..count] {
        drop(host.take());
        for side in ["left", "right"] {
            let records: Vec<_> = half.clone().map(|n| message(&mut random, side, n)).collect();
            matchable += records.iter().filter(|record| !record.json()[side]["on"].is_null()).count();
            rig.send(side, records);
        }
        let host = host.insert(rig.run());
        until(|| host.counts("app"), |counts| counts.keys().any(|part| part.ends_with(".out")));
        collect();
    }
    until_equal(&mut collect, matchable);

    let expected = brute_force(&arrivals.into_values().collect::<Vec<_>>());
    let records = rig.records("out", expected.len());
    let sorted = |pairs: Vec<Value>| pairs.iter().map(Value::to_string).collect::<std::collections::BTreeSet<_>>();
    assert!(expected.len() > count && sorted(records.iter().map(Record::json).collect()) == sorted(expected.clone()));
    assert!(records.iter().all(|record| record.key == record.json()["_id"].as_str().map(Into::into)));
    let traces = rig.values("traces", 2 * count + expected.len());
    let made_by_left = expected.iter().filter(|pair| pair["_corr"] == pair["left"]["_corr"]).count();
    let named = ["left.in", "right.in", "left.out", "right.out"]
        .map(|name| traces.iter().filter(|trace| trace["name"] == name).count());
    assert_eq!(named, [count, count, made_by_left, expected.len() - made_by_left]);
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
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(rig.send("right", at(1100, "a")).values("out", 1)[0]["_jwt"], json!({"sub": 1100}));
    rig.send("right", at(9000, "b"));
    until_equal(|| rig.read("weir.app.j.changelog").iter().filter(|change| change.value.is_none()).count(), 1);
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
