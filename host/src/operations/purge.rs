//! `weir delete --purge`: deletes the topics and the groups that are an application's own.
//!
//! It first says in the positions topic that it has begun, and deletes that topic last. So what an interrupted purge
//! has left never runs, and the next one still finds the groups' names.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use serde::Serialize;

use super::idle_group::{await_no_members, check_owner};
use crate::cluster::ControlClient;
use crate::config::Config;
use crate::kafka::{GroupAdmin, Inspect, Inspector, Kafka};
use crate::layout::{POSITIONS, PositionsLog, Unfinished, is_own_topic};

/// What a purge deletes in Kafka. These fields' names are a public promise.
#[derive(Serialize)]
pub struct Purge {
    pub topics: Vec<String>,
    pub groups: Vec<String>,
    #[serde(skip)]
    prefix: String,
}

impl Purge {
    /// Finds what there is, and fails if something else needs it. It changes nothing.
    pub fn plan(kafka: &Arc<Kafka>, config: &Config, client: &ControlClient, application: &str) -> Result<Self> {
        if let Some(running) = client.running().find(|running| running.name == application && running.is_from_files) {
            bail!("instance {} runs {application} from its own files; remove it there first", running.instance);
        }

        let prefix = format!("{}.{application}", config.prefix());
        let mut topics = kafka.topic_names()?;
        topics.retain(|topic| topic.strip_prefix(&format!("{prefix}.")).is_some_and(is_own_topic));
        topics.sort_by_key(|topic| (*topic == positions_topic(&prefix), topic.clone()));

        let mut groups = BTreeSet::new();
        match kafka.read_positions(&prefix)? {
            Some(positions) => groups.extend(positions.groups().into_iter().map(String::from)),
            // Release 0.1.0 did not store its group's name.
            None if !topics.is_empty() => _ = groups.insert(config.consumer_group(application)),
            None => {}
        }
        groups.extend((!topics.is_empty()).then(|| format!("{prefix}.replay")));

        groups.iter().try_for_each(|group| check_owner(kafka, &prefix, group))?;
        Ok(Self { topics, groups: Vec::from_iter(groups), prefix })
    }

    /// The hosts must have been told to stop the application. `timeout` is how long they may take to leave.
    pub fn apply(&self, kafka: &Arc<Kafka>, timeout: Duration, bar: &ProgressBar) -> Result<()> {
        let await_all_left = || self.groups.iter().try_for_each(|group| await_no_members(kafka, group, timeout));
        bar.set_message("waiting for its groups to be empty");
        await_all_left()?;
        if self.topics.contains(&positions_topic(&self.prefix)) {
            Inspector::new(kafka, &self.prefix)
                .store(vec![PositionsLog::unfinished_record(Some(Unfinished::Purge))])?;
            // A worker may have joined just before that.
            await_all_left()?;
        }

        bar.set_message("deleting");
        bar.set_length((self.groups.len() + self.topics.len()) as u64);
        let mut groups = GroupAdmin::default();
        for group in &self.groups {
            groups.delete(kafka, group)?;
            bar.inc(1);
        }
        for topic in &self.topics {
            kafka.delete_topic(topic)?;
            bar.inc(1);
        }
        Ok(())
    }
}

fn positions_topic(prefix: &str) -> String {
    format!("{prefix}.{POSITIONS}")
}
