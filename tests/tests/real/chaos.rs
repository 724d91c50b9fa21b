//! Random faults on three brokers and two hosts. `WEIR_SEED` repeats a run's faults, though not their timing.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use weir_tests::link::{Condition, Link};
use weir_tests::load::QUICK_RECOVERY;
use weir_tests::nodes::{Controller, FIRST_BROKER_ID, Node};
use weir_tests::workload::{self, COPIER, Graph};
use weir_tests::*;

const APPLICATIONS: [&str; 2] = ["app", "copier"];

/// Something that is done to the cluster.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Fault {
    KillHost,
    KillHostAndLoseDisk,
    FreezeHost,
    KillLeader,
    FreezeLeader,
    CloseLink,
    SilenceLink,
    HoldAnswers,
    SlowLink,
    Swap,
    ChangeGraph,
    DeleteGroups,
}

/// Faults are taken from shuffled copies of this list, so even the shortest run has each.
const FAULT_MIX: [Fault; 14] = [
    Fault::KillHost,
    Fault::KillHost,
    Fault::KillHostAndLoseDisk,
    Fault::FreezeHost,
    Fault::KillLeader,
    Fault::FreezeLeader,
    Fault::CloseLink,
    Fault::SilenceLink,
    Fault::HoldAnswers,
    Fault::SlowLink,
    Fault::Swap,
    Fault::ChangeGraph,
    Fault::ChangeGraph,
    Fault::DeleteGroups,
];

/// Two hosts, each with its own link to three brokers.
struct Cluster {
    /// A host that was killed is missing until the faults are lifted.
    hosts: [Option<Host>; 2],
    links: [Link; 2],
    brokers: [Node; 3],
    _controller: Controller,
    rig: Rig,
    graph: Graph,
    version: usize,
    /// The file with the logs of the hosts that have ended. A run that fails leaves it behind.
    logs: PathBuf,
}

impl Cluster {
    fn start() -> Self {
        let controller = Controller::start(3);
        let links = [Link::open(), Link::open()];
        let brokers = controller.brokers_behind(&links);
        let rig = Rig::on(&brokers.each_ref().map(|broker| broker.address.as_str()).join(","));
        until_equal(|| rig.kafka.brokers(), 3);
        workload::create_topics(&rig);
        assert_eq!(rig.kafka.fewest_in_sync(), 3);

        rig.configure(QUICK_RECOVERY).configure("backgroundInterval = 1s");
        let shared = std::fs::read_to_string(rig.path("conf/application.conf")).unwrap();
        for (index, link) in links.iter().enumerate() {
            let host_config =
                format!("dataDirectory = data{index}\nkafka.bootstrap.servers = \"{}\"\n", link.addresses());
            rig.write(&format!("host{index}.conf"), shared.clone() + &host_config);
        }
        let logs = std::env::temp_dir().join(format!("weir-chaos-{}.log", rig.id));
        let mut cluster = Self {
            hosts: [None, None],
            links,
            brokers,
            _controller: controller,
            rig,
            graph: Graph::default(),
            version: 0,
            logs,
        };
        cluster.rig.application("copier", COPIER).weir(&["deploy", "apps/copier"]).succeeded();
        cluster.deploy_next_version();
        cluster.start_hosts();
        cluster
    }

    fn inject(&mut self, fault: Fault, random: &mut Rng) {
        let index = random.usize(..2);
        match fault {
            Fault::KillHost => self.kill_host(index),
            Fault::KillHostAndLoseDisk => {
                self.kill_host(index);
                let state = self.rig.path(&format!("data{index}/state-1"));
                if state.exists() {
                    std::fs::remove_dir_all(state).unwrap();
                }
            }
            Fault::FreezeHost => self.live_host(index).signal(libc::SIGSTOP),
            Fault::KillLeader => self.pick_leader(random).halt(),
            Fault::FreezeLeader => self.pick_leader(random).freeze_for(Duration::from_millis(random.u64(500..11_000))),
            Fault::CloseLink => self.live_link(index).set(Condition::Closed),
            Fault::SilenceLink => self.live_link(index).set(Condition::Silent),
            Fault::HoldAnswers => self.live_link(index).set(Condition::OneWay),
            Fault::SlowLink => self.live_link(index).set(Condition::Slow(Duration::from_millis(random.u64(20..1000)))),
            Fault::Swap => self.deploy_next_version(),
            Fault::ChangeGraph => {
                self.graph.change(random);
                self.deploy_next_version();
            }
            Fault::DeleteGroups => {
                // Kafka deletes no group that has members.
                for index in 0..2 {
                    self.end_host(index);
                }
                for name in APPLICATIONS {
                    self.rig.kafka.delete_group(&self.rig.name(name));
                }
            }
        }
    }

    /// A host that an earlier fault has killed is started again, so that the next one has something to hit.
    fn live_host(&mut self, index: usize) -> &Host {
        self.hosts[index].get_or_insert_with(|| {
            let mut command = self.rig.command(&["run", "-C", &format!("host{index}.conf")]);
            let host = Host::start(command.env("INSTANCE", format!("host{index}")));
            host.health();
            host
        })
    }

    fn live_link(&mut self, index: usize) -> &Link {
        self.live_host(index);
        &self.links[index]
    }

    fn start_hosts(&mut self) {
        for index in 0..2 {
            self.live_host(index).signal(libc::SIGCONT);
        }
    }

    fn kill_host(&mut self, index: usize) {
        self.live_host(index);
        self.end_host(index);
    }

    fn end_host(&mut self, index: usize) {
        let Some(log) = self.hosts[index].take().map(Host::kill) else { return };
        let mut file = std::fs::File::options().create(true).append(true).open(&self.logs).unwrap();
        writeln!(file, "=== host{index}\n{log}").unwrap();
        assert!(!log.contains("panicked") && !log.contains("rolls back"), "see {}", self.logs.display());
    }

    /// The broker that leads some partition of work, of transactions or of groups. Only one is out at a time.
    fn pick_leader(&mut self, random: &mut Rng) -> &mut Node {
        self.resume_brokers();
        until_equal(|| self.rig.kafka.fewest_in_sync(), 3);
        let work_topics = ["payments", "sums", "weir.app.positions"].map(|topic| self.rig.name(topic));
        let topics = work_topics.iter().map(String::as_str).chain(["__transaction_state", "__consumer_offsets"]);
        let leaders: Vec<_> = topics.flat_map(|topic| self.rig.kafka.leaders(topic)).filter(|&id| id >= 0).collect();
        // This draws one number, however many leaders there are, so that a seed fixes the later faults.
        let id = leaders[usize::from(random.u16(..)) % leaders.len()];
        &mut self.brokers[id as usize - FIRST_BROKER_ID]
    }

    fn resume_brokers(&mut self) {
        self.brokers.iter_mut().filter(|broker| broker.is_halted()).for_each(Node::resume);
    }

    /// Returns once the version is recorded, since a host may be in no state to answer.
    fn deploy_next_version(&mut self) {
        self.version += 1;
        self.rig.application("app", &self.graph.manifest(self.version));
        let deploy = || {
            let Finished { status, err, .. } = self.rig.weir(&["deploy", "--timeout", "500ms", "apps/app"]);
            assert!(!err.contains("is refused") && !err.contains("refuses it"), "{err}");
            (status, err)
        };
        until(deploy, |(status, err)| *status == 0 || err.contains("has not answered"));
    }

    /// Lifts the faults of hosts and links. A broker that was killed stays away.
    fn lift_faults(&mut self, random: &mut Rng) {
        for link in &self.links {
            // What a link has held is either lost or late.
            if random.bool() && link.condition() != Condition::Open {
                link.set(Condition::Closed);
                sleep(Duration::from_millis(100));
            }
            link.set(Condition::Open);
        }
        self.start_hosts();
    }

    /// Waits until both hosts run the latest version, and it has committed something.
    fn await_progress(&self) {
        let hosts = self.hosts.iter().flatten();
        let version = self.version.to_string();
        until(
            || hosts.clone().map(|host| host.application("app")).collect::<Vec<_>>(),
            |states| states.iter().all(|app| app["version"] == *version && app["state"] == "running"),
        );
        let committed = || hosts.clone().flat_map(|host| host.counts("app").into_values()).sum::<u64>();
        let before = committed();
        until(committed, |&now| now > before);
    }
}

#[test]
fn nothing_is_lost_or_doubled_through_random_faults() {
    let seed = match std::env::var("WEIR_SEED") {
        Ok(seed) => seed.parse().unwrap(),
        Err(_) => size(1, fastrand::usize(..)) as u64,
    };
    let mut random = Rng::with_seed(seed);
    let mut faults = FAULT_MIX.repeat(size(1, 22));
    for mix in faults.chunks_mut(FAULT_MIX.len()) {
        random.shuffle(mix);
    }
    let mut cluster = Cluster::start();
    println!("WEIR_SEED={seed}; the logs of hosts that have ended go to {}", cluster.logs.display());
    let load = workload::start(&cluster.rig, 0, size(40, 100));
    let began = Instant::now();
    cluster.await_progress();
    for name in APPLICATIONS {
        until(|| cluster.rig.kafka.committed(&cluster.rig.name(name), &cluster.rig.name("payments")), Option::is_some);
    }

    let mut injected = BTreeMap::<_, usize>::new();
    while !faults.is_empty() {
        // The faults of one round overlap.
        let round_size = random.usize(1..=6);
        for fault in faults.split_off(faults.len().saturating_sub(round_size)) {
            sleep(Duration::from_millis(random.u64(..1000)));
            println!("{:.1?}: {fault:?}", began.elapsed());
            cluster.inject(fault, &mut random);
            *injected.entry(fault).or_default() += 1;
        }
        // Some end before a transaction or a session does, and some after.
        sleep(Duration::from_millis(random.u64(..8000)));
        cluster.lift_faults(&mut random);
        println!("{:.1?}: lifted", began.elapsed());
        cluster.await_progress();
        cluster.resume_brokers();
    }

    let steps = load.end();
    workload::verify(&cluster.rig, steps);
    let repeats = workload::verify_copies(&cluster.rig, steps);
    // A host that is ended can add no late output, so the second count is final.
    for index in 0..2 {
        cluster.end_host(index);
    }
    workload::verify(&cluster.rig, steps);
    for name in APPLICATIONS {
        assert_eq!(cluster.rig.read(&format!("weir.{name}.dead-letters")), []);
    }
    println!("{} inputs in {:.0?}, through {injected:?}; at-least-once repeated {repeats}", 4 * steps, began.elapsed());
    std::fs::remove_file(&cluster.logs).unwrap();
}
