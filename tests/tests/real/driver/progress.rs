//! An application that gets nowhere is not `running`, and goes on by itself once it can.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rdkafka::types::RDKafkaApiKey as Api;
use weir_tests::load::{numbered, occurrences};
use weir_tests::*;

use super::proxy::{self, Frame};
use crate::changes::operator::group;
use crate::changes::{assert_numbered, manifest};

const COPY: &str = "type: stream, name: p, fromTopic: in@, toTopic: out@";

/// Has the rig's hosts go through `edit` while the switch that it gives is on.
fn disturb(rig: &Rig, edit: impl Fn(Frame, &mut [u8]) -> bool + Send + Sync + 'static) -> Arc<AtomicBool> {
    let switch = Arc::new(AtomicBool::new(false));
    let is_on = switch.clone();
    proxy::interpose(rig, move |frame, bytes| !is_on.load(SeqCst) || edit(frame, bytes));
    switch
}

fn run_copier(rig: &Rig, guarantee: &str) -> Host {
    let manifest = format!("guarantee: {guarantee}\n{}", manifest(1, &[COPY]));
    let host = rig.topics(&["in", "out"], 1).application("app", &manifest).send("in", [numbered(0)]).run();
    await_offset(rig, 1);
    host
}

fn await_offset(rig: &Rig, offset: i64) {
    until_equal(|| rig.kafka.committed(&group(rig, "app"), &rig.name("in")), Some(offset));
}

#[test]
fn commits_that_keep_failing_show_as_waiting() {
    for (guarantee, api) in [("at-least-once", Api::OffsetCommit), ("exactly-once", Api::TxnOffsetCommit)] {
        let rig = Rig::real();
        // The broker refuses an offset in a topic that it does not have.
        let (known, unknown, api) = (rig.name("in"), rig.name("no"), api as i16);
        let is_disturbed = disturb(&rig, move |frame, bytes| {
            if frame == Frame::Request(api) {
                proxy::replace(bytes, known.as_bytes(), unknown.as_bytes());
            } else if frame == Frame::Answer(api) {
                proxy::replace(bytes, unknown.as_bytes(), known.as_bytes());
            }
            true
        });
        let host = run_copier(&rig, guarantee);

        is_disturbed.store(true, SeqCst);
        rig.send("in", (1..10).map(numbered));
        host.reaches("app", "waiting").says(&["WARNING", "app is waiting", "cannot commit"]);

        is_disturbed.store(false, SeqCst);
        await_offset(&rig, 10);
        host.reaches("app", "running");
        match guarantee {
            "exactly-once" => assert_numbered(&rig, "out", 10),
            _ => assert!(occurrences(&rig, "out").into_keys().eq(0..10)),
        }
    }
}

/// Sends records while `edit` keeps them from the host, which must name their partition and `cause`.
#[track_caller]
fn assert_unread_is_named(edit: impl Fn(Frame, &mut [u8]) -> bool + Send + Sync + 'static, cause: &str) {
    let rig = Rig::real();
    let is_disturbed = disturb(&rig, edit);
    let host = run_copier(&rig, "exactly-once");

    is_disturbed.store(true, SeqCst);
    rig.send("in", (1..10).map(numbered));
    host.reaches("app", "waiting").says(&["WARNING", &format!("partition 0 of {}", rig.name("in")), cause]);

    is_disturbed.store(false, SeqCst);
    assert_numbered(&rig, "out", 10);
    host.reaches("app", "running");
}

#[test]
fn a_partition_whose_fetches_get_no_answer_is_named() {
    let has_record = |bytes: &mut [u8]| bytes.windows(5).any(|piece| piece == b"key-1");
    let cut = move |frame, bytes: &mut [u8]| frame != Frame::Answer(Api::Fetch as i16) || !has_record(bytes);
    assert_unread_is_named(cut, "the consumer does not get them");
}

#[test]
fn a_partition_whose_records_always_arrive_damaged_is_named() {
    let damage = |frame, bytes: &mut [u8]| {
        if frame == Frame::Answer(Api::Fetch as i16) {
            proxy::replace(bytes, b"key-1", b"key-0");
        }
        true
    };
    assert_unread_is_named(damage, "CRC");
}
