//! A command's connection to a control topic. It is no member of the cluster.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::records::{self, Key};
use super::state::ClusterState;
use super::topic::{ControlReader, ControlTopic, ControlWriter};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Follows the topic, and writes to it.
pub struct ControlClient {
    pub(super) topic: ControlTopic,
    pub(super) state: ClusterState,
    reader: ControlReader,
    pub(super) writer: ControlWriter,
}

impl ControlClient {
    /// Creates the operator's topic if it is missing, and reads the topic.
    pub fn connect(topic: &ControlTopic) -> Result<Self> {
        topic.exists()?;
        topic.ensure()?;
        let mut state = ClusterState::default();
        let mut reader = topic.reader()?;
        reader.catch_up(&mut state)?;
        Ok(Self { topic: topic.clone(), state, reader, writer: topic.writer()? })
    }

    /// Reads what arrives in a short while.
    pub(super) fn poll(&mut self) -> Result<()> {
        self.reader.read_into(&mut self.state, POLL_INTERVAL)?;
        Ok(())
    }

    pub(super) fn read_what_has_arrived(&mut self) -> Result<()> {
        while self.reader.read_into(&mut self.state, Duration::ZERO)? > 0 {}
        Ok(())
    }

    /// Writes a record, and waits until Kafka has it.
    pub(super) fn put(&mut self, key: &Key, value: &impl Serialize) -> Result<()> {
        self.writer.put(key, records::encode(value))?;
        Ok(self.writer.flush()?)
    }
}
