//! `weir check --topics`: the topics, groups and transactional ids that a host or a team needs ACLs for.

use std::io::{self, Write};
use std::sync::Arc;

use crate::cluster::ControlTopic;
use crate::config::{Config, is_named_after};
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

    fn group_to_purge(name: String) -> Self {
        Self { operations: "read,delete".into(), ..Self::group(name) }
    }

    fn transactional_id(name: String) -> Self {
        Self { kind: "transactional-id", name, operations: "write".into(), settings: &[] }
    }

    fn topic(name: String, operations: &str) -> Self {
        Self { kind: "topic", name, operations: operations.into(), settings: &[] }
    }

    fn control_topic(config: &Config, team: Option<&str>) -> Self {
        let topic = Self::topic(ControlTopic::name_for(config, team), "read,write,create");
        Self { settings: ControlTopic::SETTINGS, ..topic }
    }

    fn into_row(self) -> [String; 4] {
        let settings: Vec<_> = self.settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        [self.kind.into(), self.name, self.operations, settings.join(",")]
    }
}

/// Prints one resource a line. For a team, each line starts with who needs it.
pub fn print(config: &Config, applications: &[Arc<CompiledApplication>]) -> io::Result<()> {
    let text = match &config.team {
        Some(team) => table(&team_rows(config, team, applications)),
        None => {
            table(&rows(of_cluster(config).into_iter().chain(applications.iter().flat_map(|it| of_application(it)))))
        }
    };
    io::stdout().write_all(text.as_bytes())
}

fn rows(resources: impl IntoIterator<Item = Resource>) -> Vec<[String; 4]> {
    let mut rows: Vec<_> = resources.into_iter().map(Resource::into_row).collect();
    rows.sort();
    rows.dedup();
    rows
}

fn of_cluster(config: &Config) -> Vec<Resource> {
    let mut resources = vec![Resource::control_topic(config, None), Resource::group(format!("{}.*", config.prefix()))];
    resources.extend(config.teams.iter().map(|team| Resource::control_topic(config, Some(&team.name))));
    resources
}

/// The rows for the hosts' own user, for the user in `teams.<team>.kafka`, and for the team's deployers.
fn team_rows(config: &Config, team: &str, applications: &[Arc<CompiledApplication>]) -> Vec<[String; 5]> {
    let prefix = config.prefix();
    let reader = || Resource::group(format!("{prefix}.reader"));
    let mut for_applications = vec![reader(), Resource::group(format!("{team}-*"))];
    let mut for_deployers = vec![
        reader(),
        Resource::group_to_purge(format!("{team}-*")),
        Resource::topic(ControlTopic::name_for(config, Some(team)), "read,write"),
    ];

    // Its applications' own topics and ids are covered by prefixes, so a new application or part needs no new ACL.
    let mut starts = vec![format!("{prefix}.{team}-*")];
    for name in single_names(config, team, applications) {
        starts.push(format!("{prefix}.{name}.*"));
        for_applications.push(Resource::group(config.consumer_group(name)));
        for_deployers.push(Resource::group_to_purge(config.consumer_group(name)));
    }
    for start in starts {
        for_applications.push(Resource::topic(start.clone(), "read,write,create,delete"));
        for_applications.push(Resource::transactional_id(start.clone()));
        // These are for the commands that read and change what an application has stored.
        for_deployers.push(Resource::topic(start.clone(), "read,write,delete"));
        for_deployers.push(Resource::group_to_purge(start.clone()));
        for_deployers.push(Resource::transactional_id(start));
    }

    let resources = applications.iter().flat_map(|application| of_application(application));
    for resource in resources.filter(|it| it.kind == "topic" && !it.name.starts_with(&format!("{prefix}."))) {
        if config.traces.topic.as_ref() != Some(&resource.name) {
            // `weir diff` and `weir state` read the inputs, and Kafka asks the same of whoever moves their offsets.
            let operations = if resource.operations.contains("read") { "read" } else { "describe" };
            for_deployers.push(Resource::topic(resource.name.clone(), operations));
        }
        for_applications.push(resource);
    }

    let for_hosts = vec![Resource::control_topic(config, Some(team))];
    let mut all = Vec::new();
    for (who, resources) in [("hosts", for_hosts), ("applications", for_applications), ("deployers", for_deployers)] {
        all.extend(
            rows(resources)
                .into_iter()
                .map(|[kind, name, operations, settings]| [who.into(), kind, name, operations, settings]),
        );
    }
    all
}

/// The team's names that `<team>-` does not cover.
fn single_names<'a>(config: &'a Config, team: &'a str, applications: &'a [Arc<CompiledApplication>]) -> Vec<&'a str> {
    let listed = config.teams.get(team).into_iter().flat_map(|team| &team.listed_applications);
    let checked = applications.iter().map(|application| &application.manifest.name);
    let others = listed.chain(checked).map(String::as_str).filter(|name| !is_named_after(name, team));
    others.chain([team]).collect()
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
