//! Finds out whether the broker's ACLs let an application run, with no effect on one that does.

use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, Producer};

use super::REQUEST_TIMEOUT;
use super::client::{close_in_background, config};
use super::connection::Kafka;
use super::failure::Result;
use super::ffi::NewTopic;
use super::groups::GroupAdmin;
use super::topic_creation::BROKER_DEFAULT;
use crate::config::Clients;
use crate::parts::{Role, Topology};

/// A refusal names no more than so many resources.
const MAX_NAMED: usize = 8;

/// What an application does with one topic.
#[derive(Clone, PartialEq)]
pub struct TopicUse {
    pub name: String,
    pub is_read: bool,
    pub is_written: bool,
    /// weir creates it if it is missing.
    pub is_own: bool,
}

/// All that an application needs of the broker's ACLs.
#[derive(Clone, PartialEq)]
pub struct NeededRights {
    pub topics: Vec<TopicUse>,
    pub group: String,
    /// One that no worker has, and that starts as theirs do.
    pub transactional_id: Option<String>,
}

impl NeededRights {
    pub fn of<'a>(topology: &Topology, table_topics: impl Iterator<Item = &'a str>) -> Self {
        let mut topics = Vec::new();
        for topic in &topology.topics {
            topics.push(TopicUse {
                name: topic.name.to_string(),
                is_read: topic.is_read || matches!(topic.role, Role::Changelog { .. } | Role::Positions),
                is_written: topic.is_written,
                is_own: topic.role != Role::Named,
            });
        }
        for name in table_topics {
            match topics.iter_mut().find(|topic| topic.name == name) {
                Some(topic) => topic.is_read = true,
                None => topics.push(TopicUse { name: name.into(), is_read: true, is_written: false, is_own: false }),
            }
        }
        let transactional_id = topology.exactly_once.then(|| format!("{}.check", topology.prefix));
        Self { topics, group: topology.group.clone(), transactional_id }
    }
}

impl Kafka {
    /// A sentence that names each operation which this user lacks, with its resource, if there are any.
    pub fn describe_denied(&self, needed: &NeededRights) -> Result<Option<String>> {
        let mut denied = self.denied_on_topics(&needed.topics)?;
        // A broker without logins can have ACLs, but hardly ever does. Asking about these two takes new connections.
        if self.settings.signs_in() {
            if !GroupAdmin::default().may_join(self, &needed.group)? {
                denied.push(format!("Read on the group {}", needed.group));
            }
            if let Some(id) = &needed.transactional_id
                && !self.may_use_transactional_id(id)?
            {
                denied.push(format!("Write on the transactional ids {}*", id.trim_end_matches("check")));
            }
        }

        if denied.is_empty() {
            return Ok(None);
        }
        let more = if denied.len() > MAX_NAMED { ", and more" } else { "" };
        denied.truncate(MAX_NAMED);
        Ok(Some(format!("Kafka does not authorize {}{more}; `weir check --topics` lists the ACLs", denied.join(", "))))
    }

    /// Each is some operations and their topic.
    pub fn denied_on_topics(&self, topics: &[TopicUse]) -> Result<Vec<String>> {
        if !self.backend()?.has_acls() {
            return Ok(Vec::new());
        }
        let names: Vec<_> = topics.iter().map(|topic| topic.name.as_str()).collect();
        let answers = self.admin.lease().rights_on_topics(&names)?;

        let mut denied = Vec::new();
        let mut missing = Vec::new();
        for topic in topics {
            let (may_read, may_write) = match answers.iter().find(|(name, _)| *name == topic.name) {
                Some((_, Ok(rights))) => (rights.may_read, rights.may_write),
                Some((_, Err(Code::TopicAuthorizationFailed))) => (false, false),
                Some((_, Err(Code::UnknownTopicOrPartition))) if topic.is_own => {
                    let settings = Vec::new();
                    missing.push(NewTopic { name: &topic.name, partitions: 1, replicas: BROKER_DEFAULT, settings });
                    continue;
                }
                _ => continue,
            };
            let operations = [(topic.is_read && !may_read, "Read"), (topic.is_written && !may_write, "Write")];
            let lacking: Vec<_> = operations.iter().filter(|(lacks, _)| *lacks).map(|(_, name)| *name).collect();
            if !lacking.is_empty() {
                denied.push(format!("{} on the topic {}", lacking.join(" and "), topic.name));
            }
        }

        if !missing.is_empty() {
            let mut refusals = self.admin.lease().validate_topics(&missing)?;
            refusals.retain(|it| matches!(it.code, Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed));
            denied.extend(refusals.iter().map(|refusal| format!("Create on the topic {}", refusal.topic)));
        }
        Ok(denied)
    }

    /// Kafka has no request that asks this, so a producer tries the id.
    fn may_use_transactional_id(&self, id: &str) -> Result<bool> {
        let mut settings = config::producer(&self.settings, &[]);
        config::make_transactional(&mut settings, id);
        let producer = self.factory.create::<BaseProducer>(&settings, Clients::Producers)?;
        let error = producer.client().init_transactions(REQUEST_TIMEOUT).err();
        close_in_background(producer);
        Ok(error.and_then(|error| error.rdkafka_error_code()) != Some(Code::TransactionalIdAuthorizationFailed))
    }
}
