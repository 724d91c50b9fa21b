//! What a manifest took from the host's config, so that a new config restarts only the applications that it touches.

use serde_json::Value;

use crate::config::{Config, Limits};

/// All that would make the manifest, or the application's clients, come out differently.
#[derive(Clone, PartialEq)]
pub struct FromConfig {
    application: String,
    team: Option<String>,
    /// The digest of the settings of its clients.
    clients: String,
    limits: Option<Limits>,
    /// The host's `limits.state`, and the team's.
    state_budgets: [Option<usize>; 2],
    /// The path and the value of each `config:` parameter.
    parameters: Vec<(String, Value)>,
}

impl FromConfig {
    pub(super) fn new(application: &str, config: &Config, parameters: Vec<(String, Value)>) -> Self {
        // These two are the host's own, and no application goes by them once it is loaded.
        let without_host_limits = |limits| Limits { kafka_buffers: 0, file_size: 0, ..limits };
        Self {
            application: application.into(),
            team: config.teams.team_of(application).map(String::from),
            clients: config.clients_for(application).0.digest.clone(),
            limits: config.limits_of(application).ok().map(without_host_limits),
            state_budgets: [config.budgets.state, config.teams.owner_of(application).and_then(|it| it.budgets.state)],
            parameters,
        }
    }

    /// Whether the manifest would take the same from this config.
    ///
    /// A budget on state changes with no restart, so it counts only for an application that it may have stopped.
    pub fn is_same_in(&self, config: &Config, has_stopped: bool) -> bool {
        let read_again = |(path, _): &(String, Value)| {
            let value = config.parameter(&self.application, path)?;
            Some((path.clone(), value.to_json()))
        };
        let mut now = Self::new(&self.application, config, self.parameters.iter().filter_map(read_again).collect());
        if !has_stopped {
            now.state_budgets = self.state_budgets;
        }
        *self == now
    }
}

/// It leaves out the parameters, which may be secrets.
impl std::fmt::Debug for FromConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FromConfig").field("team", &self.team).finish_non_exhaustive()
    }
}
