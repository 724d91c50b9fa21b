//! Makes clients that are signed in: each gets the stores as they are now, and every token from now on.

use std::sync::Arc;

use rdkafka::ClientConfig;
use rdkafka::config::FromClientConfig;

use super::config;
use super::error_log::ClientErrorLog;
use super::token_supply::TokenSupply;
use crate::config::{Clients, KafkaSettings};
use crate::kafka::failure::Result;
use crate::kafka::ffi::{NativeClient, Queue};
use crate::telemetry::Logger;

/// A process has one.
pub struct ClientFactory {
    pub errors: Arc<ClientErrorLog>,
    pub tokens: Option<Arc<TokenSupply>>,
    settings: KafkaSettings,
}

impl ClientFactory {
    pub fn new(settings: &KafkaSettings, logger: Logger) -> Result<Self> {
        let start = |login| TokenSupply::start(login, settings.brokers(), logger.clone());
        let tokens = settings.token_login_in_use().map(start).transpose()?;
        let errors = Arc::new(ClientErrorLog::new(logger, settings.brokers().into(), tokens.clone()));
        Ok(Self { errors, tokens, settings: settings.clone() })
    }

    /// `kind` says whose stores it gets. The queue owns the client.
    pub fn create<C: NativeClient + FromClientConfig>(&self, config: &ClientConfig, kind: Clients) -> Result<Queue<C>> {
        let mut queue = Queue::of(config::with_stores(config, self.settings.stores_of(kind))?.create()?);
        if let Some(tokens) = &self.tokens {
            queue.receive_tokens(&tokens.holders);
        }
        Ok(queue)
    }
}
