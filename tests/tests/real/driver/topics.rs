//! Topics that cannot be made as weir would have them, or would lose records.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rdkafka::types::RDKafkaApiKey as Api;
use weir_tests::*;

use super::KEEPER;
use super::proxy::{self, Frame};

#[test]
fn an_own_topic_with_a_retention_is_refused_unless_it_is_for_dead_letters() {
    for (topic, setting) in
        [("repartition", "retention.ms"), ("repartition", "retention.bytes"), ("replay", "retention.ms")]
    {
        let rig = Rig::real();
        let name = rig.name(&format!("weir.app.p.{topic}"));
        let settings = ["retention.ms", "retention.bytes"].map(|own| (own, if own == setting { "1000" } else { "-1" }));
        rig.kafka.create(std::slice::from_ref(&name), 1, &settings);
        let host = rig.stream(KEEPER).run();
        host.says(&["app stops", &name, &format!("{setting}=1000"), "set it to -1"]);
    }
    let rig = Rig::real();
    rig.kafka.create(&[rig.name("weir.app.dead-letters")], 1, &[("retention.ms", "86400000")]);
    let _host = rig.stream("").send("in", [json!({})]).run();
    rig.records("out", 1);
}

#[test]
fn settings_that_could_not_be_read_are_asked_for_again() {
    let rig = Rig::real();
    let (name, has_failed) = (rig.name("weir.app.p.replay"), AtomicBool::new(false));
    rig.kafka.create(std::slice::from_ref(&name), 1, &[("cleanup.policy", "compact")]);
    let asked_for = name.clone();
    proxy::interpose(&rig, move |frame, bytes| {
        let is_about_it = bytes.windows(asked_for.len()).any(|piece| piece == asked_for.as_bytes());
        frame != Frame::Request(Api::DescribeConfigs as i16) || !is_about_it || has_failed.swap(true, SeqCst)
    });
    rig.stream("").run().says(&["app stops", &name, "cleanup.policy=compact"]);
}

#[test]
fn a_broker_that_objects_to_the_tuning_gets_topics_without_it_that_still_take_large_records() {
    let rig = Rig::real();
    // The broker refuses each topic that has one of these, as it would under a policy.
    proxy::interpose(&rig, |frame, bytes| {
        if frame == Frame::Request(Api::CreateTopics as i16) {
            proxy::replace(bytes, b"segment.", b"refused.");
        }
        true
    });
    rig.kafka.create(&[rig.name("in"), rig.name("out")], 1, &[("max.message.bytes", "8000000")]);
    let host = rig.stream(KEEPER).run();
    host.says(&[&rig.name("weir.app.p.repartition"), "created with fewer settings", "refused.bytes"]);
    rig.send("in", [json!({"user": "u", "amount": 1, "padding": "x".repeat(2_000_000)})]);
    assert_eq!(rig.values("out", 1)[0]["sum"], 1);
}

#[test]
fn a_topic_that_cannot_be_created_is_reported_in_the_brokers_words() {
    let rig = Rig::real();
    let host = rig.configure("kafka.replication.factor = 3").stream("").run();
    host.says(&["waits", "cannot create the topic", "only 1 broker", "weir check --topics"]);

    let rig = Rig::real();
    let host = rig.topics(&["weir.app_p.replay"], 1).stream("").run();
    let line = host.says(&["app waits", &rig.name("weir.app.p.replay"), &rig.name("weir.app_p.replay"), "rename"]);
    assert!(!line.contains("lists what to create"), "{line}");
}
