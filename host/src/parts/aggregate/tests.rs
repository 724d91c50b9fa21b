//! What an aggregate does when its batches or its records would be too large.

use serde_json::{Value, json};

use crate::message::{Outgoing, Partition, Record, TopicId};
use crate::parts::testing::{batch_info, compile, empty_store, find_topic, with_offsets};
use crate::parts::{Pipeline, TopicInfo};
use crate::state::StateStore;

const BUDGET: usize = 1 << 20;
/// The largest record that the aggregate's output topics take.
const LARGEST: usize = 100_000;

/// A command for the aggregate `t`.
struct TestCommand {
    instance: usize,
    name: &'static str,
    fields: Value,
}

/// A record that the second stage wrote.
struct Written {
    topic: String,
    record: Record,
}

fn command(instance: usize, name: &'static str, fields: Value) -> TestCommand {
    TestCommand { instance, name, fields }
}

fn to_record(command: TestCommand, corr: usize) -> Record {
    let mut value = command.fields;
    value["_id"] = json!(command.instance.to_string());
    value["_type"] = json!("t");
    value["_command"] = json!(command.name);
    value["_corr"] = json!(corr.to_string());
    value["_jwt"] = json!({"sub": "ann"});
    Record { value: Some(value.to_string().into()), ..Record::default() }
}

/// Takes commands through both stages, and gives what each batch of the second wrote.
fn run(commands: impl IntoIterator<Item = TestCommand>) -> Vec<Vec<Written>> {
    let commands: Vec<_> = commands.into_iter().collect();
    // A guest takes seconds to compile, so it is declared only if it is needed.
    let needs_guest = commands.iter().any(|command| command.name == "tick");
    let declared = if needs_guest { json!({"tick": {"reducer": ".state | .n += 1"}}) } else { json!({}) };
    let compiled =
        compile(json!([{"type": "aggregate", "name": "p", "aggregateType": "t", "commands": declared}]), BUDGET);
    let topology = &compiled.topology;
    let mut pipeline = compiled.start().unwrap();
    let mut topic_info = vec![TopicInfo::default(); topology.topics.len()];
    for ending in ["t-event", "t-event-full", "t-aggregate", "t-reply"] {
        topic_info[find_topic(topology, ending).0].max_record_bytes = LARGEST;
    }

    let records: Vec<_> = commands.into_iter().enumerate().map(|(corr, command)| to_record(command, corr)).collect();
    let first_stage = process_all(&mut pipeline, find_topic(topology, "t-command"), &records, None, &topic_info);

    let records: Vec<_> = first_stage.into_iter().flatten().map(|outgoing| outgoing.record).collect();
    let topic = find_topic(topology, "repartition");
    let second_stage = process_all(&mut pipeline, topic, &records, Some(empty_store()), &topic_info);

    let named = |Outgoing { topic, record, .. }| Written { topic: topology.topic(topic).name.to_string(), record };
    second_stage.into_iter().map(|batch| batch.into_iter().map(named).collect()).collect()
}

/// Gives what each batch wrote.
fn process_all(
    pipeline: &mut Pipeline,
    topic: TopicId,
    records: &[Record],
    mut store: Option<StateStore>,
    topic_info: &[TopicInfo],
) -> Vec<Vec<Outgoing>> {
    let info = batch_info(topic_info, 1);
    let records = with_offsets(records);
    let mut rest = &records[..];
    let mut batches = Vec::new();
    while !rest.is_empty() {
        let processed = pipeline.process(Partition { topic, number: 0 }, rest, &mut store, &info).unwrap();
        rest = &rest[processed.count..];
        batches.push(processed.effects.records);
    }
    batches
}

/// The values that were written to the topic whose name has this ending.
fn values(batches: &[Vec<Written>], ending: &str) -> Vec<Value> {
    let in_topic = batches.iter().flatten().filter(|written| written.topic.ends_with(ending));
    in_topic.map(|written| serde_json::from_slice(written.record.value.as_ref().unwrap()).unwrap()).collect()
}

#[test]
fn no_batch_gives_more_than_the_budget() {
    for (instances, name) in [(1, "patch"), (40, "tick"), (40, "delete")] {
        let puts = (0..instances).map(|id| command(id, "put", json!({"n": 0, "text": "x".repeat(10_000)})));
        let change =
            |n: usize| command(n % instances, name, json!({"_ops": [{"op": "add", "path": "/n", "value": n + 1}]}));
        let batches = run(puts.chain((0..80).map(change)));
        let sizes: Vec<usize> =
            batches.iter().map(|batch| batch.iter().map(|written| written.record.size()).sum()).collect();
        assert!(sizes.iter().all(|&size| size <= BUDGET), "{name}: {sizes:?}");
        assert_eq!(values(&batches, "t-event").len(), instances + 80, "{name}");
    }
}

#[test]
fn a_change_with_too_many_operations_for_its_event_replaces_the_state() {
    let long = "n".repeat(30);
    let nested: Value = (0..2000).map(|n| (n.to_string(), 1)).collect();
    let shrinking = [command(0, "put", json!({&long: nested})), command(0, "put", json!({&long: {}}))];
    let events = values(&run(shrinking), "t-event");
    assert_eq!(
        events[1]["_ops"],
        json!([{"op": "replace", "path": "", "value": {&long: {}, "_id": "0", "_type": "t"}}])
    );
}

#[test]
fn a_command_too_large_to_repeat_gets_a_brief_reply() {
    let text = "x".repeat(LARGEST);
    let batches = run([command(0, "put", json!({"text": text})), command(0, "patch", json!({"text": text}))]);
    let replies = values(&batches, "t-reply");
    assert_eq!(replies.len(), 2);
    for (reply, cause) in replies.iter().zip(["max.message.bytes", "no `_ops`"]) {
        assert!(reply["_error"] == true && reply["_id"] == "0" && reply.get("text").is_none(), "{reply}");
        assert!(reply["exception"].as_str().unwrap().contains(cause), "{reply}");
    }
}
