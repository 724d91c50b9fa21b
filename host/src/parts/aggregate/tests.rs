use serde_json::{Value, json};

use crate::config::Config;
use crate::manifest::Bundle;
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::{BatchInfo, CompiledApplication, TopicInfo};
use crate::sandbox::Sandbox;
use crate::state::{Memory, StateStore, Tables};
use crate::telemetry::Telemetry;

const BUDGET: usize = 1 << 20;
const LARGEST: usize = 100_000;

/// Gives what each batch of the second stage wrote, with each topic's name.
fn run(commands: impl Iterator<Item = (usize, &'static str, Value)>) -> Vec<Vec<(String, Record)>> {
    let (config, folder) = (Config::load_with(None, &Default::default()).unwrap(), tempfile::tempdir().unwrap());
    let telemetry = Telemetry::silent(&config);
    let commands: Vec<_> = commands.collect();
    // A guest takes seconds to compile, so it is declared only if it is needed.
    let declared = match commands.iter().any(|(_, name, _)| *name == "tick") {
        true => json!({"tick": {"reducer": ".state | .n += 1"}}),
        false => json!({}),
    };
    let part = json!({"type": "aggregate", "name": "p", "aggregateType": "t", "commands": declared});
    let manifest = json!({"application": "a", "version": "1", "limits": {"batchOutput": BUDGET}, "parts": [part]});
    let bundle = Bundle { manifest: "m".into(), files: [("m".into(), manifest.to_string().into())].into() };
    let sandbox = Sandbox::new(folder.path(), telemetry.runtime_logger()).unwrap();
    let compiled =
        CompiledApplication::load(bundle.load("".as_ref(), &config).unwrap(), &config, &sandbox, &telemetry).unwrap();
    let (topology, mut pipeline) = (&compiled.topology, compiled.start().unwrap());
    let topic = |end: &str| topology.ids().find(|&id| topology.topic(id).name.ends_with(end)).unwrap();
    let mut topic_info = vec![TopicInfo::default(); topology.topics.len()];
    for end in ["t-event", "t-event-full", "t-aggregate", "t-reply"] {
        topic_info[topic(end).0].largest = LARGEST;
    }
    let conditions =
        BatchInfo { topic_info: &topic_info, now: 1, on_probation: false, rekeying: &[], stopping: &false.into() };

    let mut process = |topic: TopicId, records: Vec<Record>, store: &mut Option<StateStore>| {
        let records: Vec<_> = (0..).zip(records).map(|(offset, record)| Incoming { offset, record }).collect();
        let (mut rest, mut batches) = (&records[..], Vec::<Vec<Outgoing>>::new());
        while !rest.is_empty() {
            let processed = pipeline.process(Partition { topic, number: 0 }, rest, store, &conditions).unwrap();
            rest = &rest[processed.count..];
            batches.push(processed.effects.records);
        }
        batches
    };
    let record = |(corr, (id, name, mut command)): (usize, (usize, &str, Value))| {
        let own = json!({"_id": id.to_string(), "_type": "t", "_command": name, "_corr": corr.to_string(), "_jwt": {"sub": "ann"}});
        command.as_object_mut().unwrap().extend(own.as_object().cloned().unwrap());
        Record { value: Some(command.to_string().into()), ..Record::default() }
    };
    let keyed = process(topic("t-command"), commands.into_iter().enumerate().map(record).collect(), &mut None);
    let keyed = keyed.into_iter().flatten().map(|outgoing| outgoing.record).collect();
    let mut store = Some(StateStore::new(Memory::default().open("", 0).unwrap().unwrap()).unwrap());
    let named = |outgoing: Outgoing| (topology.topic(outgoing.topic).name.to_string(), outgoing.record);
    let batches = process(topic("repartition"), keyed, &mut store);
    batches.into_iter().map(|batch| batch.into_iter().map(named).collect()).collect()
}

fn values(batches: &[Vec<(String, Record)>], topic: &str) -> Vec<Value> {
    let own = batches.iter().flatten().filter(|(name, _)| name.ends_with(topic));
    own.map(|(_, record)| serde_json::from_slice(record.value.as_ref().unwrap()).unwrap()).collect()
}

#[test]
fn no_batch_gives_more_than_the_budget() {
    for (instances, name) in [(1, "patch"), (40, "tick"), (40, "delete")] {
        let puts = (0..instances).map(|id| (id, "put", json!({"n": 0, "text": "x".repeat(10_000)})));
        let change = |n: usize| (n % instances, name, json!({"_ops": [{"op": "add", "path": "/n", "value": n + 1}]}));
        let batches = run(puts.chain((0..80).map(change)));
        let sizes: Vec<usize> = batches.iter().map(|batch| batch.iter().map(|(_, own)| own.size()).sum()).collect();
        assert!(sizes.iter().all(|&size| size <= BUDGET), "{name}: {sizes:?}");
        assert_eq!(values(&batches, "t-event").len(), instances + 80, "{name}");
    }
}

#[test]
fn a_change_with_too_many_operations_for_its_event_replaces_the_state() {
    let long = "n".repeat(30);
    let nested: Value = (0..2000).map(|n| (n.to_string(), 1)).collect();
    let shrinking = [(0, "put", json!({&long: nested})), (0, "put", json!({&long: {}}))];
    let events = values(&run(shrinking.into_iter()), "t-event");
    assert_eq!(
        events[1]["_ops"],
        json!([{"op": "replace", "path": "", "value": {&long: {}, "_id": "0", "_type": "t"}}])
    );
}

#[test]
fn a_command_too_large_to_repeat_gets_a_brief_reply() {
    let text = "x".repeat(LARGEST);
    let batches = run([(0, "put", json!({"text": text})), (0, "patch", json!({"text": text}))].into_iter());
    let replies = values(&batches, "t-reply");
    assert_eq!(replies.len(), 2);
    for (reply, cause) in replies.iter().zip(["max.message.bytes", "no `_ops`"]) {
        assert!(reply["_error"] == true && reply["_id"] == "0" && reply.get("text").is_none(), "{reply}");
        assert!(reply["exception"].as_str().unwrap().contains(cause), "{reply}");
    }
}
