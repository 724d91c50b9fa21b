//! Nothing is lost, and what the broker refuses fails only its own record.

use std::time::Duration;

use rdkafka::producer::Producer;
use weir_tests::link::{Condition, Link};
use weir_tests::load::{Load, QUICK_RECOVERY, numbered, occurrences};
use weir_tests::nodes::Controller;
use weir_tests::*;

#[test]
fn kill_9_under_load_loses_nothing_and_with_exactly_once_repeats_nothing() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let rig = Rig::real();
        rig.configure(QUICK_RECOVERY).configure("kafka.num.stream.threads = 2").topics(&["in", "out"], 4);
        rig.application("app", &format!("guarantee: {guarantee}\nparts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm }}]"));
        let load = Load::start(&rig, "in", 1000);
        for _ in 0..size(2, 10) {
            let host = rig.run();
            until(|| host.metric("json_streams_messages_total", &[]), |&count| count > 0);
        }
        let _host = rig.run();
        let sent = load.end();
        until_equal(|| occurrences(&rig, "out").len(), sent);
        if guarantee == "exactly-once" {
            assert_eq!(rig.read("out").len(), sent);
        }
    }
}

#[test]
fn sigterm_commits_so_that_a_restart_repeats_nothing() {
    let rig = Rig::real();
    let load = Load::start(rig.stream("component: puppet.wasm"), "in", 2000);
    for _ in 0..3 {
        let host = rig.run();
        until(|| host.metric("json_streams_messages_total", &[]), |&count| count > 0);
        host.stop();
    }
    let _host = rig.run();
    let sent = load.end();
    assert_eq!(field(&rig.values("out", sent), "n"), (0..sent).collect::<Value>());
}

#[test]
fn a_rolling_restart_repeats_nothing_even_if_a_host_stops_during_a_rebalance() {
    let rig = Rig::real();
    let load = Load::start(rig.topics(&["in", "out"], 4).stream("component: puppet.wasm"), "in", 500);
    let mut host = rig.run();
    for overlap in [1500, 2500, 3500, 1000, 3000] {
        until(|| host.metric("json_streams_messages_total", &[]), |&count| count > 0);
        let next = rig.run();
        std::thread::sleep(std::time::Duration::from_millis(overlap));
        std::mem::replace(&mut host, next).stop();
    }
    let sent = load.end();
    until_equal(|| occurrences(&rig, "out").len(), sent);
    assert_eq!(rig.read("out").len(), sent);
}

#[test]
fn a_full_buffer_makes_a_worker_wait_and_loses_nothing() {
    let controller = Controller::start(1);
    let links = [Link::open()];
    let [broker] = controller.brokers_behind(&links);
    // A broker on the same machine can take records as fast as a worker writes them.
    links[0].set(Condition::Slow(Duration::from_millis(5)));

    let rig = Rig::on(&broker.address);
    rig.configure(&format!("kafka.bootstrap.servers = \"{}\"", links[0].addresses()));
    rig.configure("limits.kafkaBuffers = 1MiB").stream("component: puppet.wasm");
    let host = rig.send("in", vec![json!({"do": [["emit-padding", 200_000]]}); 50]).run();
    rig.records("out", 100);
    host.says(&["app writes faster than Kafka takes it", "limits.kafkaBuffers"]);
    assert!(host.metric("weir_limits_passed_total", &["limit=\"kafkaBuffers\""]) > 0);
}

#[test]
fn keys_go_where_the_java_client_puts_them() {
    let rig = Rig::real();
    let _host = rig
        .topics(&["in"], 1)
        .topics(&["out"], 7)
        .stream("")
        .send("in", ["21", "foobar", "abc"].map(|id| json!({"_id": id})))
        .run();
    let found: Vec<_> = rig
        .records("out", 3)
        .iter()
        .map(|record| (record.json()["_id"].as_str().unwrap().to_owned(), record.partition.unwrap()))
        .collect();
    for (key, hash) in [("21", -973_932_308_i32), ("foobar", -790_332_482), ("abc", 479_470_107)] {
        assert!(found.contains(&(key.into(), (hash & 0x7fff_ffff) % 7)), "{found:?}");
    }
}

#[test]
fn every_codec_is_read_and_aborted_records_are_not() {
    let rig = Rig::real();
    rig.configure("kafka.compression.type = zstd").stream("");
    let aborting = rig.kafka.producer(&[("transactional.id", &rig.id)]);
    aborting.0.init_transactions(None).and_then(|()| aborting.0.begin_transaction()).unwrap();
    aborting.send(&rig.name("in"), [json!({"codec": "aborted"})]);
    aborting.0.abort_transaction(None).unwrap();
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    for codec in codecs {
        rig.kafka
            .producer(&[("compression.type", codec)])
            .send(&rig.name("in"), [json!({"codec": codec, "padding": "x".repeat(5000)})]);
    }
    let _host = rig.run();
    assert_eq!(field(&rig.values("out", 5), "codec"), json!(codecs));
}

#[test]
fn what_the_broker_refuses_fails_only_its_record_and_counts_stay_true_through_aborts() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let rig = Rig::real();
        rig.trace().topics(&["in"], 1);
        rig.kafka.create(&[rig.name("out")], 1, &[("max.message.bytes", "20000"), ("cleanup.policy", "compact")]);
        rig.kafka.create(&[rig.name("weir.app.dead-letters")], 1, &[("max.message.bytes", "20000")]);
        rig.application("app", &format!("guarantee: {guarantee}\nparts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm }}]"));
        let bad = [
            json!({"_id": "large-output", "do": [["emit-padding", 30_000]]}),
            json!({"no": "key"}),
            // Only the broker knows that it takes no time so far ahead.
            json!({"_id": "future", "_corr": uuid(), "do": [["count", "own", 1], ["restamp", 9_000_000_000_000_u64]]}),
            json!({"_id": "large-input", "padding": "x".repeat(30_000)}),
        ];
        let mut messages = Vec::new();
        for n in 0..200 {
            if n % 50 == 25 {
                messages.push(bad[n / 50].clone());
            }
            messages.push(numbered(n));
        }
        let host = rig.send("in", messages).run();
        host.counted("app", &[("p.in", 204), ("p.out", 200)]);
        assert!(host.metric("weir_commits_aborted_total", &[]) > 0);

        let letters = rig.read("weir.app.dead-letters");
        let mut offsets: Vec<u64> =
            letters.iter().map(|letter| letter.header("weir.offset").parse().unwrap()).collect();
        if guarantee == "at-least-once" {
            offsets.sort_unstable();
            offsets.dedup();
        }
        assert_eq!(offsets, [25, 76, 127, 178]);
        for (offset, cause) in [("25", "max.message.bytes"), ("76", "compacted"), ("127", "imestamp")] {
            let letter = letters.iter().find(|letter| letter.header("weir.offset") == offset).unwrap();
            assert_has(&letter.header("weir.error"), &[cause]);
        }
        let packed = letters.last().unwrap();
        assert!(packed.header("weir.format") == "2" && packed.value.is_some() && packed.header("weir.offset") == "178");
        assert_has(&get(&host.url("/api/dead-letters/app")).1, &["large-input"]);
        if guarantee == "exactly-once" {
            assert_eq!(field(&rig.values("out", 200), "n"), (0..200).collect::<Value>());
            assert_eq!(field(&rig.values("traces", 2), "name"), json!(["in", "dead-letter"]));
            assert_has(&rig.weir(&["replay", "app"]).succeeded().err, &["4 dead letters of app are sent back"]);
        }
    }
}

#[test]
fn a_replay_enters_at_its_part_once_and_touches_no_other_reader() {
    let rig = Rig::real();
    let manifest = |settings: &str| {
        format!(
            "
        parts:
          - {{ type: stream, name: before, fromTopic: in@, jq: '.passes += 1' }}
          - {{ type: stream, name: p, fromStream: before, toTopic: out@, component: puppet.wasm, settings: {settings} }}
          - {{ type: stream, name: beside, fromStream: before, toTopic: copy@ }}"
        )
    };
    let sent = Record {
        headers: vec![("own".into(), None)],
        timestamp: Some(5000),
        partition: Some(0),
        ..Record::of(r#"{"do":[["describe"]]}"#)
    };
    let host = rig
        .topics(&["in", "out", "copy"], 1)
        .application("app", &manifest("{ reject: strict }"))
        .send("in", [sent.clone(), sent.clone()])
        .run();
    rig.records("weir.app.dead-letters", 2);
    rig.application("app", &manifest("{}"));
    host.says(&["app swaps"]);
    assert_has(&rig.weir(&["replay", "app"]).succeeded().err, &["2 dead letters"]);
    assert_has(&rig.weir(&["replay", "app"]).succeeded().err, &["0 dead letters"]);

    host.counted(
        "app",
        &[("before.in", 2), ("before.out", 2), ("p.in", 4), ("p.out", 2), ("beside.in", 2), ("beside.out", 2)],
    );
    let out = rig.records("out", 2).remove(1);
    assert_eq!(Record { value: sent.value.clone(), ..out.clone() }, sent);
    assert_eq!(
        (&out.json()["passes"], &out.json()["about"]),
        (&json!(1), &json!(["k", 1, 5000, rig.name("in"), 0, 1]))
    );
    rig.records("in", 2);
    rig.weir(&["replay", "absent"]).failed(1, &["no application `absent`", "there is `app`"]);
}

#[test]
fn start_at_latest_skips_only_what_was_there_at_the_first_start() {
    let rig = Rig::real();
    rig.topics(&["in", "out"], 1)
        .application("app", "startAt: latest\nparts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@ }]");
    let host = rig.send("in", [numbered(0)]).run();
    host.reaches("app", "running");
    host.stop();
    let _host = rig.send("in", [numbered(1)]).run();
    assert_eq!(rig.values("out", 1), [numbered(1)]);
}
