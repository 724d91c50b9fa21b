//! The stated limits on memory, under a cap.
//!
//! The cap is what a host takes at rest, and one and a half times the default limits that a case can draw on.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use weir_tests::*;

const MIB: usize = 1 << 20;
const GUEST_MEMORY: usize = 128 * MIB;
const BATCH_OUTPUT: usize = 64 * MIB;
pub const MESSAGE_SIZE: usize = 16 * MIB;
const KAFKA_BUFFERS: usize = 256 * MIB;
/// One worker's share of Kafka's buffers.
const WORKER_BUFFERS: usize = KAFKA_BUFFERS / 8;
const LOCAL_STORE: usize = 64 * MIB;
/// A state of a few keys draws on no other part of the local store.
const WRITE_BUFFER: usize = 16 * MIB;

const DEAD_LETTERS: &str = "weir.app.dead-letters";

/// Runs `work`, and kills the host if it passes the cap. The kernel keeps the peak, so none is missed between looks.
pub fn under_cap(host: &Host, limits: usize, work: impl FnOnce()) {
    host.reset_peak_memory();
    let at_rest = host.peak_memory();
    let (working, work_ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || enforce_cap(host, limits, at_rest, &work_ended));
        // Dropping this ends the other thread, even if the work panics.
        let _working = working;
        work();
    });
}

fn enforce_cap(host: &Host, limits: usize, at_rest: usize, work_ended: &Receiver<()>) {
    let allowed = limits * 3 / 2;
    let growth = || host.peak_memory().saturating_sub(at_rest);
    while growth() <= allowed {
        if work_ended.recv_timeout(Duration::from_millis(5)) != Err(RecvTimeoutError::Timeout) {
            break;
        }
    }

    let growth = growth();
    println!("it grew by {} MiB from {}, under limits of {}", growth / MIB, at_rest / MIB, limits / MIB);
    if growth > allowed {
        host.signal(libc::SIGKILL);
        panic!("it has passed its cap");
    }
}

fn rig() -> Rig {
    let rig = Rig::real();
    // Only memory is to end a call, and the broker's disk is spared.
    rig.configure("limits.cpuTime = 10m\nkafka.compression.type = lz4").topics(&["in", "out"], 1);
    rig
}

/// A host whose guests have started, and have passed one message on.
fn warmed(rig: &Rig, message: Value) -> Host {
    let host = rig.send("in", [message]).run();
    await_count(&host, "p.in", 1);
    host
}

/// It gives up only if the count stands still, since these backlogs can take minutes on a busy machine.
fn await_count(host: &Host, part: &str, count: usize) {
    let mut reached = 0;
    while reached < count as u64 {
        reached = until(|| host.counts("app").get(part).copied().unwrap_or(0), |&now| now > reached);
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Has the host find all the records at once.
fn send_backlog(rig: &Rig, host: &Host, topic: &str, records: impl IntoIterator<Item = impl Into<Record>>) {
    let sender = rig.kafka.producer(&[("compression.type", "zstd"), ("queue.buffering.max.kbytes", "16384")]);
    host.signal(libc::SIGSTOP);
    sender.send(&rig.name(topic), records);
    host.signal(libc::SIGCONT);
}

#[test]
fn a_chain_of_parts_that_fan_out_fails_its_record_and_the_next_goes_on() {
    let rig = rig();
    let fan_out = "jq: 'range(.n) as $i | .'";
    let first = format!("{{ type: stream, name: p, fromTopic: in@, {fan_out} }}");
    let second = format!("{{ type: stream, name: q, fromStream: p, toTopic: out@, {fan_out} }}");
    let host = warmed(rig.application("app", &format!("parts: [{first}, {second}]")), json!({"n": 1}));
    under_cap(&host, GUEST_MEMORY + BATCH_OUTPUT, || {
        send_backlog(&rig, &host, "in", [json!({"n": 5000}), json!({"n": 2})]);
        await_count(&host, "p.in", 3);
    });
    assert_eq!(field(&rig.values("out", 5), "n"), json!([1, 2, 2, 2, 2]));
    assert_has(&rig.records(DEAD_LETTERS, 1)[0].header("weir.error"), &["limits.batchOutput"]);
}

#[test]
fn records_that_each_stay_within_the_budget_do_not_add_up() {
    let rig = rig();
    let count = size(12, 40);
    let host = warmed(rig.stream("component: puppet.wasm"), json!({}));
    under_cap(&host, GUEST_MEMORY + BATCH_OUTPUT + WORKER_BUFFERS, || {
        send_backlog(&rig, &host, "in", vec![json!({"do": vec![json!(["emit-padding", 900_000]); 40]}); count]);
        await_count(&host, "p.in", 1 + count);
    });
    host.counted("app", &[("p.in", 1 + count), ("p.out", 1 + 41 * count)]);
}

#[test]
fn a_guest_that_hoards_or_floods_fails_its_record() {
    let rig = rig();
    let leak = json!(["leak", 4 * MIB]);
    let host = warmed(rig.trace().stream("component: puppet.wasm"), json!({}));
    let flood = |what: &str| vec![json!(["flood", what, u32::MAX])];
    // The most that a guest can hold, and then all that the host takes from it.
    let both = [vec![leak.clone(); 28], flood("traces")].concat();
    let step_lists = [vec![leak; 500], flood("outputs"), both];
    under_cap(&host, GUEST_MEMORY + BATCH_OUTPUT, || {
        let messages = step_lists.iter().map(|steps| json!({"_corr": uuid(), "do": steps}));
        send_backlog(&rig, &host, "in", messages.chain([json!({})]));
        await_count(&host, "p.in", 2 + step_lists.len());
    });
    for (letter, limit) in rig.records(DEAD_LETTERS, 3).iter().zip(["memory", "memory", "batchOutput"]) {
        assert_has(&letter.header("weir.error"), &[&format!("limits.{limit}")]);
    }
    rig.records("out", 2);
}

#[test]
fn a_guest_that_floods_its_state_fails_its_record() {
    flood_state(1024);
}

#[test]
fn a_guest_that_floods_its_state_with_tiny_values_fails_its_record() {
    flood_state(1);
}

fn flood_state(value_bytes: usize) {
    let rig = rig();
    let payment = |flood: u32| json!({"_id": "u", "user": "u", "amount": 1, "flood": flood, "valueBytes": value_bytes});
    let host = warmed(rig.stream("component: keeper.wasm, stateful: true"), payment(0));
    under_cap(&host, BATCH_OUTPUT, || {
        send_backlog(&rig, &host, "in", [payment(2_000_000), payment(0)]);
        await_count(&host, "p.in", 3);
    });
    assert_eq!(field(&rig.values("out", 2), "sum"), json!([1, 2]));
    assert_has(&rig.records(DEAD_LETTERS, 1)[0].header("weir.error"), &["limits.batchOutput"]);
}

#[test]
fn a_backlog_that_kafka_has_compressed_is_read_in_pieces() {
    let rig = rig();
    let count = size(600, 1200);
    let host = warmed(rig.application("app", "parts: [{ type: stream, name: p, fromTopic: in@ }]"), json!({}));
    let record = Record::from(json!({"padding": "x".repeat(900_000)}));
    under_cap(&host, KAFKA_BUFFERS, || {
        send_backlog(&rig, &host, "in", std::iter::repeat_n(record, count));
        await_count(&host, "p.in", 1 + count);
    });
    assert_eq!(rig.read(DEAD_LETTERS), []);
}

#[test]
fn a_backlog_of_values_in_gzip_is_unpacked_in_pieces() {
    let rig = rig();
    let count = size(30, 300);
    let length = 6 * MIB;
    let host = warmed(rig.application("app", "parts: [{ type: stream, name: p, fromTopic: in@ }]"), json!({}));
    // A map with one member, `p`, which is a long text.
    let cbor = [&b"\xa1\x61p\x7a"[..], &(length as u32).to_be_bytes(), &vec![b'x'; length]].concat();
    let mut compressor = libdeflater::Compressor::default();
    let mut packed = vec![0; MIB];
    let packed_length = compressor.gzip_compress(&cbor, &mut packed).unwrap();
    under_cap(&host, BATCH_OUTPUT + MESSAGE_SIZE, || {
        send_backlog(&rig, &host, "in", vec![Record::of(&packed[..packed_length]); count]);
        await_count(&host, "p.in", 1 + count);
    });
    assert_eq!(rig.read(DEAD_LETTERS), []);
}

#[test]
fn small_commands_on_a_large_state_do_not_add_up() {
    let command = |name: &str, field: &str, value: Value| json!({"_id": "a", "_type": "t", "_command": name, "_corr": uuid(), "_jwt": {"sub": "system"}, field: value});
    let rig = rig();
    rig.aggregate_topics("t", 1).application("app", "parts: [{ type: aggregate, name: p, aggregateType: t }]");
    let host = rig.send("t-command", [command("put", "padding", "x".repeat(400_000).into())]).run();
    await_count(&host, "p.event.put", 1);
    under_cap(&host, BATCH_OUTPUT + WORKER_BUFFERS + WRITE_BUFFER, || {
        let patch = |n| command("patch", "_ops", json!([{"op": "add", "path": "/n", "value": n}]));
        send_backlog(&rig, &host, "t-command", (0..128).map(patch));
        await_count(&host, "p.event.patch", 128);
    });
}

#[test]
fn state_with_the_longest_keys_stays_on_disk() {
    let rig = rig();
    let count = size(80_000, 200_000);
    let payment = |user: usize| json!({"_id": "k", "user": format!("{user:x<4096}"), "amount": 1});
    let manifest = "parts: [{ type: stream, name: p, fromTopic: in@, stateful: true, component: keeper.wasm }]";
    let host = warmed(rig.configure("dataDirectory = data").application("app", manifest), payment(0));
    under_cap(&host, LOCAL_STORE + BATCH_OUTPUT + WORKER_BUFFERS, || {
        send_backlog(&rig, &host, "in", (0..count).map(payment));
        await_count(&host, "p.in", 1 + count);
    });
    assert_eq!(rig.read(DEAD_LETTERS), []);
}
