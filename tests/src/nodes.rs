//! Kafka nodes that a test has to itself.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::{Host, free_port, repository, until, uuid};

/// By then the controller has fenced a broker that was killed. One that is back sooner, or is its own controller,
/// takes up its partitions and then loses them for a moment. Kafka 4.3 writes no marker to a partition without a
/// leader and yet ends the transaction, so a commit that was under way hangs. No client can mend that.
const FENCING_TIME: Duration = Duration::from_secs(12);

/// A controller in a process of its own, for brokers that get killed.
pub struct Controller {
    node: Node,
    cluster: String,
    settings: [String; 3],
}

impl Controller {
    /// Topics that are made without a number of replicas get `replicas`, and so do Kafka's own.
    pub fn start(replicas: usize) -> Self {
        let (address, cluster) = (free_address(), format!("weir{}", &uuid().replace('-', "")[..18]));
        let settings = ["default", "offsets.topic", "transaction.state.log"]
            .map(|name| format!("{name}.replication.factor={replicas}"));
        let mut node = Node::new(&address, &address);
        node.command.env("KAFKA_CLUSTER_ID", &cluster).arg("process.roles=controller").args(&settings);
        node.command.arg(format!("listeners=CONTROLLER://{address}"));
        node.process = Some(Host::start(&mut node.command));
        Self { node, cluster, settings }
    }

    pub fn brokers<const COUNT: usize>(&self) -> [Node; COUNT] {
        let brokers = std::array::from_fn(|place| {
            let mut broker = Node::new(&free_address(), &self.node.address);
            broker.command.env("KAFKA_CLUSTER_ID", &self.cluster).arg("process.roles=broker").args(&self.settings);
            broker
                .command
                .args([format!("node.id={}", place + 2), format!("listeners=PLAINTEXT://{}", broker.address)]);
            broker.process = Some(Host::start(&mut broker.command));
            broker
        });
        brokers.iter().for_each(Node::await_port);
        brokers
    }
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
