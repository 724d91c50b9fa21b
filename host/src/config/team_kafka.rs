//! Lays a team's `kafka` over the host's, so that the host's own credentials never sign in for the team.

use super::kafka::KafkaSettings;
use super::registry::RegistrySettings;
use super::token_settings::TokenSettings;
use crate::document::{Content, Node};

const REGISTRY_URL: &str = "schema.registry.url";

/// The kinds of entry that say who a client is.
#[derive(Clone, Copy, PartialEq)]
enum Identity {
    Sasl,
    Certificate,
    Registry,
}

/// The values under a `kafka`, by their paths from there.
type Entries<'a> = Vec<(String, &'a Node)>;

/// The sections `kafka` of the host and of a team.
pub(super) struct Overlay<'a> {
    host: Entries<'a>,
    team: Entries<'a>,
    /// The team may use the host's credentials where it has none.
    is_trusted: bool,
}

impl<'a> Overlay<'a> {
    pub fn new(host: Option<&'a Node>, team: Option<&'a Node>, is_trusted: bool) -> Self {
        let entries = |section: Option<&'a Node>| section.map(Node::leaves).unwrap_or_default();
        Self { host: entries(host), team: entries(team), is_trusted }
    }

    /// The section that the team's clients use. `team` is the team's whole entry.
    pub fn merged(&self, team: &Node, host_registry: &RegistrySettings) -> Node {
        let mut entries = Vec::new();
        for (path, node) in self.host.iter().filter(|(path, node)| self.is_inherited(path, node)) {
            let mut node = (*node).clone();
            if path == REGISTRY_URL && self.replaces(Identity::Registry) {
                // These have had their credentials taken out.
                let urls: Vec<_> = host_registry.urls.iter().map(|url| url.as_str()).collect();
                node.content = Content::Text(urls.join(","));
            }
            entries.push((path.clone(), node));
        }
        entries.extend(self.team.iter().map(|(path, node)| (path.clone(), (*node).clone())));
        Node { content: Content::Map(entries), at: team.at.clone() }
    }

    /// Whether the host signs in, and the team has nothing else to sign in with.
    pub fn lacks_credentials(&self, host: &KafkaSettings) -> bool {
        self.needs_credentials(host) && !self.differs(Identity::Sasl) && !self.differs(Identity::Certificate)
    }

    /// Whether the broker would still take some client of the team for the host, or for nobody.
    pub fn ignores_credentials(&self, host: &KafkaSettings, team: &KafkaSettings) -> bool {
        let is_own = |protocol: String| match protocol.as_str() {
            "SSL" => self.differs(Identity::Certificate),
            "PLAINTEXT" => false,
            _ => self.differs(Identity::Sasl) && !uses_machine_role(team),
        };
        self.needs_credentials(host) && !team.security_protocols().all(is_own)
    }

    fn needs_credentials(&self, host: &KafkaSettings) -> bool {
        let has_certificate = has(&self.host, Identity::Certificate);
        let signs_in = |protocol: String| protocol.starts_with("SASL") || (protocol == "SSL" && has_certificate);
        !self.is_trusted && host.security_protocols().any(signs_in)
    }

    fn is_inherited(&self, path: &str, node: &Node) -> bool {
        if self.team.iter().any(|(own, _)| own == path) {
            return false;
        }
        match identity_in(path, node) {
            Some(identity) => !self.replaces(identity),
            // A way to sign in to the registry is of no use without the credentials for it.
            None if is_registry_login(path) && !self.is_trusted => {
                has(&self.team, Identity::Registry) || self.inherits()
            }
            None => true,
        }
    }

    /// Whether the host's entries of this kind are left out.
    fn replaces(&self, identity: Identity) -> bool {
        // Under SASL the broker does not go by the certificate, and under TLS alone a team must bring its own.
        has(&self.team, identity) || (identity != Identity::Certificate && !self.is_trusted)
    }

    /// Whether the registry's client takes its credentials from Kafka's, which are then the team's.
    fn inherits(&self) -> bool {
        let is_inherit = |node: &Node| node.text().is_ok_and(|source| source.trim().ends_with("_INHERIT"));
        self.host.iter().any(|(path, node)| path.ends_with("auth.credentials.source") && is_inherit(node))
    }

    /// Whether the team has an entry of this kind that the host does not.
    fn differs(&self, identity: Identity) -> bool {
        let is_hosts = |node: &Node| self.host.iter().any(|(_, hosts)| hosts.text().ok() == node.text().ok());
        self.team.iter().any(|(path, node)| identity_in(path, node) == Some(identity) && !is_hosts(node))
    }
}

fn has(entries: &Entries, identity: Identity) -> bool {
    entries.iter().any(|(path, node)| identity_in(path, node) == Some(identity))
}

fn identity_in(path: &str, node: &Node) -> Option<Identity> {
    let text = node.text().ok().filter(|text| !text.trim().is_empty())?;
    let starts_with_any = |name: &str, starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let is_certificate = |name| starts_with_any(name, &["ssl.keystore.", "ssl.key.", "ssl.certificate."]);

    let in_registry = path.strip_prefix("schema.registry.");
    let registry_names = ["basic.auth.user.info", "bearer.auth.token", "bearer.auth.client."];
    let is_token_file = path.ends_with(".endpoint.url") && text.trim().starts_with("file:");
    if starts_with_any(in_registry.unwrap_or(path), &registry_names)
        || in_registry.is_some_and(is_certificate)
        || (is_token_file && is_registry_login(path))
    {
        return Some(Identity::Registry);
    }

    let name = path.strip_prefix("consumer.").or(path.strip_prefix("producer.")).unwrap_or(path);
    let sasl_names = ["sasl.jaas.", "sasl.username", "sasl.password", "sasl.kerberos.", "sasl.oauthbearer.client."];
    if starts_with_any(name, &sasl_names) || name == "sasl.oauthbearer.config" || is_token_file {
        return Some(Identity::Sasl);
    }
    is_certificate(name).then_some(Identity::Certificate)
}

fn is_registry_login(path: &str) -> bool {
    path.contains("basic.auth.") || path.contains("bearer.auth.")
}

/// A login to MSK with no role and no profile is that of whatever runs the process.
fn uses_machine_role(settings: &KafkaSettings) -> bool {
    match settings.token_login_in_use().map(|login| &login.source) {
        Some(TokenSettings::Msk(msk)) => msk.role.is_none() && msk.profile.is_none(),
        _ => false,
    }
}
