//! One window part, a batch at a time. The simulation compares whole workers with a model.

use serde_json::{Value, json};

use crate::message::{NO_TIME, Partition, Record};
use crate::parts::dead_letter::DeadLetter;
use crate::parts::testing::{batch_info, compile, empty_store, find_topic, with_offsets};
use crate::parts::time::StoredTime;
use crate::parts::{Effects, Pipeline, TopicInfo, Work};
use crate::state::{Queue, StateStore};

const NOW: i64 = 10_000_000;

/// A window of a second by `$k` with no grace, and all that it has written.
struct Harness {
    pipeline: Pipeline,
    topic_info: Vec<TopicInfo>,
    store: Option<StateStore>,
    /// By the index of their topic.
    written: Vec<Vec<Record>>,
}

impl Harness {
    /// `fields` are added to the part's, or take their place.
    fn new(fields: Value) -> Self {
        let mut part = json!({
            "type": "window", "name": "w", "fromTopic": "events", "toTopic": "results", "toString": true,
            "by": "$k", "time": "$t", "size": "1s", "grace": 0,
        });
        part.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let compiled = compile(json!([part]), 64 << 20);
        let count = compiled.topology.topics.len();
        let topic_info = vec![TopicInfo::default(); count];
        Self {
            pipeline: compiled.start().unwrap(),
            topic_info,
            store: Some(empty_store()),
            written: vec![vec![]; count],
        }
    }

    /// Takes values through both stages. Each is JSON text, so that its numbers stay as they are written.
    fn send(&mut self, values: &[impl ToString]) {
        let record = |value: &dyn ToString| Record { value: Some(value.to_string().into()), ..Record::default() };
        self.read("events", &Vec::from_iter(values.iter().map(|value| record(value))));
        let repartitioned = self.take("repartition");
        self.read("repartition", &repartitioned);
    }

    fn read(&mut self, topic: &str, records: &[Record]) {
        let records = with_offsets(records);
        let mut done = 0;
        while done < records.len() {
            done += self.run(topic, Work::Records(&records[done..]));
        }
    }

    fn run(&mut self, topic: &str, work: Work) -> usize {
        let from = Partition { topic: find_topic(&self.pipeline.compiled.topology, topic), number: 0 };
        let store = if topic == "repartition" { &mut self.store } else { &mut None };
        let processed = self.pipeline.run(from, work, store, &batch_info(&self.topic_info, NOW)).unwrap();
        let Effects { records, .. } = processed.effects;
        records.into_iter().for_each(|outgoing| self.written[outgoing.topic.0].push(outgoing.record));
        processed.count
    }

    fn fire(&mut self, queue: Queue) -> Vec<Value> {
        while self.run("repartition", Work::due(queue)) > 0 {}
        self.take("results")
            .iter()
            .map(|record| serde_json::from_slice(record.value.as_ref().unwrap()).unwrap())
            .collect()
    }

    /// Closes all windows, and gives their results. Nothing may be left of them.
    fn close(&mut self) -> Vec<Value> {
        let store = self.store.as_mut().unwrap();
        let mut stored = StoredTime::read(store).unwrap();
        assert_eq!(std::mem::replace(&mut stored.time, NOW), NO_TIME);
        stored.write(store);

        let results = self.fire(Queue::RecordTime);
        let kept = self.store.as_mut().unwrap().changes().filter(|(key, value)| value.is_some() && key[0] != b'h');
        assert_eq!(kept.count(), 0);
        results
    }

    fn take(&mut self, topic: &str) -> Vec<Record> {
        std::mem::take(&mut self.written[find_topic(&self.pipeline.compiled.topology, topic).0])
    }

    fn errors(&mut self) -> Vec<String> {
        let error = |record: &Record| DeadLetter::read(record).unwrap().header("error").unwrap().to_owned();
        self.take("dead-letters").iter().map(error).collect()
    }
}

fn of_each_function() -> Harness {
    let functions = ["count", "sum", "min", "max", "avg", "first", "last"];
    let compute: Value = functions.into_iter().map(|name| (name, json!({name: "$x"}))).collect();
    Harness::new(json!({"compute": compute}))
}

fn with_x(x: &str) -> String {
    format!(r#"{{"k":"a","t":5,"x":{x}}}"#)
}

#[test]
fn decimals_are_exact_and_missing_values_are_left_out() {
    let mut harness = of_each_function();
    harness.send(&["0.1", "null", "0.20", "-1e-30", "1E+30", "-2e30"].map(with_x));
    harness.send(&[json!({"k": "b", "t": 5})]);

    let values: Vec<_> = harness.close().iter().map(|result| result["value"].to_string()).collect();
    let (nines, zeros) = ("9".repeat(30), "0".repeat(29));
    let sum = format!("-{nines}.7{}1", &zeros[1..]);
    let others = format!(r#""min":-2{zeros}0,"max":1{zeros}0,"avg":-2{zeros},"first":0.1,"last":-2e+30"#);
    assert_eq!(values[0], format!(r#"{{"count":5,"sum":{sum},{others}}}"#));
    assert_eq!(values[1], r#"{"count":0,"sum":0,"min":null,"max":null,"avg":null,"first":null,"last":null}"#);
}

#[test]
fn a_sum_of_cents_is_that_of_whole_numbers_in_any_order() {
    let random = &mut fastrand::Rng::with_seed(1);
    let mut harness = of_each_function();
    let cents: Vec<_> = (0..500).map(|_| random.i64(-1 << 50..1 << 50)).collect();
    let spell = |cents: &i64| match cents % 2 {
        0 => format!("{cents}e-2"),
        _ => format!("{}.{:02}", cents / 100, cents.abs() % 100),
    };
    harness.send(&Vec::from_iter(cents.iter().map(|cents| with_x(&spell(cents)))));

    let value = &harness.close()[0]["value"];
    let in_cents = |name: &str| crate::schema::scaled(value[name].to_string().as_bytes(), 2).ok().unwrap() as i64;
    assert_eq!(in_cents("sum"), cents.iter().sum::<i64>());
    assert_eq!([in_cents("min"), in_cents("max")], [*cents.iter().min().unwrap(), *cents.iter().max().unwrap()]);
}

#[test]
fn a_bad_message_fails_alone_and_says_why() {
    let mut harness = of_each_function();
    harness.send(&[
        with_x("1"),
        r#"{"t":5}"#.into(),
        r#"{"k":"a","t":"noon"}"#.into(),
        format!(r#"{{"k":"a","t":{}}}"#, NOW + 3_600_001),
        with_x(r#""2""#),
        with_x("1e999999999"),
        with_x("3"),
    ]);

    let errors = harness.errors();
    let causes =
        ["no $k to be grouped by", "$t is no time", "timeAhead", "$x is no number", "$x has more than 400 digits"];
    assert_eq!(errors.len(), causes.len());
    errors.iter().zip(causes).for_each(|(error, cause)| assert!(error.contains(cause), "{error}"));
    assert_eq!(harness.close()[0]["value"]["sum"], 4);
}

#[test]
fn groups_go_by_text_and_keep_their_type_at_any_length() {
    let mut harness = Harness::new(json!({"compute": {"n": "count"}}));
    let [long, other_long] = ["a", "b"].map(|end| json!("x".repeat(200) + end));
    let groups =
        [json!("7"), json!(7.0), json!({"a": "\""}), long.clone(), other_long.clone(), long.clone(), json!("")];
    harness.send(&groups.map(|group| json!({"k": group, "t": 5})));

    let results = harness.close();
    assert_eq!(results.len(), 5);
    for (id, count) in [(json!(7), 2), (json!({"a": "\""}), 1), (long, 2), (other_long, 1), (json!(""), 1)] {
        assert!(results.contains(&json!({"_id": id, "start": 0, "end": 1000, "value": {"n": count}})), "{id}");
    }
}

#[test]
fn a_message_that_its_windows_state_has_no_room_for_fails_and_changes_none() {
    let mut harness =
        Harness::new(json!({"every": "500ms", "compute": {"n": "count", "a": {"last": "$x"}, "b": {"last": "$x"}}}));
    let changelog = find_topic(&harness.pipeline.compiled.topology, "changelog");
    harness.topic_info[changelog.0].max_record_bytes = 2000;
    harness.send(&[json!({"k": "a", "t": 700, "x": 1}), json!({"k": "a", "t": 800, "x": "x".repeat(900)})]);

    assert!(harness.errors()[0].contains("max.message.bytes"));
    let values: Vec<_> = harness.close().into_iter().map(|result| result["value"].clone()).collect();
    assert_eq!(values, vec![json!({"n": 1, "a": 1, "b": 1}); 2]);
}

#[test]
fn a_result_that_cannot_be_written_is_replayed_as_a_result() {
    let mut harness = Harness::new(json!({"compute": {"n": "count"}}));
    let results = find_topic(&harness.pipeline.compiled.topology, "results");
    harness.topic_info[results.0].max_record_bytes = 1;
    harness.send(&[json!({"k": "a", "t": 5})]);
    assert!(harness.close().is_empty());

    harness.topic_info[results.0] = TopicInfo::default();
    let dead_letters = harness.take("dead-letters");
    harness.read("replay", &dead_letters);
    let [result] = &harness.take("results")[..] else { panic!("there must be one") };
    assert_eq!(result.value.as_deref().unwrap(), br#"{"_id":"a","start":0,"end":1000,"value":{"n":1}}"#);
    assert_eq!((result.key.as_deref(), result.timestamp), (Some(&b"a"[..]), Some(999)));
}

#[test]
fn a_reducer_gets_more_messages_than_a_batch_takes_and_one_that_fails_does_so_once() {
    let reducer = r#"if .message.t == 700 then error("no") else {seen: (.state.seen + [.message.t])} end"#;
    let mut harness = Harness::new(json!({"every": "500ms", "grace": "1s", "emit": "updates", "reducer": reducer}));
    let at = |time: i64| json!({"k": "a", "t": time});
    let seen = |outputs: Vec<Value>| Vec::from_iter(outputs.into_iter().map(|output| output["value"]["seen"].clone()));
    let in_both_windows = |from: i64| vec![Value::from_iter((from..1000).filter(|&time| time != 700)); 2];

    harness.send(&Vec::from_iter((600..1000).rev().map(at)));
    assert_eq!(seen(harness.fire(Queue::Updates)), in_both_windows(600));
    assert!(harness.fire(Queue::Updates).is_empty() && harness.errors().is_empty());

    harness.send(&[at(599)]);
    assert_eq!(seen(harness.fire(Queue::Updates)), in_both_windows(599));
    assert_eq!(seen(harness.close()), in_both_windows(599));
    assert_eq!(harness.errors().len(), 1);
}

#[test]
fn a_window_whose_messages_have_all_failed_gives_nothing() {
    let mut harness = Harness::new(json!({"reducer": "[1]"}));
    harness.send(&[json!({"k": "a", "t": 5})]);
    assert!(harness.close().is_empty());
    assert!(harness.errors()[0].contains("the reducer's result"));
}
