//! `teams.*`: each team's names, credentials, budgets and token.

use super::admin;
use super::budgets::{self, BudgetLimits};
use super::kafka::KafkaSettings;
use super::limits::{self, Limits};
use super::names::is_name;
use super::registry::RegistrySettings;
use super::registry_auth::KafkaLogin;
use super::team_kafka::Overlay;
use super::variables::Variables;
use crate::document::{Fields, Invalid, Node, Result};

const ENTRIES: &[&str] = &["applications", "kafka", "limits", "shared", "token", "trusted"];
/// ACLs with one of these as their prefix would cover topics, groups or loggers of weir's own.
const RESERVED_NAMES: [&str; 7] = ["control", "leader", "net", "reader", "team", "traces", "weir"];

/// One team.
#[derive(Clone)]
pub struct Team {
    pub name: String,
    /// The names that it has besides `<team>` and `<team>-…`.
    pub listed_applications: Vec<String>,
    pub kafka: KafkaSettings,
    pub registry: RegistrySettings,
    /// The most that each of its applications may have, unless the config says more about one.
    pub limits: Limits,
    pub budgets: BudgetLimits,
    /// It opens the console for this team.
    pub token: Option<String>,
}

/// All teams. No two have an application's name in common.
#[derive(Clone, Default)]
pub struct Teams(pub(super) Vec<Team>);

/// The host's settings, from which a team's begin.
pub(super) struct HostSettings<'a> {
    pub kafka_section: Option<&'a Node>,
    pub kafka: &'a KafkaSettings,
    pub registry: &'a RegistrySettings,
    pub limits: Limits,
    pub budgets: BudgetLimits,
    pub token: Option<&'a str>,
    pub variables: &'a Variables,
}

impl Teams {
    pub(super) fn read(section: Option<&Node>, host: &HostSettings, warnings: &mut Vec<Invalid>) -> Result<Self> {
        let mut teams: Vec<Team> = Vec::new();
        for (name, node) in section.map(Node::entries).transpose()?.unwrap_or_default() {
            if node.is_null() {
                continue;
            }
            let team = Team::read(name, node, host, warnings)?;
            if let Some(problem) = teams.iter().find_map(|other| team.clash_with(other)) {
                return Err(node.invalid(problem));
            }
            teams.push(team);
        }
        Ok(Self(teams))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Team> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Team> {
        self.iter().find(|team| team.name == name)
    }

    /// The team that has an application's name. With none, the name is the operator's.
    pub fn owner_of(&self, application: &str) -> Option<&Team> {
        self.iter().find(|team| team.has_name(application))
    }

    /// The name of [`owner_of`](Self::owner_of).
    pub fn team_of(&self, application: &str) -> Option<&str> {
        self.owner_of(application).map(|team| team.name.as_str())
    }

    /// Says why an application may not come from this team, or with none from the operator.
    pub fn check_name(&self, application: &str, from: Option<&str>) -> std::result::Result<(), String> {
        match (from, self.team_of(application)) {
            (from, owner) if from == owner => Ok(()),
            (Some(team), _) => Err(format!(
                "`{application}` is not a name of the team {team}; its applications are `{team}`, `{team}-…` and \
                 those in teams.{team}.applications"
            )),
            (None, owner) => Err(format!(
                "the name `{application}` belongs to the team {0}, and only a deploy with `--team {0}` may use it",
                owner.unwrap_or_default()
            )),
        }
    }
}

impl Team {
    fn read(name: &str, node: &Node, host: &HostSettings, warnings: &mut Vec<Invalid>) -> Result<Self> {
        check_own_name(name).map_err(|problem| node.invalid(problem))?;
        let fields = Fields::strict(node, ENTRIES)?;
        let limit_names = [budgets::ENTRIES, limits::APPLICATION_ENTRIES].concat();
        let limits = fields.optional("limits", |node| Fields::strict(node, &limit_names))?;
        let limits = limits.unwrap_or_else(|| Fields::none(&node.at));
        for section in ["kafka", "shared"] {
            fields.optional(section, Node::entries)?;
        }

        let token = fields.optional("token", admin::token)?;
        if token.is_some() && token.as_deref() == host.token {
            return Err(node.invalid(format_args!("the team {name} has `admin.token` as its token; give it another")));
        }

        let (kafka, registry) = read_clients(name, node, &fields, host, warnings)?;
        Ok(Self {
            name: name.into(),
            listed_applications: fields.optional("applications", listed_names)?.unwrap_or_default(),
            kafka,
            registry,
            limits: host.limits.overridden_by(&limits)?,
            budgets: BudgetLimits::of_team(&limits, &host.budgets)?,
            token,
        })
    }

    pub fn has_name(&self, application: &str) -> bool {
        is_named_after(application, &self.name) || self.lists(application)
    }

    pub fn lists(&self, application: &str) -> bool {
        self.listed_applications.iter().any(|listed| listed == application)
    }

    fn clash_with(&self, other: &Self) -> Option<String> {
        let both = format!("the teams {} and {}", other.name, self.name);
        if self.token.is_some() && self.token == other.token {
            return Some(format!("{both} have the same token; give each its own"));
        }
        let shared = self.name_that_overlaps(other).or_else(|| other.name_that_overlaps(self))?;
        Some(format!("the names of {both} overlap, as ACLs could not tell whose `{shared}` is; rename one"))
    }

    /// Kafka takes `.` and `_` in a topic's name for the same, so `a_b` overlaps `a` too.
    fn name_that_overlaps(&self, other: &Self) -> Option<&str> {
        let overlaps = |name: &&String| other.has_name(name) || name.starts_with(&format!("{}_", other.name));
        std::iter::once(&self.name).chain(&self.listed_applications).find(overlaps).map(String::as_str)
    }
}

/// Whether an application is `<team>` or `<team>-…`.
pub fn is_named_after(application: &str, team: &str) -> bool {
    application.strip_prefix(team).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

/// Checks the name of a team, or a name that one lists.
pub fn check_own_name(name: &str) -> std::result::Result<(), String> {
    if !is_name(name) {
        return Err(format!("{name:?} is not a name of 1 to 64 letters, digits, dashes and underscores"));
    }
    if RESERVED_NAMES.contains(&name) {
        return Err(format!("the name `{name}` overlaps weir's own; choose another"));
    }
    Ok(())
}

/// Reads the name of a team, or a name that one lists.
pub(super) fn own_name(node: &Node) -> Result<String> {
    let name = node.string()?;
    check_own_name(&name).map_err(|problem| node.invalid(problem))?;
    Ok(name)
}

fn listed_names(list: &Node) -> Result<Vec<String>> {
    list.list()?.iter().map(own_name).collect()
}

fn read_clients(
    name: &str,
    team: &Node,
    fields: &Fields,
    host: &HostSettings,
    warnings: &mut Vec<Invalid>,
) -> Result<(KafkaSettings, RegistrySettings)> {
    let is_trusted = fields.optional("trusted", Node::boolean)?.unwrap_or(false);
    let overlay = Overlay::new(host.kafka_section, fields.node("kafka"), is_trusted);
    let merged = overlay.merged(team, host.registry);

    let no_credentials = || {
        team.invalid(format_args!(
            "the team {name} has no credentials of its own, and would have the host's rights in Kafka; \
             put them under teams.{name}.kafka, or write `trusted = true`"
        ))
    };
    if overlay.lacks_credentials(host.kafka) {
        return Err(no_credentials());
    }

    let mut found = Vec::new();
    let kafka = KafkaSettings::read(Some(&merged), host.variables, &mut found)?;
    if overlay.ignores_credentials(host.kafka, &kafka) {
        return Err(no_credentials());
    }
    let login = KafkaLogin { properties: &kafka.common, token: kafka.token_login.as_ref() };
    let registry = RegistrySettings::read(Some(&merged), login, &mut found)?;

    // Those about the host's entries have been given.
    found.retain(|new| !warnings.iter().any(|given| given.to_string() == new.to_string()));
    warnings.extend(found);
    Ok((kafka, registry))
}
