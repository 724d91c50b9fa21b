//! Kafka nodes that a test has to itself.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::files::repository;
use crate::host::Host;
use crate::link::Link;
use crate::net::free_port;
use crate::values::uuid;
use crate::wait::until;

/// The controller has fenced a killed broker after this long, so a broker stays down at least as long.
///
/// A broker that is back sooner, or is its own controller, takes up its partitions and then loses them for a moment.
/// Kafka 4.3 writes no marker to a partition without a leader and yet ends the transaction, so a commit that was under
/// way hangs. No client can mend that.
const FENCING_TIME: Duration = Duration::from_secs(12);

/// The `node.id` of the first of a controller's brokers. The others count up from it.
pub const FIRST_BROKER_ID: usize = 2;

/// A controller in a process of its own, for brokers that get killed.
pub struct Controller {
    node: Node,
    cluster_id: String,
    /// The settings that the controller and all its brokers share.
    settings: Vec<String>,
}

impl Controller {
    /// Topics that are made without a number of replicas get `replicas`, and so do Kafka's own.
    pub fn start(replicas: usize) -> Self {
        let address = free_address();
        // A cluster's id has 22 characters.
        let cluster_id = format!("weir{}", &uuid().replace('-', "")[..18]);
        // One replica may be away.
        let min_in_sync = 1.max(replicas - 1);
        let settings = vec![
            format!("default.replication.factor={replicas}"),
            format!("offsets.topic.replication.factor={replicas}"),
            format!("transaction.state.log.replication.factor={replicas}"),
            format!("min.insync.replicas={min_in_sync}"),
            format!("transaction.state.log.min.isr={min_in_sync}"),
        ];

        let mut node = Node::new(&address, &address);
        node.command.env("KAFKA_CLUSTER_ID", &cluster_id);
        node.command.arg("process.roles=controller").args(&settings);
        node.command.arg(format!("listeners=CONTROLLER://{address}"));
        node.spawn();
        Self { node, cluster_id, settings }
    }

    /// Starts brokers, and returns once all of them listen.
    pub fn brokers<const COUNT: usize>(&self) -> [Node; COUNT] {
        self.brokers_behind(&[])
    }

    /// Works like [`brokers`](Self::brokers), but each broker also gets a listener behind each link. A client that
    /// bootstraps through a link is then told only of that link's addresses.
    pub fn brokers_behind<const COUNT: usize>(&self, links: &[Link]) -> [Node; COUNT] {
        let brokers = std::array::from_fn(|index| self.spawn_broker(FIRST_BROKER_ID + index, links));
        for broker in &brokers {
            broker.await_port();
        }
        brokers
    }

    fn spawn_broker(&self, id: usize, links: &[Link]) -> Node {
        let mut broker = Node::new(&free_address(), &self.node.address);
        broker.command.env("KAFKA_CLUSTER_ID", &self.cluster_id);
        broker.command.arg("process.roles=broker").args(&self.settings);
        broker.command.arg(format!("node.id={id}"));
        broker.command.args(listener_settings(&broker.address, links));
        broker.spawn();
        broker
    }
}

/// A broker's settings for its own address, and for one more behind each link.
fn listener_settings(address: &str, links: &[Link]) -> Vec<String> {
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

fn port_of(address: &str) -> &str {
    address.rsplit(':').next().unwrap()
}

/// A Kafka process that can be stopped, and started again with its data.
pub struct Node {
    /// The `host:port` of its first listener.
    pub address: String,
    command: Command,
    process: Option<Host>,
    halted_at: Option<Instant>,
    _data_folder: tempfile::TempDir,
}

impl Node {
    fn new(address: &str, controller_address: &str) -> Self {
        let data_folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(repository().join("tests/services/kafka/broker.sh"));
        command.arg(data_folder.path()).arg(port_of(address)).arg(port_of(controller_address));
        Self { address: address.into(), command, process: None, halted_at: None, _data_folder: data_folder }
    }

    /// Starts a broker that is its own controller.
    ///
    /// `listeners` has the name and the security protocol of each further listener. Their addresses are returned in the
    /// same order. `format_options` go to the tool that formats the broker's storage.
    pub fn alone(listeners: &[(&str, &str)], settings: &[String], format_options: &str) -> (Self, Vec<String>) {
        let address = free_address();
        let controller_address = free_address();
        let mut bound = format!("listeners=PLAINTEXT://{address},CONTROLLER://{controller_address}");
        let mut protocols = "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT".to_owned();
        let mut listener_addresses = Vec::new();
        for (name, protocol) in listeners {
            let listener_address = free_address();
            bound += &format!(",{name}://{listener_address}");
            protocols += &format!(",{name}:{protocol}");
            listener_addresses.push(listener_address);
        }

        let mut node = Self::new(&address, &controller_address);
        node.command.env("KAFKA_FORMAT_OPTIONS", format_options);
        node.command.args(settings).arg(bound).arg(protocols);
        node.resume();
        (node, listener_addresses)
    }

    /// Kills the node with SIGKILL. It stays down until [`resume`](Self::resume).
    pub fn halt(&mut self) {
        self.halted_at = Some(Instant::now());
        self.process = None;
    }

    /// Suspends the node with SIGSTOP, and returns once it runs again.
    pub fn freeze_for(&self, duration: Duration) {
        let process = self.process.as_ref().unwrap();
        process.signal(libc::SIGSTOP);
        std::thread::sleep(duration);
        process.signal(libc::SIGCONT);
    }

    pub fn is_halted(&self) -> bool {
        self.process.is_none()
    }

    /// Stops the node with SIGTERM, so that it hands its partitions over, and starts it again.
    pub fn restart(&mut self) {
        self.process.take().unwrap().terminate();
        self.resume();
    }

    /// Starts the node, and returns once it listens. A node that was halted first waits until it has been fenced.
    pub fn resume(&mut self) {
        if let Some(halted_at) = self.halted_at.take() {
            std::thread::sleep(FENCING_TIME.saturating_sub(halted_at.elapsed()));
        }
        self.spawn();
        self.await_port();
    }

    /// Works like [`resume`](Self::resume), but the node listens at another address from now on.
    pub fn resume_at(&mut self, address: &str) {
        self.command.arg(format!("listeners=PLAINTEXT://{address}"));
        self.address = address.into();
        self.resume();
    }

    fn spawn(&mut self) {
        self.process = Some(Host::start(&mut self.command));
    }

    fn await_port(&self) {
        until(|| std::net::TcpStream::connect(&self.address).is_ok(), |&is_up| is_up);
    }
}
