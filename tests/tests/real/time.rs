//! Windows and timers on real Kafka: through kills, and from a backlog as from live traffic.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use weir_tests::load::{Load, QUICK_RECOVERY, numbered};
use weir_tests::*;

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// The result of each window of `size` over some messages, as text, sorted. A message has `t`, `n` and a group.
fn tumbling_sums(messages: &[Value], group: &str, size: i64) -> Vec<String> {
    let mut sums = BTreeMap::<_, i64>::new();
    for message in messages {
        let start = message["t"].as_i64().unwrap() / size * size;
        *sums.entry((message[group].as_str().unwrap(), start)).or_default() += message["n"].as_i64().unwrap();
    }
    let result = |((id, start), sum)| json!({"_id": id, "start": start, "end": start + size, "value": {"sum": sum}});
    sorted(sums.into_iter().map(result))
}

fn sorted(values: impl IntoIterator<Item = Value>) -> Vec<String> {
    let mut texts: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
    texts.sort();
    texts
}

#[test]
fn each_window_and_each_timer_fires_once_with_two_hosts_and_kills() {
    let rig = Rig::real();
    rig.configure(QUICK_RECOVERY).topics(&["in", "sums", "alarms"], 4).application(
        "app",
        "parts:
           - { type: window, name: w, fromTopic: in@, time: $t, size: 1s, grace: 3s, compute: { sum: { sum: $n } }, toTopic: sums@ }
           - { type: stream, name: alarm, fromTopic: in@, time: $t, stateful: true, component: alarm.wasm, toTopic: alarms@ }",
    );
    let (sender, topic) = (rig.kafka.producer(&[]), rig.name("in"));
    let load = Load::of(0, move |first| {
        let message = |n: usize| {
            let (mut message, time) = (numbered(n), now());
            message["t"] = time.into();
            message["do"] =
                json!([["at", format!("record-{n}"), time + 2000, {}], ["after", format!("clock-{n}"), 2000, {}]]);
            message
        };
        sender.send(&topic, (first..first + 5).map(message));
        first + 5
    });

    // Each host is killed while it has windows and timers, and has fired some.
    let _hosts = kill_in_turn(&rig, &["w.out", "alarm.timer"]);
    let count = load.end();

    // No record follows, so the last windows and timers wait for the partitions to be idle.
    let sums = tumbling_sums(&rig.values("in", count), "_id", 1000);
    assert_eq!(sorted(rig.values("sums", sums.len())), sums);

    let alarms = rig.values("alarms", 2 * count);
    let names = (0..count).flat_map(|n| [json!(format!("record-{n}")), json!(format!("clock-{n}"))]);
    assert_eq!(sorted(alarms.iter().map(|alarm| alarm["fired"].clone())), sorted(names));
    let mut latest = BTreeMap::new();
    for alarm in &alarms {
        let (base, _) = alarm["fired"].as_str().unwrap().split_once('-').unwrap();
        let earlier = latest.insert((alarm["key"].as_str(), base), alarm["time"].as_i64());
        assert!(earlier.flatten() <= alarm["time"].as_i64(), "{alarm} comes after {earlier:?}");
    }
    assert!(rig.read("weir.app.dead-letters").is_empty());
}

#[test]
fn an_outer_join_gives_each_pair_and_each_unmatched_message_once_with_two_hosts_and_kills() {
    let rig = Rig::real();
    rig.configure(QUICK_RECOVERY).topics(&["left", "right", "out"], 4).application(
        "app",
        "parts:
           - type: join
             name: j
             kind: outer
             left: { fromTopic: left@, on: $n }
             right: { fromTopic: right@, on: $n }
             window: 1s
             grace: 3s
             toTopic: out@",
    );
    // Of three numbers, the first is only on the left, the second only on the right, and the third on both sides.
    let sides = |n: usize| [n % 3 != 1, n % 3 != 0].map(|is_sent| is_sent.then(|| json!({"n": n})));
    let (sender, topics) = (rig.kafka.producer(&[]), ["left", "right"].map(|topic| rig.name(topic)));
    let load = Load::of(0, move |first| {
        let timestamp = Some(now());
        for (index, topic) in topics.iter().enumerate() {
            let values = (first..first + 3).filter_map(|n| sides(n)[index].take());
            sender.send(topic, values.map(|value| Record { timestamp, ..value.into() }));
        }
        first + 3
    });

    let _hosts = kill_in_turn(&rig, &["j.left.unmatched", "j.right.unmatched"]);
    let count = load.end();

    let pair = |n: usize| json!({"_id": n.to_string(), "left": sides(n)[0], "right": sides(n)[1]});
    assert_eq!(sorted(rig.values("out", count)), sorted((0..count).map(pair)));
    assert!(rig.read("weir.app.dead-letters").is_empty());
}

/// Runs two hosts, and replaces the older one each time that it has counted all these subparts.
fn kill_in_turn(rig: &Rig, subparts: &[&str]) -> Vec<Host> {
    let mut hosts = vec![rig.run(), rig.run()];
    for _ in 0..size(2, 12) {
        until(|| hosts[0].counts("app"), |counts| subparts.iter().all(|name| counts.get(*name) > Some(&0)));
        hosts.remove(0).kill();
        hosts.push(rig.run());
    }
    hosts
}

/// The part `sums` of `with_windows` has windows of so many milliseconds.
const SIZE: i64 = 2000;
const SKEWED_MESSAGES: usize = 6000;

fn with_windows() -> Rig {
    let rig = Rig::real();
    let common = "type: window, fromTopic: in@, time: $t, by: $card, grace: 8s, compute: { sum: { sum: $n } }";
    rig.topics(&["in", "sums", "sessions", "late", "late-too"], 3).application(
        "app",
        &format!(
            "parts:
               - {{ {common}, name: sums, size: {SIZE}, toTopic: sums@, lateTopic: late@ }}
               - {{ {common}, name: sessions, gap: 1s, toTopic: sessions@, lateTopic: late-too@ }}"
        ),
    );
    rig
}

/// Ten minutes of a day long past. Nine in ten are in partition 0, where some are a minute late.
fn skewed_records() -> Vec<Record> {
    let random = &mut fastrand::Rng::with_seed(5);
    let record = |n: usize| {
        let partition = if n % 10 == 9 { 1 + (n / 10 % 2) as i32 } else { 0 };
        let is_late = n % 500 == 250;
        let time = 1_700_000_000_000 + 100 * n as i64 - if is_late { 60_000 } else { random.i64(0..1000) };
        let value = json!({"card": format!("c{}", random.u8(..7)), "n": n, "t": time, "isLate": is_late});
        Record { partition: Some(partition), ..value.into() }
    };
    (0..SKEWED_MESSAGES).map(record).collect()
}

#[test]
fn a_skewed_backlog_gives_what_live_traffic_does_and_the_last_windows_close_by_themselves() {
    let records = skewed_records();
    let (live, backlog) = (with_windows(), with_windows());

    // Whoever reads the short partitions is at their end long before the other is.
    backlog.send("in", records.clone()).configure("kafka { num.stream.threads = 2, max.partition.fetch.bytes = 8192 }");
    let _backlog_host = backlog.run();

    let live_host = live.run();
    live_host.reaches("app", "running");
    let sender = live.kafka.producer(&[]);
    for chunk in records.chunks(100) {
        sender.send(&live.name("in"), chunk.to_vec());
        std::thread::sleep(Duration::from_millis(50));
    }

    let (late, in_time): (Vec<_>, Vec<_>) = records.iter().map(Record::json).partition(|value| value["isLate"] == true);
    let sums = tumbling_sums(&in_time, "card", SIZE);
    let sum_of =
        |values: &[Value], path| values.iter().map(|value| value.pointer(path).unwrap().as_i64().unwrap()).sum::<i64>();
    let [live_sessions, backlog_sessions] = [&live, &backlog].map(|rig| {
        assert_eq!(sorted(rig.values("sums", sums.len())), sums);
        assert_eq!(sorted(rig.values("late", late.len())), sorted(late.clone()));
        let read_sessions = || Vec::from_iter(rig.read("sessions").iter().map(Record::json));
        sorted(until(read_sessions, |sessions| sum_of(sessions, "/value/sum") >= sum_of(&in_time, "/n")))
    });
    assert!(live_sessions == backlog_sessions && live_sessions.len() > 100);

    let counts = live_host.counts("app");
    assert_eq!([counts["sums.in"], counts["sums.late"]], [SKEWED_MESSAGES as u64, late.len() as u64]);
}
