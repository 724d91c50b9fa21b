//! One seed's run: two hosts get inputs while things fail and change, and then finish with no more failures.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::collector::Collector;
use super::event::Event;
use super::host::{Deployment, Host, Version};
use super::kafka_model::{KafkaModel, START_MILLIS};
use super::log::Log;
use crate::config::Config;
use crate::layout::{CommittedBy, GroupOffset};
use crate::manifest::{self, Bundle, Manifest};
use crate::message::Record;
use crate::parts::CompiledApplication;
use crate::runtime::{Revision, State};
use crate::sandbox::Sandbox;
use crate::telemetry::{Instrument, Point, Telemetry};

pub const DEAD_LETTERS: &str = "weir.json-streams.a.dead-letters";
/// One call to Kafka in so many fails.
pub const FAULT_ODDS: u32 = 100;

const HOSTS: usize = 2;
const STEPS_PER_INPUT: usize = 8;
const STEP_TIME: Duration = Duration::from_millis(15);
const SLOW_STEP_TIME: Duration = Duration::from_millis(60);

/// An event follows one input in this many.
const EVENT_ODDS: u8 = 6;
/// A burst of inputs, with no steps between them, follows one input in this many.
const BURST_ODDS: u8 = 40;
const MAX_BURST: usize = 30;
/// A host hears of a deployment in one of its steps in this many.
const HEARING_ODDS: u8 = 6;

/// A run has finished once nothing has been written for this many steps, in which every timer has gone off.
const QUIET_STEPS: usize = 120;
/// So that the timers do go off, the clock jumps this far once in so many quiet steps.
const QUIET_JUMP: Duration = Duration::from_secs(6);
const QUIET_STEPS_PER_JUMP: usize = 10;
/// How many steps a worker is left to wait for an answer that the collector has lost.
const STEPS_PER_COLLECTOR_CHECK: usize = 500;
const MAX_FINISHING_STEPS: usize = 20_000;

/// All seeds share one sandbox.
static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let folder: PathBuf = std::env::current_exe().unwrap().with_file_name("simulation");
    Sandbox::new(&folder, Telemetry::silent(&config()).runtime_logger()).unwrap()
});
/// One compilation of each manifest is kept alive, so that the sandbox keeps its code for the next seed.
static KEPT_COMPILED: Mutex<Vec<Arc<CompiledApplication>>> = Mutex::new(Vec::new());

/// The seeds that `WEIR_SEEDS` asks for, or else the usual ones.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("WEIR_SEEDS") else { return usual };
    let (first, end) = text.split_once("..").expect("a range such as 7..8");
    first.parse().unwrap()..end.parse().unwrap()
}

fn config() -> Config {
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT".to_owned(), "http://127.0.0.1:1".to_owned())].into();
    let mut config = Config::load_with(None, &variables).unwrap();
    config.traces.topic = Some("traces".into());
    config
}

/// The hosts, Kafka and the collector of one run.
pub struct World {
    pub seed: u64,
    pub model: Rc<RefCell<KafkaModel>>,
    pub collector: Arc<Collector>,
    /// The `n` of each input that Kafka deleted, perhaps before it was read.
    pub deleted: BTreeSet<u64>,
    pub rollbacks: usize,
    telemetry: Telemetry,
    config: Config,
    versions: Vec<Version>,
    /// The index of the version that was last deployed.
    deployed: usize,
    hosts: Vec<Host>,
    /// The hosts that have yet to hear of the latest deployment, by their index.
    unheard: BTreeMap<usize, Deployment>,
}

// Setting up.
impl World {
    /// One call to Kafka in `fault_odds` fails. With 0, none does.
    pub fn new(seed: u64, fault_odds: u32) -> Self {
        let mut model = KafkaModel::new(seed);
        model.fault_odds = fault_odds;
        model.has_unknown_outcomes = seed % 2 == 1;
        let config = config();
        Self {
            seed,
            model: Rc::new(RefCell::new(model)),
            collector: Arc::default(),
            deleted: BTreeSet::new(),
            rollbacks: 0,
            telemetry: Telemetry::silent(&config),
            config,
            versions: Vec::new(),
            deployed: 0,
            hosts: Vec::new(),
            unheard: BTreeMap::new(),
        }
    }

    /// Adds a version of the application `a`. The first one is deployed.
    pub fn add_version(&mut self, mut manifest: Value, group_id_suffix: Option<&str>) {
        manifest["application"] = json!("a");
        manifest["version"] = json!("1");
        self.config.group_id_suffix = group_id_suffix.map(Into::into);
        let bundle = Bundle { manifest: "m".into(), files: [("m".into(), manifest.to_string().into())].into() };
        self.add_manifest(bundle.load("".as_ref(), &self.config).unwrap());
    }

    /// Deploys the converter in place of an application.
    pub fn add_converter(&mut self) {
        self.add_manifest(manifest::converter(&manifest::Disk, &self.config).unwrap().unwrap());
    }

    fn add_manifest(&mut self, manifest: Manifest) {
        let revision = self.compile(&manifest, &self.telemetry);
        let silent = self.compile(&manifest, &Telemetry::silent(&self.config));
        let mut kept = KEPT_COMPILED.lock();
        if kept.iter().all(|compiled| compiled.manifest.shown != manifest.shown) {
            kept.push(silent.compiled.clone());
        }

        // A worker makes weir's own topics itself.
        for topic in revision.compiled.topology.topics.iter().filter(|topic| !topic.name.starts_with("weir.")) {
            self.model.borrow_mut().ensure_topic(&topic.name);
        }

        self.versions.push(Version { revision, silent });
        while self.hosts.len() < HOSTS {
            self.hosts.push(Host::new(&self.model, &self.telemetry, self.collector.clone(), self.versions[0].clone()));
        }
    }

    /// The revision's number is the index that its version is about to get.
    fn compile(&self, manifest: &Manifest, telemetry: &Telemetry) -> Revision {
        Revision {
            number: self.versions.len() as u64,
            files: None,
            bundle: String::new(),
            compiled: CompiledApplication::load_offline(manifest.clone(), &self.config, &SANDBOX, telemetry).unwrap(),
        }
    }
}

// Running.
impl World {
    /// Sends the inputs, each to its topic, while some of these events happen.
    pub fn play(&mut self, inputs: &[(&str, Value)], events: &[Event]) {
        let mut burst_left = 0;
        for (topic, input) in inputs {
            self.send_input(topic, input);
            if burst_left > 0 {
                burst_left -= 1;
                continue;
            }

            let event = self.play_round(events);
            if matches!(event, Some(Event::Recreation(_))) || self.draw_one_in(BURST_ODDS) {
                burst_left = self.draw_below(MAX_BURST);
            }
        }
    }

    /// Sends all the inputs before any is read. Then the same happens as in [`play`](Self::play).
    pub fn play_backlog(&mut self, inputs: &[(&str, Value)], events: &[Event]) {
        for (topic, input) in inputs {
            self.send_input(topic, input);
        }
        for _ in inputs {
            self.play_round(events);
        }
    }

    /// Takes the steps that go with one input, and gives the event that has followed them, if any.
    fn play_round(&mut self, events: &[Event]) -> Option<Event> {
        for _ in 0..STEPS_PER_INPUT {
            self.step();
        }
        self.draw_event(events).inspect(|&event| self.cause(event))
    }

    /// As [`finish`](Self::finish), for an application whose marks never let it come to rest.
    pub fn finish_after(&mut self, duration: Duration) -> Option<String> {
        self.model.borrow_mut().fault_odds = 0;
        for _ in 0..duration.as_millis() / SLOW_STEP_TIME.as_millis() {
            self.model.borrow_mut().advance_time(SLOW_STEP_TIME - STEP_TIME);
            self.step();
        }
        self.hosts.iter().find_map(|host| host.stop_reason.clone())
    }

    /// Ends the failures, and runs until nothing more happens. Returns the reason if a host has stopped.
    pub fn finish(&mut self) -> Option<String> {
        self.model.borrow_mut().fault_odds = 0;
        self.collector.drops_next.store(false, SeqCst);

        let mut quiet_steps = 0;
        for step in 1..=MAX_FINISHING_STEPS {
            let written_before = self.total_offsets();
            self.step();
            if let Some(reason) = self.hosts.iter().find_map(|host| host.stop_reason.clone()) {
                return Some(reason);
            }

            let is_quiet = self.do_all_run_the_latest() && self.total_offsets() == written_before;
            quiet_steps = if is_quiet { quiet_steps + 1 } else { 0 };
            if quiet_steps > QUIET_STEPS {
                return None;
            }
            if (quiet_steps + 1).is_multiple_of(QUIET_STEPS_PER_JUMP) {
                self.model.borrow_mut().advance_time(QUIET_JUMP);
            }

            // A worker waits for the collector's answer until something else drops its pending commit.
            if step.is_multiple_of(STEPS_PER_COLLECTOR_CHECK) && self.hosts.iter().any(Host::awaits_collector) {
                self.begin_rebalances();
            }
        }
        let health: Vec<_> = self.hosts.iter().map(Host::health).collect();
        panic!("seed {}: it does not come to rest: {health:?}", self.seed);
    }

    /// Deploys the version with this index. Each host hears of it in its own time.
    pub fn deploy(&mut self, version: usize, deployment: Deployment) {
        self.deployed = version;
        self.unheard = (0..HOSTS).map(|host| (host, deployment)).collect();
    }

    fn send_input(&mut self, topic: &str, input: &Value) {
        let record = Record {
            key: Some(input["_id"].to_string().into()),
            value: Some(input.to_string().into()),
            timestamp: Some(START_MILLIS),
            ..Record::default()
        };
        let partition = (topic.to_owned(), KafkaModel::partition_by_key(&record));
        self.model.borrow_mut().append(&partition, record, None).unwrap();
    }

    /// Has one of the hosts take a step.
    fn step(&mut self) {
        self.model.borrow_mut().advance_time(STEP_TIME);
        let host = self.draw_below(HOSTS);

        if let Some(&deployment) = self.unheard.get(&host)
            && self.draw_one_in(HEARING_ODDS)
        {
            self.unheard.remove(&host);
            self.hosts[host].deploy(&self.versions[self.deployed], deployment);
        }

        self.hosts[host].step(&self.versions);
        if let Some(rollback) = self.hosts[host].take_rollback() {
            self.rollbacks += 1;
            self.deploy(rollback.to.number as usize, Deployment::Rollback);
        }
    }

    fn do_all_run_the_latest(&self) -> bool {
        let mut states = self.hosts.iter().map(|host| host.health().map(|health| health.state));
        self.unheard.is_empty() && states.all(|state| matches!(state, Some(State::Running | State::Failing)))
    }

    fn draw_one_in(&self, odds: u8) -> bool {
        self.model.borrow_mut().draw_one_in(odds)
    }

    fn draw_below(&self, end: usize) -> usize {
        self.model.borrow_mut().random.usize(..end)
    }

    /// Mostly returns `None`.
    fn draw_event(&self, events: &[Event]) -> Option<Event> {
        let event = *self.model.borrow_mut().random.choice(events)?;
        if self.draw_one_in(EVENT_ODDS) { Some(event) } else { None }
    }
}

// Making events happen.
impl World {
    fn cause(&mut self, event: Event) {
        let host = self.draw_below(HOSTS);
        match event {
            Event::Crash => self.hosts[host].crash(),
            Event::LostDisk => {
                self.hosts[host].crash();
                self.hosts[host].tables = Arc::default();
            }
            Event::Expulsion => self.expel_some_member(),
            Event::TimePasses => self.model.borrow_mut().advance_time(Duration::from_secs(31)),
            Event::Deploy => self.deploy(self.draw_below(self.versions.len()), Deployment::OnProbation),
            Event::LostGroup => self.model.borrow_mut().groups.clear(),
            Event::Rewind => self.rewind_groups(),
            Event::LostPositions => {
                let topology = &self.versions[0].revision.compiled.topology;
                self.model.borrow_mut().delete_topic(&topology.topic(topology.positions).name);
            }
            Event::Recreation(topic) => self.recreate(topic),
            Event::Retention(topic) => self.apply_retention(topic),
            Event::LostAnswer => self.collector.drops_next.store(true, SeqCst),
        }
    }

    fn expel_some_member(&mut self) {
        let model = &mut *self.model.borrow_mut();
        let members: Vec<_> = model.groups.values().flat_map(|group| group.members.keys().copied()).collect();
        if let Some(member) = model.random.choice(members) {
            model.expel(member);
        }
    }

    fn begin_rebalances(&mut self) {
        for group in self.model.borrow_mut().groups.values_mut() {
            group.is_rebalancing = true;
        }
    }

    fn rewind_groups(&mut self) {
        for group in self.model.borrow_mut().groups.values_mut() {
            group.members.clear();
            for offset in group.offsets.values_mut() {
                *offset = GroupOffset { offset: 0, committed_by: CommittedBy::None };
            }
        }
    }

    fn recreate(&mut self, topic: &str) {
        self.deleted.extend(self.values(topic).iter().map(number_of));
        let model = &mut *self.model.borrow_mut();
        model.delete_topic(topic);
        model.ensure_topic(topic);
    }

    fn apply_retention(&mut self, topic: &str) {
        for log in &mut self.model.borrow_mut().topics.get_mut(topic).unwrap().logs {
            let new_start = log.end() - log.end() / 8;
            for incoming in log.read(0..new_start).records {
                let value = serde_json::from_slice(&incoming.record.value.unwrap()).unwrap();
                self.deleted.insert(number_of(&value));
            }
            log.delete_before(new_start);
        }
    }
}

// Looking at the results.
impl World {
    /// Every committed value that a topic has had.
    pub fn values(&self, topic: &str) -> Vec<Value> {
        self.model.borrow().values(topic).concat()
    }

    /// The sum of an instrument's series whose `part` label ends with this suffix.
    pub fn counted(&self, instrument: &Instrument, part_suffix: &str) -> usize {
        let mut sum = 0;
        for point in self.telemetry.metrics.points() {
            let part = point.label("part").unwrap_or_default();
            if point.instrument.name == instrument.name && part.ends_with(part_suffix) {
                sum += point.value.as_u64() as usize;
            }
        }
        sum
    }

    /// The series of a declared metric that are exported now.
    pub fn exported(&self, name: &str) -> Vec<Point> {
        let mut points = self.telemetry.metrics.points();
        points.retain(|point| point.instrument.name == format!("app.a.{name}"));
        points
    }

    /// How many offsets all partitions have had. It grows with every write.
    fn total_offsets(&self) -> i64 {
        self.model.borrow().topics.values().flat_map(|topic| &topic.logs).map(Log::end).sum()
    }
}

/// The `n` by which an input and its outputs are recognised.
pub fn number_of(value: &Value) -> u64 {
    value["n"].as_u64().unwrap()
}
