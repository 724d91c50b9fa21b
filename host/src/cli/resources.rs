//! `weir check --topics`: the topics, groups and transactional ids that a host needs ACLs for.

use std::io::{self, Write};
use std::sync::Arc;

use crate::cluster::ControlTopic;
use crate::config::Config;
use crate::dev::table;
use crate::kafka::wanted_settings;
use crate::parts::{CompiledApplication, Role, Topic, Topology};

/// Something in Kafka that a host uses.
struct Resource {
    kind: &'static str,
    name: String,
    /// What the host does with it, separated by commas.
    operations: String,
    /// The settings of a topic that weir creates.
    settings: &'static [(&'static str, &'static str)],
}

impl Resource {
    fn group(name: String) -> Self {
        Self { kind: "group", name, operations: "read".into(), settings: &[] }
    }

    fn transactional_id(name: String) -> Self {
        Self { kind: "transactional-id", name, operations: "write".into(), settings: &[] }
    }

    fn into_row(self) -> [String; 4] {
        let settings: Vec<_> = self.settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        [self.kind.into(), self.name, self.operations, settings.join(",")]
    }
}

/// Prints one resource a line.
pub fn print(config: &Config, applications: &[Arc<CompiledApplication>]) -> io::Result<()> {
    let mut resources = of_cluster(config);
    for application in applications {
        resources.extend(of_application(application));
    }

    let mut rows: Vec<_> = resources.into_iter().map(Resource::into_row).collect();
    rows.sort();
    rows.dedup();
    io::stdout().write_all(table(&rows).as_bytes())
}

fn of_cluster(config: &Config) -> Vec<Resource> {
    let control_topic = Resource {
        kind: "topic",
        name: ControlTopic::name_for(config),
        operations: "read,write,create".into(),
        settings: ControlTopic::SETTINGS,
    };
    vec![control_topic, Resource::group(format!("{}.*", config.prefix()))]
}

fn of_application(CompiledApplication { manifest, topology, .. }: &CompiledApplication) -> Vec<Resource> {
    let mut resources = vec![Resource::group(topology.group.clone())];
    if topology.exactly_once {
        resources.push(Resource::transactional_id(format!("{}.*", topology.prefix)));
    }

    let mut topics = topology.topics.clone();
    for name in manifest.table_topics() {
        match topics.iter_mut().find(|topic| *topic.name == *name) {
            Some(topic) => topic.is_read = true,
            None => topics.push(Topic { name: name.into(), role: Role::Named, is_read: true, is_written: false }),
        }
    }
    for topic in &topics {
        resources.push(Resource {
            kind: "topic",
            name: topic.name.to_string(),
            operations: operations_on(topic, topology).join(","),
            settings: wanted_settings(&topic.role),
        });
    }
    resources
}

fn operations_on(topic: &Topic, topology: &Topology) -> Vec<&'static str> {
    let mut operations = Vec::new();
    let is_read_back = matches!(topic.role, Role::Changelog { .. } | Role::DeadLetters | Role::Positions);
    if topic.is_read || is_read_back || is_bootstrap_source(topic, topology) {
        operations.push("read");
    }
    // `weir replay` writes to a replay topic.
    if topic.is_written || matches!(topic.role, Role::Replay { .. }) {
        operations.push("write");
    }
    if topic.role != Role::Named {
        operations.push("create");
    }
    // Records that were only on their way to a part are deleted once they are committed.
    if topic.role.is_in_transit() {
        operations.push("delete");
    }
    operations
}

/// Whether some state looks in this topic for what it should begin with.
fn is_bootstrap_source(topic: &Topic, topology: &Topology) -> bool {
    topology.topics.iter().any(|other| match other.role {
        Role::Changelog { earlier: Some((source, _)), .. } => topology.topic(source).name == topic.name,
        _ => false,
    })
}
