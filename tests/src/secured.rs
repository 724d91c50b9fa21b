//! A broker with ACLs, on which each user has exactly the rights that `weir check --topics` prints.

use crate::collector::Collector;
use crate::nodes::Node;
use crate::{Finished, Rig};

pub const TEAMS: [&str; 2] = ["payments", "search"];
pub const OPERATOR_TOKEN: &str = "the-token-of-the-operator";
const HOSTS_USER: &str = "host";
/// It has no rights until a test grants some. Its config is `reader.conf`.
pub const READER: &str = "reader";

/// The rig's own config is that of the hosts, and `<team>.conf` is that of a team's deployers.
pub struct Secured {
    pub rig: Rig,
    /// That of the listener which asks for a password.
    pub address: String,
    pub collector: Collector,
    _broker: Node,
}

pub fn token_of(team: &str) -> String {
    format!("the-token-of-{team}")
}

fn login(user: &str) -> String {
    format!("sasl {{ username = {user}, password = password-of-{user} }}")
}

fn start_broker() -> (Node, String) {
    let team_users = TEAMS.iter().flat_map(|team| [format!("{team}-applications"), format!("{team}-deployers")]);
    let passwords: String = team_users
        .chain([HOSTS_USER.into(), READER.into()])
        .map(|user| format!(" user_{user}=\"password-of-{user}\""))
        .collect();
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
    let settings = [
        "sasl.enabled.mechanisms=PLAIN".into(),
        format!("listener.name.sasl.plain.sasl.jaas.config={module} required{passwords};"),
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer".into(),
        "super.users=User:ANONYMOUS".into(),
    ];
    let (broker, mut addresses) = Node::alone(&[("SASL", "SASL_PLAINTEXT")], &settings, "");
    (broker, addresses.remove(0))
}

impl Secured {
    pub fn start() -> Self {
        let (broker, address) = start_broker();
        let (rig, collector) = (Rig::on(&broker.address), Collector::start());
        rig.topics(&["traces"], 1).trace().configure(&format!(
            "kafka {{ bootstrap.servers = \"{address}\", security.protocol = SASL_PLAINTEXT, sasl.mechanism = PLAIN }}"
        ));

        let common = std::fs::read_to_string(rig.path("conf/application.conf")).unwrap();
        rig.write("reader.conf", format!("{common}kafka.{}", login(READER)));
        for team in TEAMS {
            let deployers = login(&format!("{team}-deployers"));
            rig.write(&format!("{team}.conf"), format!("{common}kafka.{deployers}\nteam = {team}"));
            rig.write(&format!("{team}-as-operator.conf"), format!("{common}kafka.{deployers}"));

            let (applications, token) = (login(&format!("{team}-applications")), token_of(team));
            rig.configure(&format!(
                "teams.{team} {{ kafka.{applications}, token = {token}, shared.apiKey = api-key-of-{team} }}"
            ));
        }
        rig.configure(&format!(
            "kafka.{}\nadmin.token = {OPERATOR_TOKEN}\notlp.http = \"{}\"\ntraceDetail = full\n\
             backgroundInterval = 500ms",
            login(HOSTS_USER),
            collector.url
        ));
        Self { rig, address, collector, _broker: broker }
    }

    /// Gives the hosts' user what the operator's application needs.
    pub fn grant_to_operator(&self, application: &str) {
        for row in self.rig.weir(&["check", "--topics", &format!("apps/{application}")]).succeeded().out.lines() {
            let cells: Vec<_> = row.split_whitespace().collect();
            self.rig.kafka.allow(HOSTS_USER, cells[0], cells[1], cells[2]);
        }
    }

    /// Gives the hosts' user and the team's two users what a team's application needs.
    pub fn grant(&self, team: &str, application: &str) {
        let arguments = ["check", "--topics", "--team", team, &format!("apps/{application}")];
        for row in self.rig.weir(&arguments).succeeded().out.lines() {
            let cells: Vec<_> = row.split_whitespace().collect();
            let user = if cells[0] == "hosts" { HOSTS_USER.into() } else { format!("{team}-{}", cells[0]) };
            self.rig.kafka.allow(&user, cells[1], cells[2], cells[3]);
        }
    }

    /// Runs `weir` as one of a team's deployers.
    pub fn as_team(&self, team: &str, arguments: &[&str]) -> Finished {
        self.rig.weir(&[arguments, &["-C", &format!("{team}.conf")]].concat())
    }
}
