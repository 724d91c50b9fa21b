//! How each team's applications reach Kafka and the schema registry.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::Config;
use crate::document::Result;
use crate::kafka::Kafka;
use crate::registry::{Lookups, Registry};
use crate::sign_in;
use crate::telemetry::Telemetry;

/// The clients of one team, or those of the operator, which are the host's own.
pub struct Clients {
    pub kafka: Arc<Kafka>,
    /// The schema registry, if one is configured.
    pub registry: Option<Arc<Registry>>,
    /// The console's way to it.
    pub lookups: Option<Arc<Lookups>>,
}

/// A config, with the clients that it describes.
pub struct ConfigInForce {
    pub config: Arc<Config>,
    pub host: Arc<Clients>,
    teams: BTreeMap<String, Arc<Clients>>,
}

impl ConfigInForce {
    /// It keeps those clients of `before` whose settings are the same. It does not wait for a broker.
    pub fn new(config: Config, before: Option<&Self>, telemetry: &Telemetry) -> Result<Self> {
        let clients_of = |team: Option<&str>| {
            let kept = before.and_then(|before| before.clients_of(team));
            Clients::keep_or_make(&config, team, kept, telemetry)
        };
        let host = clients_of(None)?;
        let mut teams = BTreeMap::new();
        for team in config.teams.iter() {
            teams.insert(team.name.clone(), clients_of(Some(&team.name))?);
        }
        Ok(Self { config: Arc::new(config), host, teams })
    }

    /// Gives none for a team that this config does not have.
    pub fn clients_of(&self, team: Option<&str>) -> Option<&Arc<Clients>> {
        team.map_or(Some(&self.host), |team| self.teams.get(team))
    }
}

impl Clients {
    fn keep_or_make(
        config: &Config,
        team: Option<&str>,
        kept: Option<&Arc<Self>>,
        telemetry: &Telemetry,
    ) -> Result<Arc<Self>> {
        let (kafka, registry) = config.clients_of(team);
        if let Some(kept) = kept.filter(|kept| kept.kafka.settings.digest == kafka.digest) {
            return Ok(kept.clone());
        }

        sign_in::check_registry(registry)?;
        sign_in::check_kafka(kafka)?;
        let logger = telemetry.logs.about_team(team);
        let kafka =
            Kafka::with_settings(kafka, config, logger).map_err(|it| config.kafka_location(team).invalid(it))?;
        let registry = Registry::new(registry);
        Ok(Arc::new(Self { kafka, lookups: registry.clone().map(Lookups::new), registry }))
    }
}
