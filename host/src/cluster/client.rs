//! A command's connection to a control topic. It is no member of the cluster.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::records::{self, Key};
use super::state::ClusterState;
use super::topic::{ControlReader, ControlTopic, ControlWriter};
use crate::document::nearest_names;
use crate::telemetry::clock;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Follows the topic, and writes to it.
pub struct ControlClient {
    pub(super) topic: ControlTopic,
    pub state: ClusterState,
    reader: ControlReader,
    /// It is made for the first record, since a user who only reads may not make one.
    writer: Option<ControlWriter>,
}

impl ControlClient {
    /// Creates the operator's topic if it is missing, and reads the topic.
    pub fn create(topic: &ControlTopic) -> Result<Self> {
        topic.exists()?;
        topic.ensure()?;
        Self::read(topic)
    }

    /// Reads the topic, and fails if there is none.
    pub fn connect(topic: &ControlTopic) -> Result<Self> {
        ensure!(
            topic.exists()?,
            "nothing is deployed or has run, since there is no topic {}; check the config's namespace and environment",
            topic.name
        );
        Self::read(topic)
    }

    fn read(topic: &ControlTopic) -> Result<Self> {
        let mut state = ClusterState::default();
        let mut reader = topic.reader()?;
        reader.catch_up(&mut state)?;
        Ok(Self { topic: topic.clone(), state, reader, writer: None })
    }

    /// Fails with the nearest names, unless the topic knows of such an application.
    pub fn require_known(&self, application: &str) -> Result<()> {
        let names = self.state.application_names(clock::millis());
        if names.contains(application) {
            return Ok(());
        }
        let owner = self.topic.team.as_ref().map_or("the cluster".into(), |team| format!("the team {team}"));
        bail!("{owner} has no application `{application}`{}", nearest_names(application, names))
    }

    /// Reads what arrives in a short while.
    pub(super) fn poll(&mut self) -> Result<()> {
        self.reader.read_into(&mut self.state, POLL_INTERVAL)?;
        Ok(())
    }

    /// Reads all that the topic has by now.
    pub fn catch_up(&mut self) -> Result<()> {
        self.reader.await_present_end(&self.topic)?;
        Ok(self.reader.catch_up(&mut self.state)?)
    }

    pub(super) fn writer(&mut self) -> Result<&mut ControlWriter> {
        let writer = self.writer.take().map_or_else(|| self.topic.writer(), Ok)?;
        Ok(self.writer.insert(writer))
    }

    /// Writes a record, and reads on until the state has it. By then it also has each instance that joined before.
    pub(super) fn put(&mut self, key: &Key, value: &impl Serialize) -> Result<()> {
        self.writer()?.put(key, records::encode(value))?;
        self.writer()?.flush()?;
        self.catch_up()
    }

    pub(super) fn delete(&mut self, key: &Key) -> Result<()> {
        self.writer()?.delete(key)?;
        self.writer()?.flush()?;
        self.catch_up()
    }
}
