//! Finds what is wrong with the stores and the token sources of a config, without any request.

use super::stores::Pems;
use super::tokens::Tokens;
use crate::config::{Clients, Credentials, KafkaSettings, RegistrySettings};
use crate::document::Result;

pub fn check_kafka(kafka: &KafkaSettings) -> Result<()> {
    for clients in [Clients::All, Clients::Consumers, Clients::Producers] {
        Pems::read(kafka.stores_of(clients))?;
    }
    match kafka.token_login_in_use() {
        Some(login) => Tokens::new(&login.source, kafka.brokers()).check(),
        None => Ok(()),
    }
}

pub fn check_registry(registry: &RegistrySettings) -> Result<()> {
    if registry.urls.iter().any(|url| url.scheme() == "https") {
        Pems::read(&registry.auth.tls)?;
    }
    match &registry.auth.credentials {
        Some(Credentials::Bearer { source, .. }) => Tokens::new(source, "").check(),
        _ => Ok(()),
    }
}
