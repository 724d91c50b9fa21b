//! A registry that is away for a while.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use weir_tests::load::Load;
use weir_tests::*;

use super::counters::{Format, assert_each_number_once, framed, zigzag};
use super::peer::Peer;
use super::{DEAD_LETTERS, rig, subject};

const BATCH: usize = 20;

#[test]
fn a_registry_that_is_down_loses_nothing() {
    outage_under_load(Fault::Down, "does not answer");
}

#[test]
fn a_registry_that_hangs_loses_nothing() {
    outage_under_load(Fault::Hanging, "has not answered");
}

#[test]
fn a_registry_that_refuses_the_credentials_loses_nothing() {
    outage_under_load(Fault::Status(401), "refuses the credentials");
}

/// The schemas differ only in their `doc`, so one datum fits them all.
fn register(rig: &Rig, registry: &Registry, topic: &str, doc: &str) -> u32 {
    let mut schema: Value = serde_json::from_str(&Format::Avro.schema(&[])).unwrap();
    schema["doc"] = doc.into();
    registry.register(&subject(rig, topic), "AVRO", &schema.to_string(), &[])
}

/// Writes an application that copies Avro from one topic to another.
fn copier(rig: &Rig, name: &str, from: &str, to: &str) {
    Format::Avro.write(rig, &format!("apps/{name}/counter"), &[]);
    let manifest = format!(
        "guarantee: exactly-once
         topics: {{ {from}@: {{ format: avro }}, {to}@: {{ format: avro, schema: counter.avsc }} }}
         parts: [{{ type: stream, name: p, fromTopic: {from}@, toTopic: {to}@, jq: . }}]"
    );
    rig.application(name, &manifest);
}

/// Sends numbered records. The last of each batch has the id that is in `latest_id`, and the others have `id`.
fn load(rig: &Rig, topic: &str, id: u32, latest_id: Arc<AtomicU32>) -> Load {
    let (sender, topic) = (rig.kafka.producer(&[]), rig.name(topic));
    Load::of(0, move |first| {
        let end = first + BATCH;
        let record = |n: usize| {
            let id = if n + 1 == end { latest_id.load(SeqCst) } else { id };
            Record { partition: Some((first / BATCH % 2) as i32), ..framed(id, &zigzag(n as i64)) }
        };
        sender.send(&topic, (first..end).map(record));
        end
    })
}

#[track_caller]
fn await_more(rig: &Rig, topic: &str) {
    let before = rig.read(topic).len();
    until(|| rig.read(topic).len(), |&now| now > before + 10 * BATCH);
}

/// During the outage `app` meets a new id, while its neighbour needs only what it has cached.
fn outage_under_load(fault: Fault, reason: &str) {
    let (rig, registry) = rig(1);
    rig.configure("kafka.num.stream.threads = 1").topics(&["other-in"], 2).topics(&["other-out"], 1);
    rig.kafka.grow(&rig.name("in"), 2);
    copier(&rig, "app", "in", "out");
    copier(&rig, "neighbour", "other-in", "other-out");
    let host = rig.run();

    let id = register(&rig, &registry, "in", "first");
    assert_eq!(register(&rig, &registry, "other-in", "first"), id);
    let latest_id = Arc::new(AtomicU32::new(id));
    let loads = [load(&rig, "in", id, latest_id.clone()), load(&rig, "other-in", id, Arc::new(id.into()))];
    await_more(&rig, "out");
    await_more(&rig, "other-out");

    registry.set(fault);
    latest_id.store(register(&rig, &registry, "in", "second"), SeqCst);
    host.reaches("app", "waiting").says(&["app is waiting: the schema registry", reason]);
    await_more(&rig, "other-out");
    assert_eq!(host.application("neighbour")["state"], "running");
    assert_eq!(host.application("app")["state"], "waiting");

    registry.set(Fault::None);
    host.reaches("app", "running");
    await_more(&rig, "out");

    let peer = Peer(&rig, &registry);
    for (topic, sent) in ["out", "other-out"].into_iter().zip(loads.map(Load::end)) {
        let outputs = peer.consume(topic, sent);
        assert_each_number_once(&outputs);
        // The records of each input partition are still in order.
        let numbers = outputs.iter().map(|output| output["value"]["data"]["n"].as_u64().unwrap() as usize);
        let (even, odd): (Vec<_>, Vec<_>) = numbers.partition(|n| (n / BATCH).is_multiple_of(2));
        assert!(even.is_sorted() && odd.is_sorted());
    }
    assert_eq!(rig.read(DEAD_LETTERS), []);
    host.stop();
}

#[test]
fn a_host_that_starts_during_an_outage_waits_and_runs_its_other_applications() {
    let (rig, registry) = rig(1);
    let id = register(&rig, &registry, "in", "first");
    rig.topics(&["other-in", "other-out"], 1).send("in", (0..5).map(|n| framed(id, &zigzag(n))));
    copier(&rig, "app", "in", "out");
    rig.application("neighbour", "parts: [{ type: stream, name: p, fromTopic: other-in@, toTopic: other-out@ }]");

    registry.set(Fault::Hanging);
    let host = rig.run();
    rig.send("other-in", [json!({"n": 0})]).records("other-out", 1);
    host.reaches("app", "waiting").says(&["app is waiting: the schema registry"]);
    assert_eq!(rig.read("out"), []);

    registry.set(Fault::None);
    assert_each_number_once(&Peer(&rig, &registry).consume("out", 5));
    host.reaches("app", "running");
    assert_eq!(rig.read(DEAD_LETTERS), []);
}
