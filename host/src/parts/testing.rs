//! What the tests of all kinds of part need: an application, a store and a batch.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::{Value, json};

use super::{BatchInfo, CompiledApplication, TopicInfo, Topology};
use crate::config::Config;
use crate::manifest::{Bundle, Manifest};
use crate::message::{Incoming, Record, TopicId};
use crate::sandbox::Sandbox;
use crate::state::{Memory, StateStore, Tables};
use crate::telemetry::Telemetry;

static NEVER_STOPPING: AtomicBool = AtomicBool::new(false);

/// Compiles the application `a` with these parts. `batch_output` is its `limits.batchOutput`.
pub fn compile(parts: Value, batch_output: usize) -> Arc<CompiledApplication> {
    compile_adjusted(parts, batch_output, |_| {})
}

/// As [`compile`], with a change to the manifest that its text could not make.
pub fn compile_adjusted(
    parts: Value,
    batch_output: usize,
    adjust: impl FnOnce(&mut Manifest),
) -> Arc<CompiledApplication> {
    let config = Config::load_with(None, &Default::default()).unwrap();
    let telemetry = Telemetry::silent(&config);
    let cache_folder = tempfile::tempdir().unwrap();
    let sandbox = Sandbox::new(cache_folder.path(), telemetry.runtime_logger()).unwrap();

    let text = json!({"application": "a", "version": "1", "limits": {"batchOutput": batch_output}, "parts": parts});
    let bundle = Bundle { manifest: "m".into(), files: [("m".into(), text.to_string().into())].into() };
    let mut manifest = bundle.load("".as_ref(), &config).unwrap();
    adjust(&mut manifest);
    CompiledApplication::load_offline(manifest, &config, &sandbox, &telemetry).unwrap()
}

/// The first topic whose name has this ending.
pub fn find_topic(topology: &Topology, ending: &str) -> TopicId {
    topology.ids().find(|&id| topology.topic(id).name.ends_with(ending)).unwrap()
}

pub fn empty_store() -> StateStore {
    StateStore::new(Memory::default().open("", 0).unwrap().unwrap()).unwrap()
}

/// The records at the offsets from 0 on.
pub fn with_offsets(records: &[Record]) -> Vec<Incoming> {
    (0..).zip(records).map(|(offset, record)| Incoming { offset, record: record.clone() }).collect()
}

/// For a batch that is not on probation, in a task whose parts have changed no key.
pub fn batch_info(topic_info: &[TopicInfo], now: i64) -> BatchInfo<'_> {
    BatchInfo::new(topic_info, now, &NEVER_STOPPING)
}
