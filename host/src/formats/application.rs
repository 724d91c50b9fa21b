//! The formats of one revision's topics, and what they still need from the registry.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::topic::{Access, TopicFormat};
use crate::document::{Location, Result};
use crate::manifest::Manifest;
use crate::registry::{Lookups, Registry, RegistryError, WriterSchema};
use crate::schema::SchemaId;

/// A format for each entry of a manifest's `topics`. All workers of the revision share it.
pub struct Formats {
    by_topic: BTreeMap<String, Arc<TopicFormat>>,
    /// Each with where its topic is described.
    writers: Vec<(Arc<WriterSchema>, Location)>,
    lookups: Option<Arc<Lookups>>,
}

impl Formats {
    /// For `weir check` and `weir test`, which ask no registry. See [`Access::Offline`].
    pub fn offline(manifest: &Manifest) -> Result<Arc<Self>> {
        Self::with_lookups(manifest, None)
    }

    /// Refuses a manifest that needs a registry if there is none. The registry is not asked anything yet.
    pub fn new(manifest: &Manifest, registry: Option<&Arc<Registry>>) -> Result<Arc<Self>> {
        if registry.is_none()
            && let Some(topic) = manifest.topics.iter().find(|topic| topic.needs_registry())
        {
            return Err(topic.at.invalid(format_args!(
                "`{}` needs a schema registry; set `kafka.schema.registry.url` in the host's config",
                topic.name
            )));
        }
        Self::with_lookups(manifest, registry.cloned().map(Lookups::new))
    }

    fn with_lookups(manifest: &Manifest, lookups: Option<Arc<Lookups>>) -> Result<Arc<Self>> {
        let mut by_topic = BTreeMap::new();
        let mut writers = Vec::new();
        for topic in &manifest.topics {
            let is_written = manifest.parts.iter().any(|part| part.output_topics().contains(&topic.name.as_str()));
            let access = match &lookups {
                Some(lookups) if is_written => Access::Write(lookups),
                Some(lookups) => Access::Read(lookups),
                None => Access::Offline,
            };
            let format = TopicFormat::new(topic, manifest.limits.message(), access)?;
            writers.extend(format.writer_schemas().map(|writer| (writer.clone(), topic.at.clone())));
            by_topic.insert(topic.name.clone(), Arc::new(format));
        }
        Ok(Arc::new(Self { by_topic, writers, lookups }))
    }

    pub fn of(&self, topic: &str) -> Option<&Arc<TopicFormat>> {
        self.by_topic.get(topic)
    }

    /// Asks for the schemas to write with, and fails if the registry refuses one. It waits a few seconds at most.
    ///
    /// If the registry is unavailable, the answers that it gave the `running` revision count.
    pub fn check_writers(&self, running: Option<&Self>) -> Result<()> {
        let Some(lookups) = self.lookups.as_ref().filter(|_| !self.writers.is_empty()) else { return Ok(()) };
        // They are all asked for before any is waited for.
        self.poll_writers();
        lookups.registry.with_deploy_patience(|deadline| {
            for (writer, at) in &self.writers {
                match (writer.poll(deadline), running) {
                    (Err(RegistryError::Refused(reason)), _) => return Err(at.invalid(reason)),
                    (Err(RegistryError::Unavailable(_)), Some(running)) => {
                        running.writers.iter().for_each(|(earlier, _)| writer.take_answer_of(earlier));
                    }
                    _ => {}
                }
            }
            Ok(())
        })
    }

    /// Asks for the schemas to write with, and fails unless they are all there by the deadline.
    pub fn await_writers(&self, deadline: Instant) -> std::result::Result<(), RegistryError> {
        self.writers.iter().try_for_each(|(writer, _)| writer.poll(deadline))
    }

    /// Keeps the schemas to write with up to date, without waiting. Says why nothing can be written yet, if so.
    pub fn poll_writers(&self) -> Option<RegistryError> {
        let errors = self.writers.iter().filter_map(|(writer, _)| writer.poll(Instant::now()).err());
        errors.max_by_key(|error| matches!(error, RegistryError::Refused(_)))
    }

    /// Why a subject's latest schema could not be fetched again, so that an earlier one is still in use.
    pub fn refresh_error(&self) -> Option<RegistryError> {
        self.writers.iter().find_map(|(writer, _)| writer.last_error())
    }

    /// Asks again for a schema that a record waits for, without waiting. Says why the record must wait on, if so.
    pub fn poll_schema(&self, id: SchemaId) -> Option<Arc<str>> {
        match self.lookups.as_ref()?.find(id, Instant::now()) {
            Err(RegistryError::Unavailable(reason)) => Some(reason),
            Ok(_) | Err(RegistryError::Refused(_)) => None,
        }
    }
}
