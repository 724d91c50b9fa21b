//! Records that are compressed, damaged, refused or stamped 0.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rdkafka::Message;
use rdkafka::producer::Producer;
use rdkafka::types::RDKafkaApiKey as Api;
use weir_tests::load::{numbered, occurrences};
use weir_tests::*;

use super::KEEPER;
use super::proxy::{self, Frame};

const BUFFERS: usize = 64 << 20;
/// Unpacked, this many large records are four times `BUFFERS`.
const LARGE_RECORDS: usize = 300;

fn peak_memory(process: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() << 10
}

/// Its key is its number. It has 900 kB that pack into next to nothing, in its value or in a header.
fn large(n: usize, is_in_header: bool) -> Record {
    let padding = "x".repeat(900_000);
    let record = match is_in_header {
        true => Record { headers: vec![("padding".into(), Some(padding.into()))], ..Record::of("{}") },
        false => Record::of(format!(r#"{{"padding":"{padding}"}}"#)),
    };
    Record { key: Some(n.to_string().into()), ..record }
}

#[test]
fn a_compressed_backlog_stays_within_the_buffers_and_comes_out_whole() {
    for (codec, is_in_header) in [("zstd", false), ("gzip", true)] {
        let rig = Rig::real();
        rig.configure(&format!("limits.kafkaBuffers = {BUFFERS}\nkafka.compression.type = lz4"));
        // What came before says nothing about how well the next records pack.
        let host = rig.topics(&["in"], 4).topics(&["out"], 1).stream("").send("in", (0..100).map(numbered)).run();
        host.counted("app", &[("p.in", 100), ("p.out", 100)]);
        let before = peak_memory(host.id());

        host.signal(libc::SIGSTOP);
        let sender = rig.kafka.producer(&[("compression.type", codec), ("queue.buffering.max.kbytes", "16384")]);
        sender.send(&rig.name("in"), (0..LARGE_RECORDS).map(|n| large(n, is_in_header)));
        host.signal(libc::SIGCONT);
        until(|| host.counts("app")["p.out"], |&count| count >= 100 + LARGE_RECORDS as u64);
        let growth = peak_memory(host.id()) - before;
        assert!(growth < BUFFERS * 3 / 2, "with {codec} it grew by {} MiB", growth >> 20);

        let mut keys = std::collections::BTreeSet::new();
        rig.kafka.visit(&rig.name("out"), |message| {
            keys.extend(str::from_utf8(message.key().unwrap()).unwrap().parse::<usize>());
        });
        assert_eq!(keys, (0..LARGE_RECORDS).collect());
    }
}

#[test]
fn a_reader_of_a_compressed_backlog_stays_within_the_buffers() {
    let rig = Rig::real();
    rig.configure(&format!("limits.kafkaBuffers = {BUFFERS}")).topics(&["in", "small"], 1);
    let sender = rig.kafka.producer(&[("compression.type", "zstd"), ("queue.buffering.max.kbytes", "16384")]);
    sender.send(&rig.name("in"), (0..LARGE_RECORDS).map(|n| large(n, false)));
    sender.send(&rig.name("small"), [large(0, false)]);
    let [small, backlog] = ["small", "in"].map(|topic| {
        let mut command = rig.command(&["consume", &rig.name(topic)]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        // By its first output it has unpacked its first fetch, and it cannot end while the pipe is full.
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let peak = peak_memory(child.id());
        child.kill().and_then(|()| child.wait()).unwrap();
        peak
    });
    assert!(backlog < small + BUFFERS, "it took {} MiB, and {} for one record", backlog >> 20, small >> 20);
}

#[test]
fn a_restore_from_a_compressed_changelog_stays_within_the_buffers() {
    let rig = Rig::real();
    rig.configure(&format!("limits.kafkaBuffers = {BUFFERS}")).stream(KEEPER);
    let peak_after_payment = |count: usize| {
        // Its tables go, and the compiled component stays.
        let _ = std::fs::remove_dir_all(rig.path("data/state-1"));
        let host = rig.send("in", [json!({"_id": "u", "user": "u", "amount": 1})]).run();
        assert_eq!(rig.values("out", count)[count - 1]["sum"], count);
        let peak = peak_memory(host.id());
        host.stop();
        peak
    };
    rig.configure("dataDirectory = data");
    peak_after_payment(1);
    assert!(rig.path("data/state-1").exists());
    let small = peak_after_payment(2);

    // The same state again and again, with a header that no table keeps.
    let latest = rig.read("weir.app.p.changelog").pop().unwrap();
    let padded = Record { headers: [latest.headers.clone(), large(0, true).headers].concat(), ..latest };
    let sender = rig.kafka.producer(&[("compression.type", "zstd"), ("queue.buffering.max.kbytes", "16384")]);
    sender.send(&rig.name("weir.app.p.changelog"), std::iter::repeat_n(padded, LARGE_RECORDS));
    let backlog = peak_after_payment(3);
    assert!(backlog < small + BUFFERS, "it took {} MiB, and {} for one record", backlog >> 20, small >> 20);
}

#[test]
fn fetches_that_are_cut_short_lose_nothing_repeat_nothing_and_show_nothing_aborted() {
    let rig = Rig::real();
    rig.configure("limits.kafkaBuffers = 1MiB").topics(&["in"], 3);
    let sender = rig.kafka.producer(&[("compression.type", "zstd"), ("transactional.id", &rig.id)]);
    sender.0.init_transactions(None).unwrap();
    let (random, mut committed) = (&mut fastrand::Rng::with_seed(2), [const { Vec::new() }; 3]);
    for round in 0..40 {
        let numbers = round * 100..round * 100 + random.usize(1..30);
        // The padding is in the key, which is not printed.
        let record = |n: usize| Record {
            key: Some(vec![b'x'; 200_000]),
            partition: Some(n as i32 % 3),
            ..Record::from(json!({"n": n}))
        };
        sender.0.begin_transaction().unwrap();
        sender.send(&rig.name("in"), numbers.clone().map(record));
        if random.u8(..3) == 0 {
            sender.abort();
        } else {
            sender.0.commit_transaction(None).unwrap();
            numbers.for_each(|n| committed[n % 3].push(n));
        }
    }
    let mut read = [const { Vec::new() }; 3];
    let lines = rig.weir(&["consume", &rig.name("in")]).succeeded().lines();
    lines.iter().map(|line| line["n"].as_u64().unwrap() as usize).for_each(|n| read[n % 3].push(n));
    assert_eq!(read, committed);
}

#[test]
fn several_refused_records_in_one_batch_fail_alone() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let rig = Rig::real();
        rig.kafka.create(&[rig.name("out")], 1, &[("message.timestamp.before.max.ms", "3600000")]);
        rig.topics(&["in"], 1).application(
            "app",
            &format!("guarantee: {guarantee}\nparts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@ }}]"),
        );
        let record = |n| Record { timestamp: [3, 6].contains(&n).then_some(5000), ..numbered(n).into() };
        let host = rig.send("in", (0..10).map(record)).run();
        host.counted("app", &[("p.in", 10), ("p.out", 8)]);
        assert_eq!(Vec::from_iter(occurrences(&rig, "out").into_keys()), [0, 1, 2, 4, 5, 7, 8, 9]);
        let letters = rig.read("weir.app.dead-letters");
        let offsets: std::collections::BTreeSet<_> =
            letters.iter().map(|letter| letter.header("weir.offset")).collect();
        assert_eq!(Vec::from_iter(offsets), ["3", "6"]);
        letters.iter().for_each(|letter| assert_has(&letter.header("weir.error"), &["imestamp"]));
    }
}

#[test]
fn under_a_small_limit_that_is_not_known_only_a_record_that_is_too_large_by_itself_fails() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let rig = Rig::real();
        proxy::interpose(&rig, |frame, bytes| {
            if frame == Frame::Answer(Api::DescribeConfigs as i16) {
                proxy::replace(bytes, b"max.message.bytes", b"not.to.be.divined");
            }
            true
        });
        rig.kafka.create(&[rig.name("out")], 1, &[("max.message.bytes", "5000")]);
        let part = "{ type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm }";
        rig.topics(&["in"], 1).application("app", &format!("guarantee: {guarantee}\nparts: [{part}]"));
        let record = |n| match n {
            // Each of its outputs fits, though one batch of them does not.
            10 => json!({"n": n, "do": vec![json!(["emit-padding", 1000]); 20]}),
            150 => json!({"n": n, "padding": "x".repeat(20_000)}),
            _ => json!({"n": n, "padding": "x".repeat(1000)}),
        };
        let host = rig.send("in", (0..200).map(record)).run();
        until(|| host.counts("app").get("p.in").copied(), |&count| count == Some(200));
        let letters = rig.read("weir.app.dead-letters");
        let failed: std::collections::BTreeSet<_> = letters.iter().map(|letter| letter.header("weir.offset")).collect();
        assert_eq!(Vec::from_iter(failed), ["150"], "{guarantee}");
        host.counted("app", &[("p.in", 200), ("p.out", 219)]);
        assert!(guarantee == "at-least-once" || rig.read("out").len() == 219);
    }
}

#[test]
fn a_record_that_is_damaged_on_its_way_is_fetched_again() {
    let (rig, is_damaged) = (Rig::real(), Arc::new(AtomicBool::new(false)));
    let damaged = is_damaged.clone();
    proxy::interpose(&rig, move |frame, bytes| {
        if frame == Frame::Answer(Api::Fetch as i16) && !damaged.load(SeqCst) {
            damaged.fetch_or(proxy::replace(bytes, br#""amount":100"#, br#""amount":900"#), SeqCst);
        }
        true
    });
    rig.stream("");
    // Each is a batch of its own.
    [99, 100, 101].into_iter().for_each(|amount| _ = rig.send("in", [json!({"amount": amount})]));
    let _host = rig.run();
    assert_eq!(field(&rig.values("out", 3), "amount"), json!([99, 100, 101]));
    assert!(is_damaged.load(SeqCst));
}

/// Writes `{}` with the timestamp 0, as Java's producer can and librdkafka's cannot.
fn send_at_the_epoch(rig: &Rig, topic: &str) {
    // Its length, attributes, time and offset within the batch, no key, the value, and no headers.
    let record = b"\x10\0\0\0\x01\x04{}\0";
    // The attributes, the last offset and both timestamps are 0. The producer's id, epoch and sequence are -1.
    let checked = [&[0; 22][..], &[0xff; 14], &1_i32.to_be_bytes(), record].concat();
    let crc32c = !checked
        .iter()
        .fold(!0_u32, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), |crc, _| (crc >> 1) ^ (0x82f6_3b78 * (crc & 1))));
    let leader_epoch_and_magic = [0, 0, 0, 0, 2];
    let batch = proxy::with_length(&[&leader_epoch_and_magic[..], &crc32c.to_be_bytes(), &checked].concat());
    let (name, one, base_offset) = (rig.name(topic), 1_i32.to_be_bytes(), [0; 8]);
    let request = [
        // Produce in version 3, its number, no client id, no transaction, and all acknowledgements.
        &b"\0\0\0\x03\0\0\0\x01\xff\xff\xff\xff\xff\xff"[..],
        &60_000_i32.to_be_bytes(),
        &one,
        &(name.len() as i16).to_be_bytes(),
        name.as_bytes(),
        &one,
        &0_i32.to_be_bytes(),
        &proxy::with_length(&[&base_offset[..], &batch].concat()),
    ];
    let mut broker = TcpStream::connect(&rig.kafka.0).unwrap();
    broker.write_all(&proxy::with_length(&request.concat())).unwrap();
    proxy::read_frame(&mut broker).unwrap();
}

#[test]
fn the_timestamp_0_is_a_time_and_is_written_as_1() {
    let rig = Rig::real();
    rig.kafka.create(&[rig.name("in"), rig.name("out")], 1, &[("retention.ms", "-1")]);
    // The first shows that the partition takes records.
    rig.stream("").send("in", [Record { timestamp: Some(500), ..Record::of("{}") }]);
    send_at_the_epoch(&rig, "in");
    let times = |topic| rig.records(topic, 2).iter().map(|record| record.timestamp).collect::<Vec<_>>();
    assert_eq!(times("in"), [Some(500), Some(0)]);
    let _host = rig.run();
    assert_eq!(times("out"), [Some(500), Some(1)]);
}
