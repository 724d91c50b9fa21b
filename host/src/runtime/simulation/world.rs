//! One seed's run: two hosts get inputs while things fail and change, and then finish in calm.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::host::{Host, Version};
use super::model::Model;
use crate::config::Config;
use crate::layout::{CommittedBy, GroupOffset};
use crate::manifest::{self, Bundle, Manifest};
use crate::message::Record;
use crate::parts::CompiledApplication;
use crate::runtime::{Revision, State};
use crate::sandbox::Sandbox;
use crate::telemetry::otlp::{Delivery, Span, SpanSink};
use crate::telemetry::{Instrument, Telemetry};

const STEPS_PER_INPUT: usize = 8;
const STEP: Duration = Duration::from_millis(15);
/// It has finished once nothing has been written for this many steps, in which every timer has gone off.
const QUIET_STEPS: usize = 120;
const MAX_CALM_STEPS: usize = 20_000;

/// It keeps what it has compiled for the next seed.
static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let folder: PathBuf = std::env::current_exe().unwrap().with_file_name("simulation");
    Sandbox::new(&folder, Telemetry::silent(&config()).runtime_logger()).unwrap()
});
static LOADED: Mutex<Vec<Arc<CompiledApplication>>> = Mutex::new(Vec::new());

fn config() -> Config {
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT".to_owned(), "http://127.0.0.1:1".to_owned())].into();
    let mut config = Config::load_with(None, &variables).unwrap();
    config.traces.topic = Some("traces".into());
    config
}

/// What can happen besides the failures of single calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Crash,
    LostDisk,
    /// A worker is put out of its group, and goes on until it hears.
    Expulsion,
    /// Long enough for trims and checks.
    TimePasses,
    Deploy,
    LostGroup,
    /// A person sets all of the group's offsets to 0.
    Rewind,
    LostPositions,
    /// The topic is deleted, made again, and given its next records at once.
    Recreation(&'static str),
    /// Retention takes all but the last eighth of the topic.
    Retention(&'static str),
    /// The collector never answers the next export.
    LostAnswer,
}

pub const FAILURES: [Event; 4] = [Event::Crash, Event::LostDisk, Event::Expulsion, Event::TimePasses];

#[derive(Default)]
pub struct Collector {
    pub spans: Mutex<BTreeSet<Bytes>>,
    drops_next: AtomicBool,
}

impl SpanSink for Collector {
    fn submit(self: Arc<Self>, spans: Vec<Span>) -> Delivery {
        let (answer, answered) = mpsc::channel();
        if !self.drops_next.swap(false, SeqCst) {
            self.spans.lock().extend(spans.into_iter().map(|span| span.encoded));
            answer.send(()).unwrap();
        }
        Delivery::until(answered)
    }
}

pub struct World {
    pub seed: u64,
    pub model: Rc<RefCell<Model>>,
    pub collector: Arc<Collector>,
    /// The `n` of each input that Kafka deleted, perhaps before it was read.
    pub deleted: BTreeSet<u64>,
    pub rollbacks: usize,
    telemetry: Telemetry,
    config: Config,
    versions: Vec<Version>,
    deployed: usize,
    hosts: Vec<Host>,
    /// The hosts that have yet to hear of the latest deploy, with whether it is on probation.
    unaware: Vec<(usize, bool)>,
}

impl World {
    /// With `odds`, one call to Kafka in so many fails.
    pub fn new(seed: u64, odds: u32) -> Self {
        let (mut model, config) = (Model::new(seed), config());
        (model.odds, model.has_unknown_outcomes) = (odds, seed % 2 == 1);
        Self {
            seed,
            model: Rc::new(model.into()),
            collector: Arc::default(),
            deleted: BTreeSet::new(),
            rollbacks: 0,
            telemetry: Telemetry::silent(&config),
            config,
            versions: Vec::new(),
            deployed: 0,
            hosts: Vec::new(),
            unaware: Vec::new(),
        }
    }

    /// Adds a version of the application `a`, with a `groupIdSuffix`. The first is deployed.
    pub fn version(&mut self, mut manifest: Value, suffix: Option<&str>) {
        (manifest["application"], manifest["version"]) = (json!("a"), json!("1"));
        self.config.group_id_suffix = suffix.map(Into::into);
        let bundle = Bundle { manifest: "m".into(), files: [("m".into(), manifest.to_string().into())].into() };
        self.add(bundle.load("".as_ref(), &self.config).unwrap());
    }

    pub fn converter(&mut self) {
        self.add(manifest::converter(&manifest::Disk, &self.config).unwrap().unwrap());
    }

    fn add(&mut self, application: Manifest) {
        let load = |telemetry: &Telemetry| Revision {
            number: self.versions.len() as u64,
            bundle: String::new(),
            compiled: CompiledApplication::load(application.clone(), &self.config, &SANDBOX, telemetry).unwrap(),
        };
        let version = Version { revision: load(&self.telemetry), silenced: load(&Telemetry::silent(&self.config)) };
        let mut loaded = LOADED.lock();
        if loaded.iter().all(|compiled| compiled.manifest.shown != application.shown) {
            loaded.push(version.silenced.compiled.clone());
        }
        for topic in version.revision.compiled.topology.topics.iter().filter(|topic| !topic.name.starts_with("weir.")) {
            self.model.borrow_mut().ensure(&topic.name);
        }
        self.versions.push(version);
        while self.hosts.len() < 2 {
            self.hosts.push(Host::new(&self.model, &self.telemetry, self.collector.clone(), self.versions[0].clone()));
        }
    }

    /// Sends the inputs, each to its topic, while some of these events happen.
    pub fn play(&mut self, inputs: &[(&str, Value)], events: &[Event]) {
        let mut burst = 0;
        for (topic, input) in inputs {
            let record = Record {
                key: Some(input["_id"].to_string().into()),
                value: Some(input.to_string().into()),
                timestamp: Some(1_000_000),
                ..Record::default()
            };
            self.model.borrow_mut().append(&Model::place_for(topic, None, &record), record, None).unwrap();
            if burst > 0 {
                burst -= 1;
                continue;
            }
            (0..STEPS_PER_INPUT).for_each(|_| self.step());
            let event = self.draw(|random| random.choice(events.iter().copied()).filter(|_| random.u8(..6) == 0));
            event.into_iter().for_each(|event| self.cause(event));
            if matches!(event, Some(Event::Recreation(_))) || self.draw(|random| random.u8(..40)) == 0 {
                burst = self.draw(|random| random.usize(..30));
            }
        }
    }

    /// Ends the failures, and runs until nothing more happens. Gives the reason if a host has stopped.
    pub fn finish(&mut self) -> Option<String> {
        self.model.borrow_mut().odds = 0;
        self.collector.drops_next.store(false, SeqCst);
        let mut quiet = (0, self.written());
        for step in 0..MAX_CALM_STEPS {
            self.step();
            if let Some(reason) = self.hosts.iter().find_map(|host| host.stop.clone()) {
                return Some(reason);
            }
            let is_running = |host: &Host| {
                host.health().is_some_and(|health| matches!(health.state, State::Running | State::Failing))
            };
            let is_quiet = self.hosts.iter().all(is_running) && self.unaware.is_empty() && quiet.1 == self.written();
            quiet = if is_quiet { (quiet.0 + 1, quiet.1) } else { (0, self.written()) };
            if quiet.0 > QUIET_STEPS {
                return None;
            }
            if quiet.0 % 10 == 9 {
                self.model.borrow_mut().pass(Duration::from_secs(6));
            }
            // A worker waits for the collector's answer until something else ends its epoch.
            if step % 500 == 499
                && self
                    .hosts
                    .iter()
                    .flat_map(Host::health)
                    .any(|health| health.detail.is_some_and(|detail| detail.contains("collector")))
            {
                self.model.borrow_mut().groups.values_mut().for_each(|group| group.is_rebalancing = true);
            }
        }
        panic!(
            "seed {}: it does not come to rest: {:?}",
            self.seed,
            Vec::from_iter(self.hosts.iter().map(Host::health))
        );
    }

    /// Each host hears of it in its own time.
    pub fn deploy(&mut self, version: usize, on_probation: bool) {
        self.deployed = version;
        self.unaware = (0..self.hosts.len()).map(|host| (host, on_probation)).collect();
    }

    pub fn values(&self, topic: &str) -> Vec<Value> {
        self.model.borrow().values(topic)
    }

    /// The sum of an instrument's series whose `part` ends so.
    pub fn counted(&self, instrument: &Instrument, ending: &str) -> usize {
        let points =
            self.telemetry.metrics.points().into_iter().filter(|point| point.instrument.name == instrument.name);
        points
            .filter(|point| point.label("part").unwrap_or_default().ends_with(ending))
            .map(|point| point.value as usize)
            .sum()
    }

    fn draw<T>(&self, draw: impl FnOnce(&mut fastrand::Rng) -> T) -> T {
        draw(&mut self.model.borrow_mut().random)
    }

    fn written(&self) -> i64 {
        self.model.borrow().topics.values().flat_map(|topic| &topic.logs).map(|log| log.extent().end).sum()
    }

    fn step(&mut self) {
        self.model.borrow_mut().pass(STEP);
        let host = self.draw(|random| random.usize(..2));
        if let Some(place) =
            self.unaware.iter().position(|(own, _)| *own == host).filter(|_| self.draw(|random| random.u8(..6) == 0))
        {
            self.hosts[host].deploy(&self.versions[self.deployed], self.unaware.remove(place).1);
        }
        self.hosts[host].step(&self.versions);
        if let Some(rollback) = self.hosts[host].take_rollback() {
            self.rollbacks += 1;
            self.deploy(rollback.to.number as usize, false);
        }
    }

    fn cause(&mut self, event: Event) {
        let host = self.draw(|random| random.usize(..2));
        let shared = self.model.clone();
        match event {
            Event::Crash => self.hosts[host].crash(),
            Event::LostDisk => {
                self.hosts[host].crash();
                self.hosts[host].tables = Arc::default();
            }
            Event::Deploy => self.deploy(self.draw(|random| random.usize(..self.versions.len())), true),
            Event::LostAnswer => self.collector.drops_next.store(true, SeqCst),
            Event::TimePasses => shared.borrow_mut().pass(Duration::from_secs(31)),
            Event::Expulsion => {
                let model = &mut *shared.borrow_mut();
                let members: Vec<_> = model.groups.values().flat_map(|group| group.members.keys().copied()).collect();
                model.random.choice(members).into_iter().for_each(|member| model.expel(member));
            }
            Event::LostGroup => shared.borrow_mut().groups.clear(),
            Event::Rewind => {
                for group in shared.borrow_mut().groups.values_mut() {
                    group.members.clear();
                    group
                        .offsets
                        .values_mut()
                        .for_each(|offset| *offset = GroupOffset { offset: 0, committed_by: CommittedBy::None });
                }
            }
            Event::LostPositions => {
                let topology = &self.versions[0].revision.compiled.topology;
                shared.borrow_mut().delete(&topology.topic(topology.positions).name);
            }
            Event::Recreation(topic) => {
                self.deleted.extend(self.values(topic).iter().map(|value| value["n"].as_u64().unwrap()));
                shared.borrow_mut().delete(topic);
                shared.borrow_mut().ensure(topic);
            }
            Event::Retention(topic) => {
                for log in &mut shared.borrow_mut().topics.get_mut(topic).unwrap().logs {
                    let end = log.extent().end;
                    let (records, _) = log.read(0..end - end / 8);
                    let values =
                        records.iter().map(|old| serde_json::from_slice::<Value>(old.record.value.as_ref().unwrap()));
                    self.deleted.extend(values.map(|value| value.unwrap()["n"].as_u64().unwrap()));
                    log.delete_before(end - end / 8);
                }
            }
        }
    }
}
