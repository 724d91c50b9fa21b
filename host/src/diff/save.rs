//! `weir diff --save`: makes a test case that the old version passes and the new one fails.
//!
//! Its script sends the first inputs that differ, the earlier ones that share their state, and the rows that they look up.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::play::Pair;
use super::spool::{Input, Spool};
use super::version::{Version, decode_input};
use crate::config::Config;
use crate::message::{FieldPath, object};
use crate::project::test;
use crate::sandbox::Sandbox;
use crate::state::{self, StateStore};
use crate::tables::{Row, Rows};
use crate::telemetry::printable_json;

/// A case has no more of the earlier inputs.
const MAX_EARLIER_INPUTS: usize = 200;

/// The case that was written.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedCase {
    pub folder: PathBuf,
    pub inputs: usize,
    /// Whether the new version fails it. It may not, if the difference needs more state or is in a key or a header.
    pub shows_difference: bool,
}

/// The JSON of some rows, by the topic of their table and their key.
type NotedRows = Arc<Mutex<BTreeMap<(Arc<str>, Vec<u8>), Bytes>>>;

/// A table that notes the rows which are found in it.
struct NotingTable {
    topic: Arc<str>,
    rows: Arc<dyn Rows>,
    noted: NotedRows,
}

/// Fails if the folder has anything in it.
pub fn check_is_free(folder: &Path) -> Result<()> {
    let is_free = !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_free, "{} is not an empty folder; give --save a new one, such as test/from-traffic", folder.display());
    Ok(())
}

pub fn save(
    folder: &Path,
    versions: &[Version; 2],
    spool: &Spool,
    differing: &[Input],
    config: &Config,
    sandbox: &Sandbox,
) -> Result<SavedCase> {
    let mut inputs = earlier_inputs(versions, spool, differing)?;
    inputs.extend_from_slice(differing);
    inputs.sort_by_key(|input| input.number);
    // A script cannot say what is no JSON.
    inputs.retain(|input| decode_input(input, versions).is_some_and(|decoded| !decoded.value.is_string()));

    let mut case = SavedCase { folder: folder.into(), inputs: inputs.len(), shows_difference: false };
    if inputs.is_empty() {
        return Ok(case);
    }
    let cannot_write = || format!("cannot write a case in {}", folder.display());
    fs::create_dir_all(folder).with_context(cannot_write)?;
    fs::write(folder.join("script.yaml"), script(versions, &inputs)?).with_context(cannot_write)?;

    let [old, new] = versions.each_ref().map(|version| version.manifest.clone());
    test::update(folder, old, config, sandbox).with_context(cannot_write)?;
    case.shows_difference = !matches!(test::run(folder, new, config, sandbox), Ok(None));
    Ok(case)
}

/// The latest inputs before the last of `differing` that have a key of one of those, by which some state could go.
fn earlier_inputs(versions: &[Version; 2], spool: &Spool, differing: &[Input]) -> Result<Vec<Input>> {
    let with_state = Vec::from_iter(versions.iter().flat_map(|version| version.compiled.layout.parts_with_state()));
    let Some(last) = differing.last().filter(|_| !with_state.is_empty()) else { return Ok(Vec::new()) };
    let keying = with_state.iter().flat_map(|(_, part, _)| &part.keying).map(String::as_str);
    let fields = Vec::from_iter(keying.chain(["_id"]).flat_map(FieldPath::parse));

    let keys_of = |input: &Input| {
        let Some(decoded) = decode_input(input, versions) else { return Vec::new() };
        let json = decoded.value.to_string();
        let values =
            fields.iter().filter_map(|field| Some(object::as_key(field.find(json.as_bytes())?).as_bytes().to_vec()));
        values.chain(decoded.record.key.map(Vec::from)).collect()
    };
    let wanted = BTreeSet::from_iter(differing.iter().flat_map(keys_of));

    let mut earlier = VecDeque::new();
    for input in spool.inputs()?.take(last.number as usize) {
        let input = input?;
        if differing.iter().all(|it| it.number != input.number)
            && keys_of(&input).iter().any(|key| wanted.contains(key))
        {
            earlier.push_back(input);
        }
        if earlier.len() > MAX_EARLIER_INPUTS {
            earlier.pop_front();
        }
    }
    Ok(earlier.into())
}

/// It plays the inputs once more, to learn which rows they look up and how long their timers take.
fn script(versions: &[Version; 2], inputs: &[Input]) -> Result<String> {
    let start = inputs[0].time;
    let mut pair = Pair::start(versions, start, || Ok(StateStore::in_memory()))?;
    let noted = NotedRows::default();
    for (runner, version) in pair.runners.iter_mut().zip(versions) {
        let noting = version.compiled.tables.sources.iter().filter_map(|source| {
            let rows = runner.open_tables.find(source.name())?.clone();
            let table: Arc<dyn Rows> =
                Arc::new(NotingTable { topic: source.topic.clone(), rows, noted: noted.clone() });
            Some((source.name().to_owned(), table))
        });
        runner.open_tables = noting.collect();
    }

    let mut steps = Vec::new();
    let advance = |millis: i64| (millis > 0).then(|| ("advance", json!(format!("{millis}ms"))));
    for input in inputs {
        steps.extend(advance(input.time - pair.now()));
        pair.process(input)?;
        steps.extend(send(input, versions).map(|send| ("send", send)));
    }
    let before = pair.now();
    pair.run_out_the_clock()?;
    steps.extend(advance(pair.now() - before));

    let rows = std::mem::take(&mut *noted.lock()).into_iter().map(|((topic, key), row)| {
        let value: Value = serde_json::from_slice(&row).unwrap_or_default();
        ("send", json!({ "topic": *topic, "key": String::from_utf8_lossy(&key), "timestamp": start, "value": value }))
    });
    // JSON is YAML too.
    Ok(rows.chain(steps).map(|(action, step)| format!("- {action}: {}\n", printable_json(&step.to_string()))).collect())
}

fn send(input: &Input, versions: &[Version; 2]) -> Option<Value> {
    let decoded = decode_input(input, versions)?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let headers =
        Map::from_iter(decoded.record.headers.iter().map(|(name, value)| (text(name), value.map(text).into())));

    let mut send = json!({ "topic": *input.origin.topic, "key": decoded.record.key.as_deref().map(text), "timestamp": input.record.timestamp.unwrap_or(input.time) });
    if !headers.is_empty() {
        send["headers"] = headers.into();
    }
    send["value"] = decoded.value;
    Some(send)
}

impl Rows for NotingTable {
    fn get(&self, key: &[u8]) -> state::Result<Option<Row>> {
        let row = self.rows.get(key)?;
        if let Some(row) = &row {
            self.noted.lock().insert((self.topic.clone(), key.into()), row.json.clone());
        }
        Ok(row)
    }
}
