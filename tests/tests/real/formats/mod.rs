//! Avro, Protobuf and JSON Schema, with `srfake` as the registry and Confluent's Python serializers as the other party.
//!
//! `peer` drives those serializers, and `counters` makes the schemas that change during a test.

mod changes;
mod counters;
mod dead_letters;
mod exchange;
mod outages;
mod peer;

use weir_tests::*;

const DEAD_LETTERS: &str = "weir.app.dead-letters";

/// A rig with a registry of its own, and the topics `in` and `out`.
fn rig(partitions: i32) -> (Rig, Registry) {
    let rig = Rig::real();
    let registry = Registry::srfake();
    rig.configure(&registry.config()).topics(&["in", "out"], partitions);
    (rig, registry)
}

/// The subject of a topic's values.
fn subject(rig: &Rig, topic: &str) -> String {
    format!("{}-value", rig.name(topic))
}
