//! Real workers and parts on a model of Kafka that fails at random, from a seed.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use serde_json::{Value, json};

use super::*;
use crate::config::Config;
use crate::kafka::{Committed, Now, Polled};
use crate::manifest::Bundle;
use crate::message::{Outgoing, Record, TopicId};
use crate::parts::{Revision, TopicFacts, partition_of};
use crate::runtime::Release;
use crate::runtime::desk::Handover;
use crate::sandbox::Sandbox;
use crate::state::Memory;
use crate::telemetry::Telemetry;

const PARTITIONS: i32 = 2;
const WORKERS: usize = 2;
/// The model refuses a record that holds this, once it is outside weir's own topics.
const POISON: &[u8] = b"poison";

struct Cluster {
    topology: Arc<Topology>,
    random: fastrand::Rng,
    /// One call in so many fails. With 0, none does.
    odds: u32,
    /// A commit may take effect and yet seem to fail.
    has_unknown_outcomes: bool,
    now: Now,
    /// An aborted record or a marker leaves a gap.
    logs: BTreeMap<Partition, Vec<Option<Record>>>,
    offsets: BTreeMap<Partition, Committed>,
    owners: BTreeMap<Partition, usize>,
}

impl Cluster {
    fn happens(&mut self) -> bool {
        self.odds > 0 && self.random.u32(..self.odds) == 0
    }

    fn maybe_fail(&mut self) -> Result<()> {
        match (self.happens(), self.random.bool()) {
            (false, _) => Ok(()),
            (true, true) => Err(Failure::Aborted("simulated".into())),
            (true, false) => Err(Failure::Broken("simulated".into())),
        }
    }

    fn append(&mut self, Outgoing { topic, partition, record }: Outgoing, is_visible: bool) -> (Partition, i64) {
        let number = partition.unwrap_or_else(|| partition_of(record.key.as_deref().unwrap_or_default(), PARTITIONS));
        let log = self.logs.entry(Partition { topic, number }).or_default();
        log.push(is_visible.then_some(record));
        (Partition { topic, number }, log.len() as i64)
    }

    fn fetch(&mut self, partition: Partition, from: i64) -> Batch {
        let log = self.logs.entry(partition).or_default();
        let next = (log.len() as i64).min(from + self.random.i64(1..8));
        let records =
            (from..next).filter_map(|offset| Some(Incoming { offset, record: log[offset as usize].clone()? }));
        Batch { partition, records: records.collect(), next }
    }

    fn values(&self, name: &str) -> Vec<Value> {
        let topic = self.topology.find(name).unwrap();
        let records = self
            .logs
            .iter()
            .filter(|(partition, _)| partition.topic == topic)
            .flat_map(|(_, log)| log.iter().flatten());
        records.map(|record| serde_json::from_slice(record.value.as_ref().unwrap()).unwrap()).collect()
    }
}

struct Client {
    cluster: Rc<RefCell<Cluster>>,
    id: usize,
    facts: Vec<TopicFacts>,
    /// Each with where it fetches, and whether it is paused.
    assigned: BTreeMap<Partition, (Option<i64>, bool)>,
    sent: Vec<Outgoing>,
}

impl Client {
    fn is_fenced(&self) -> bool {
        self.assigned.keys().any(|partition| self.cluster.borrow().owners.get(partition) != Some(&self.id))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.cluster.borrow_mut().owners.retain(|_, owner| *owner != self.id);
    }
}

impl Broker for Client {
    fn now(&self) -> Now {
        self.cluster.borrow().now
    }

    fn facts(&self) -> &[TopicFacts] {
        &self.facts
    }

    fn poll(&mut self, _: Duration) -> Result<Polled> {
        let is_fenced = self.is_fenced();
        let cluster = &mut *self.cluster.borrow_mut();
        cluster.now = Now { instant: cluster.now.instant + Duration::from_millis(15), millis: cluster.now.millis + 15 };
        cluster.maybe_fail()?;
        let mut polled = Polled::default();
        for (partition, (position, is_paused)) in &mut self.assigned {
            if *is_paused && cluster.random.u8(..4) > 0 {
                continue;
            }
            let batch =
                cluster.fetch(*partition, position.unwrap_or(cluster.offsets.get(partition).map_or(0, |at| at.offset)));
            *position = Some(batch.next);
            polled.batches.push(batch);
        }
        let inputs =
            cluster.topology.ids().filter(|&id| cluster.topology.topic(id).is_read).collect::<Vec<_>>().into_iter();
        let inputs = inputs.flat_map(|topic| (0..PARTITIONS).map(move |number| Partition { topic, number }));
        let free: Vec<_> =
            inputs.filter(|partition| !cluster.owners.contains_key(partition) && cluster.random.bool()).collect();
        // A worker that has been put out of the group may go on for a while before it hears of it.
        polled.rebalance = if is_fenced {
            (cluster.random.u8(..8) == 0).then(|| Rebalance::Lost(self.assigned.keys().copied().collect()))
        } else if cluster.happens() {
            cluster.owners.retain(|_, owner| *owner != self.id);
            None
        } else if cluster.happens() {
            Some(Rebalance::Revoked(self.assigned.keys().copied().filter(|_| cluster.random.bool()).collect()))
        } else {
            cluster.owners.extend(free.iter().map(|partition| (*partition, self.id)));
            (!free.is_empty()).then_some(Rebalance::Assigned(free))
        };
        Ok(polled)
    }

    fn accept(&mut self, rebalance: &Rebalance) -> Result<()> {
        match rebalance {
            Rebalance::Assigned(partitions) => {
                self.assigned.extend(partitions.iter().map(|partition| (*partition, (None, true))))
            }
            Rebalance::Revoked(partitions) | Rebalance::Lost(partitions) => {
                self.assigned.retain(|partition, _| !partitions.contains(partition));
                self.cluster
                    .borrow_mut()
                    .owners
                    .retain(|partition, owner| *owner != self.id || !partitions.contains(partition));
            }
        }
        Ok(())
    }

    fn set_paused(&mut self, partitions: &[Partition], paused: bool) -> Result<()> {
        partitions.iter().for_each(|partition| self.assigned.get_mut(partition).unwrap().1 = paused);
        Ok(())
    }

    fn seek(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        offsets.iter().for_each(|(partition, offset)| self.assigned.get_mut(partition).unwrap().0 = Some(*offset));
        Ok(())
    }

    fn committed(&mut self, partition: Partition) -> Result<Option<Committed>> {
        let cluster = &mut *self.cluster.borrow_mut();
        Ok((!cluster.happens()).then(|| cluster.offsets.get(&partition).copied().unwrap_or_default()))
    }

    fn send(&mut self, outgoing: &Outgoing) -> Result<()> {
        self.sent.push(outgoing.clone());
        let cluster = &mut *self.cluster.borrow_mut();
        if cluster.random.u8(..16) == 0 { cluster.maybe_fail() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<Vec<(Partition, i64)>> {
        let cluster = &mut *self.cluster.borrow_mut();
        cluster.maybe_fail()?;
        let is_poison = |sent: &&Outgoing| {
            cluster.topology.topic(sent.topic).role == Role::Named
                && memchr::memmem::find(sent.record.value.as_ref().unwrap(), POISON).is_some()
        };
        if let Some(refused) = self.sent.iter().find(is_poison) {
            return Err(Failure::Refused { topic: refused.topic, reason: "simulated".into() });
        }
        let mut ends = BTreeMap::new();
        for (topic, number) in self.sent.iter().filter_map(|sent| Some((sent.topic, sent.partition?))) {
            let partition = Partition { topic, number };
            *ends.entry(partition).or_insert(cluster.logs.get(&partition).map_or(0, Vec::len) as i64) += 1;
        }
        Ok(ends.into_iter().collect())
    }

    fn commit(&mut self, offsets: &[(Partition, i64)]) -> Result<bool> {
        assert!(!offsets.is_empty(), "nothing would fence this transaction");
        let is_fenced = self.is_fenced();
        let cluster = &mut *self.cluster.borrow_mut();
        match (cluster.topology.exactly_once, is_fenced || cluster.happens()) {
            (true, true) => return Err(Failure::Aborted("fenced".into())),
            (_, is_refused) => {
                let written: BTreeSet<_> = self.sent.drain(..).map(|sent| cluster.append(sent, true).0).collect();
                written.iter().for_each(|partition| cluster.logs.entry(*partition).or_default().push(None));
                if is_refused {
                    return Ok(false);
                }
            }
        }
        cluster
            .offsets
            .extend(offsets.iter().map(|&(partition, offset)| (partition, Committed { offset, had_state: true })));
        if cluster.has_unknown_outcomes && cluster.happens() {
            Err(Failure::Broken("timed out".into()))
        } else {
            Ok(true)
        }
    }

    fn abort(&mut self) -> Result<()> {
        self.sent.drain(..).for_each(|sent| _ = self.cluster.borrow_mut().append(sent, false));
        Ok(())
    }

    fn extent(&mut self, partition: Partition) -> Result<Range<i64>> {
        Ok(0..self.cluster.borrow().logs.get(&partition).map_or(0, Vec::len) as i64)
    }

    fn read(&mut self, partition: Partition, from: i64) -> Result<Batch> {
        Ok(self.cluster.borrow_mut().fetch(partition, from))
    }

    fn stop_reading(&mut self) {}

    fn trim(&mut self, _: &[(Partition, i64)]) {}
}

/// Runs the parts on `inputs` through failures, and then in calm. Gives the cluster and the counts.
fn simulate(seed: u64, parts: Value, topic: &str, inputs: &[Value]) -> (Cluster, BTreeMap<String, u64>) {
    let (mut config, folder) = (Config::load_with(None, &Default::default()).unwrap(), tempfile::tempdir().unwrap());
    config.traces.topic = Some("traces".into());
    let telemetry = Telemetry::silent(&config);
    let manifest = json!({"application": "a", "version": "1", "parts": parts}).to_string();
    let bundle = Bundle { manifest: "m".into(), files: [("m".into(), manifest.into())].into() };
    let sandbox = Sandbox::new(folder.path(), telemetry.runtime_logger()).unwrap();
    let revision = Revision::load(bundle.load("".as_ref(), &config).unwrap(), &config, &sandbox, &telemetry).unwrap();
    let topology = revision.topology.clone();
    let cluster = Rc::new(RefCell::new(Cluster {
        topology: topology.clone(),
        random: fastrand::Rng::with_seed(seed),
        odds: 60,
        has_unknown_outcomes: seed % 2 == 1,
        now: Now { instant: Instant::now(), millis: 1_000_000 },
        logs: BTreeMap::new(),
        offsets: BTreeMap::new(),
        owners: BTreeMap::new(),
    }));

    let (logger, desk) = (telemetry.runtime_logger(), Desk::new(Arc::default()));
    let tables: [Memory; WORKERS] = Default::default();
    let metrics = &*telemetry.metrics;
    let around = tables.each_ref().map(|tables| Surroundings {
        topology: &topology,
        desk: &desk,
        tables,
        spans: None,
        metrics,
        logger: &logger,
        commit_interval: None,
    });
    let mut serial = 0..;
    let mut connect = |place: usize| {
        let release = Release { number: 1, bundle: String::new(), revision: revision.clone() };
        let handover = Handover { release, pipeline: revision.start().unwrap(), on_probation: false };
        let succession = Box::leak(Box::new(Succession::new(handover, Duration::ZERO, Default::default())));
        let facts = vec![TopicFacts { partitions: PARTITIONS, ..TopicFacts::default() }; topology.topics.len()];
        Worker::new(
            Client {
                cluster: cluster.clone(),
                id: serial.next().unwrap(),
                facts,
                assigned: BTreeMap::new(),
                sent: Vec::new(),
            },
            &around[place],
            succession,
        )
    };
    let mut workers: [_; WORKERS] = std::array::from_fn(&mut connect);
    let topic: TopicId = topology.find(topic).unwrap();
    for step in 0..inputs.len() * 4 + 1200 {
        if let Some(input) = inputs.get(step / 4).filter(|_| step % 4 == 0) {
            let key = Some(input["_id"].to_string().into());
            let record =
                Record { key, value: Some(input.to_string().into()), timestamp: Some(1_000_000), ..Record::default() };
            cluster.borrow_mut().append(Outgoing { topic, partition: None, record }, true);
        }
        if step == inputs.len() * 4 + 100 {
            cluster.borrow_mut().odds = 0;
        }
        let place = cluster.borrow_mut().random.usize(..WORKERS);
        match workers[place].turn() {
            Ok(()) => {}
            Err(Failure::Broken(_)) => workers[place] = connect(place),
            Err(other) => panic!("seed {seed}: {other:?}"),
        }
    }
    drop(workers);
    let points =
        telemetry.metrics.points().into_iter().filter(|point| point.instrument.name == instruments::MESSAGES.name);
    (
        Rc::into_inner(cluster).unwrap().into_inner(),
        points.map(|point| (point.label("part").unwrap().into(), point.value)).collect(),
    )
}

/// Every seventeenth is refused by the broker.
fn inputs(fields: impl Fn(u64) -> Value) -> Vec<Value> {
    let input = |n: u64| {
        let mut input = fields(n);
        (input["_id"], input["n"]) = (format!("id-{}", n % 5).into(), n.into());
        input["_corr"] = uuid::Uuid::from_u128(u128::from(n + 1) << 64).to_string().into();
        input["note"] = if n % 17 == 16 { "poison" } else { "fine" }.into();
        input
    };
    (0..100).map(input).collect()
}

#[test]
fn an_aggregate_applies_each_command_once_whatever_fails() {
    let commands = inputs(|_| json!({"_type": "t", "_command": "put", "_jwt": {"sub": "system"}}));
    let (good, poisoned): (Vec<_>, Vec<_>) = commands.iter().partition(|command| command["note"] == "fine");
    for seed in 0..40 {
        let (cluster, counts) =
            simulate(seed, json!([{"type": "aggregate", "name": "p", "aggregateType": "t"}]), "t-command", &commands);
        let states = cluster.values("t-aggregate");
        for id in (0..5).map(|id| format!("id-{id}")) {
            let seen: Vec<_> = states
                .iter()
                .filter(|state| state["_id"] == id)
                .map(|state| (state["_seq"].as_u64().unwrap(), &state["n"]))
                .collect();
            let expected: Vec<_> =
                (0..).zip(good.iter().filter(|command| command["_id"] == id).map(|command| &command["n"])).collect();
            assert_eq!(seen, expected, "seed {seed}");
        }
        assert_eq!(cluster.values("weir.json-streams.a.dead-letters").len(), poisoned.len(), "seed {seed}");
        assert_eq!(cluster.values("traces").len(), 2 * commands.len(), "seed {seed}");
        let counted = (counts["p.command.put"] as usize, counts["p.event.put"] as usize);
        match cluster.has_unknown_outcomes {
            true => assert!(counted.0 <= commands.len() && counted.1 <= good.len(), "seed {seed}: {counts:?}"),
            false => assert_eq!(counted, (commands.len(), good.len()), "seed {seed}"),
        }
    }
}

#[test]
fn at_least_once_loses_nothing_and_counts_each_input_once() {
    let messages = inputs(|_| json!({}));
    let numbers = |values: &[Value]| values.iter().map(|value| value["n"].as_u64().unwrap()).collect::<BTreeSet<_>>();
    for seed in (0..40).step_by(2) {
        let (cluster, counts) = simulate(
            seed,
            json!([{"type": "stream", "name": "p", "fromTopic": "in", "toTopic": "out"}]),
            "in",
            &messages,
        );
        let (passed, failed) =
            (numbers(&cluster.values("out")), numbers(&cluster.values("weir.json-streams.a.dead-letters")));
        assert_eq!(failed, (16..100).step_by(17).collect(), "seed {seed}");
        assert_eq!(passed, &numbers(&messages) - &failed, "seed {seed}");
        assert_eq!((counts["p.in"], counts["p.out"]), (100, passed.len() as u64), "seed {seed}");
    }
}
