//! An application as its positions topic describes it.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::config::{Config, is_name};
use crate::document::nearest_names;
use crate::kafka::{Inspector, Kafka};
use crate::layout::{DEAD_LETTERS, Layout, POSITIONS, Position, PositionsLog};

/// How many bytes a record may have beyond the limit on its value, for its key and its headers.
pub const RECORD_OVERHEAD: usize = 1 << 20;

/// An application that some host has started.
pub struct StoredApplication {
    pub kafka: Arc<Kafka>,
    pub name: String,
    /// What the names of its own topics start with, before a dot.
    pub prefix: String,
    pub layout: Layout,
    pub positions: PositionsLog,
}

impl StoredApplication {
    /// Fails with the nearest names if Kafka has no such application. It creates nothing.
    pub fn read(kafka: &Arc<Kafka>, config: &Config, name: &str) -> Result<Self> {
        let prefix = format!("{}.{name}", config.prefix());
        let positions = if is_name(name) { kafka.read_positions(&prefix) } else { Ok(None) };
        if let Ok(Some(positions)) = positions {
            let Some(layout) = positions.layout.clone() else { bail!(never_started(name)) };
            return Ok(Self { kafka: kafka.clone(), name: name.into(), prefix, layout, positions });
        }

        // A user who may not see a topic is not told whether it exists, so a wrong name can look like a lack of rights.
        let namespace = format!("{}.", config.prefix());
        let topics = kafka.topic_names()?;
        let own_topics = topics.iter().filter_map(|topic| topic.strip_prefix(&namespace)?.split_once('.'));
        let mut names = Vec::from_iter(
            own_topics.filter(|(_, rest)| [POSITIONS, DEAD_LETTERS].contains(rest)).map(|(name, _)| name),
        );
        names.sort_unstable();
        names.dedup();

        let advice = nearest_names(name, names.iter().copied());
        match (positions, names.contains(&name)) {
            (Err(failure), true) => Err(failure.into()),
            (Err(failure), false) => bail!("this user sees no application `{name}`{advice}\n{failure}"),
            (Ok(_), true) => bail!(never_started(name)),
            (Ok(_), false) => bail!("no application `{name}` has run in {}{advice}", config.prefix()),
        }
    }

    /// For a host, which has the layout at hand.
    pub fn without_positions(kafka: &Arc<Kafka>, config: &Config, name: &str, layout: Layout) -> Self {
        let prefix = format!("{}.{name}", config.prefix());
        Self { kafka: kafka.clone(), name: name.into(), prefix, layout, positions: PositionsLog::default() }
    }

    /// The whole name of a topic of its own, or of a group or a transactional id.
    pub fn own_name(&self, ending: &str) -> String {
        format!("{}.{ending}", self.prefix)
    }

    pub fn inspector(&self) -> Inspector {
        Inspector::new(&self.kafka, &self.prefix)
    }

    pub fn input_position(&self, topic: &str, partition: i32) -> Option<&Position> {
        self.positions.input_position(
            &(topic.to_owned(), partition),
            &self.layout.group,
            &self.layout.states_fed_by(topic),
        )
    }

    /// Reads the positions again. It waits for the transactions that are open there.
    pub fn refresh(&mut self) -> Result<()> {
        self.positions = self.kafka.read_positions(&self.prefix)?.unwrap_or_default();
        let Some(layout) = self.positions.layout.clone() else { bail!("{} has been purged meanwhile", self.name) };
        self.layout = layout;
        Ok(())
    }
}

fn never_started(application: &str) -> String {
    format!("no host of this release has started {application}, so its parts are not known; start one")
}
