//! Kafka nodes that a test has to itself.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::link::Link;
use crate::{Host, free_port, repository, until, uuid};

/// By then the controller has fenced a broker that was killed. One that is back sooner, or is its own controller,
/// takes up its partitions and then loses them for a moment. Kafka 4.3 writes no marker to a partition without a
/// leader and yet ends the transaction, so a commit that was under way hangs. No client can mend that.
const FENCING_TIME: Duration = Duration::from_secs(12);

/// The others follow it, in the order that they are given in.
pub const FIRST_BROKER_ID: usize = 2;

/// A controller in a process of its own, for brokers that get killed.
pub struct Controller {
    node: Node,
    cluster: String,
    settings: Vec<String>,
}

impl Controller {
    /// Topics that are made without a number of replicas get `replicas`, and so do Kafka's own.
    pub fn start(replicas: usize) -> Self {
        let (address, cluster) = (free_address(), format!("weir{}", &uuid().replace('-', "")[..18]));
        let factors = ["default", "offsets.topic", "transaction.state.log"]
            .map(|name| format!("{name}.replication.factor={replicas}"));
        // One replica may be away.
        let in_sync = ["min.insync.replicas", "transaction.state.log.min.isr"]
            .map(|name| format!("{name}={}", 1.max(replicas - 1)));
        let settings = [&factors[..], &in_sync].concat();
        let mut node = Node::new(&address, &address);
        node.command.env("KAFKA_CLUSTER_ID", &cluster).arg("process.roles=controller").args(&settings);
        node.command.arg(format!("listeners=CONTROLLER://{address}"));
        node.process = Some(Host::start(&mut node.command));
        Self { node, cluster, settings }
    }

    pub fn brokers<const COUNT: usize>(&self) -> [Node; COUNT] {
        self.brokers_behind(&[])
    }

    /// Each broker also gets a listener for each link, so that a client which begins at a link stays on it.
    pub fn brokers_behind<const COUNT: usize>(&self, links: &[Link]) -> [Node; COUNT] {
        let brokers = std::array::from_fn(|place| {
            let mut broker = Node::new(&free_address(), &self.node.address);
            broker.command.env("KAFKA_CLUSTER_ID", &self.cluster).arg("process.roles=broker").args(&self.settings);
            broker.command.arg(format!("node.id={}", place + FIRST_BROKER_ID)).args(listeners(&broker.address, links));
            broker.process = Some(Host::start(&mut broker.command));
            broker
        });
        brokers.iter().for_each(Node::await_port);
        brokers
    }
}

/// A broker's settings for its own address, and for one more behind each link.
fn listeners(address: &str, links: &[Link]) -> Vec<String> {
    let mut bound = format!("listeners=PLAINTEXT://{address}");
    if links.is_empty() {
        return vec![bound];
    }
    let mut advertised = format!("advertised.{bound}");
    let mut protocols = "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT".to_owned();
    for (number, link) in links.iter().enumerate() {
        let inner = free_address();
        bound += &format!(",LINK{number}://{inner}");
        advertised += &format!(",LINK{number}://{}", link.lead_to(&inner));
        protocols += &format!(",LINK{number}:PLAINTEXT");
    }
    vec![bound, advertised, protocols]
}

fn free_address() -> String {
    format!("127.0.0.1:{}", free_port())
}

/// It can be stopped, and started again with its data.
pub struct Node {
    pub address: String,
    command: Command,
    process: Option<Host>,
    halted: Option<Instant>,
    _folder: tempfile::TempDir,
}

impl Node {
    fn new(address: &str, controller: &str) -> Self {
        let (folder, mut command) =
            (tempfile::tempdir().unwrap(), Command::new(repository().join("tests/services/kafka/broker.sh")));
        command.arg(folder.path()).args([address, controller].map(|address| address.rsplit(':').next().unwrap()));
        Self { address: address.into(), command, process: None, halted: None, _folder: folder }
    }

    /// A broker that is its own controller. `listeners` are further ones, each with its name and protocol.
    /// Gives their addresses too.
    pub fn alone(listeners: &[(&str, &str)], settings: &[String], format_options: &str) -> (Self, Vec<String>) {
        let (address, controller) = (free_address(), free_address());
        let addresses: Vec<_> = listeners.iter().map(|_| free_address()).collect();
        let bound: String =
            listeners.iter().zip(&addresses).map(|((name, _), address)| format!(",{name}://{address}")).collect();
        let protocols: String = listeners.iter().map(|(name, protocol)| format!(",{name}:{protocol}")).collect();
        let mut node = Self::new(&address, &controller);
        node.command.args(settings).env("KAFKA_FORMAT_OPTIONS", format_options).args([
            format!("listeners=PLAINTEXT://{address},CONTROLLER://{controller}{bound}"),
            format!("listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT{protocols}"),
        ]);
        node.resume();
        (node, addresses)
    }

    /// With SIGKILL.
    pub fn halt(&mut self) {
        (self.process, self.halted) = (None, Some(Instant::now()));
    }

    /// With SIGSTOP, and returns once it runs again.
    pub fn freeze_for(&self, duration: Duration) {
        let process = self.process.as_ref().unwrap();
        process.signal(libc::SIGSTOP);
        std::thread::sleep(duration);
        process.signal(libc::SIGCONT);
    }

    pub fn is_halted(&self) -> bool {
        self.process.is_none()
    }

    /// With SIGTERM, so that it hands its partitions over.
    pub fn restart(&mut self) {
        self.process.take().unwrap().terminate();
        self.resume();
    }

    pub fn resume(&mut self) {
        if let Some(halted) = self.halted.take() {
            std::thread::sleep(FENCING_TIME.saturating_sub(halted.elapsed()));
        }
        self.process = Some(Host::start(&mut self.command));
        self.await_port();
    }

    pub fn resume_at(&mut self, address: &str) {
        self.command.arg(format!("listeners=PLAINTEXT://{address}"));
        self.address = address.into();
        self.resume();
    }

    fn await_port(&self) {
        until(|| std::net::TcpStream::connect(&self.address).is_ok(), |&is_up| is_up);
    }
}
