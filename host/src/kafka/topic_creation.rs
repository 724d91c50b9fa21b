//! Creates topics, with as many of the wanted settings as the broker's policy allows.

use std::time::Duration;

use rdkafka::error::RDKafkaErrorCode as Code;

use super::connection::Kafka;
use super::failure::{Failure, Result};
use super::ffi::{CreateTopicResult, NewTopic};

/// The settings that keep a topic's records. All others are tuning, which a topic can do without.
pub(super) const RETENTION_SETTINGS: [&str; 3] = ["cleanup.policy", "retention.ms", "retention.bytes"];
/// Leaves a number of partitions or replicas to the broker.
pub(super) const BROKER_DEFAULT: i32 = -1;

/// How often a new topic is looked for, and after what delay. Brokers hear of it one after the other.
const VISIBILITY_TRIES: usize = 100;
const VISIBILITY_DELAY: Duration = Duration::from_millis(30);

/// A topic to be created.
pub struct TopicSpec<'a> {
    pub name: &'a str,
    /// -1 leaves it to the broker.
    pub partitions: i32,
    pub settings: &'a [(&'a str, &'a str)],
    /// A raised `max.message.bytes`, which is left out if the broker does not allow it.
    pub max_message_bytes: Option<usize>,
}

/// Which of a topic's optional settings to ask for.
#[derive(Clone, Copy)]
struct Attempt {
    with_tuning: bool,
    with_size_limit: bool,
}

impl Attempt {
    /// In order of preference.
    const ALL: [Self; 4] = [
        Self { with_tuning: true, with_size_limit: true },
        Self { with_tuning: false, with_size_limit: true },
        Self { with_tuning: true, with_size_limit: false },
        Self { with_tuning: false, with_size_limit: false },
    ];

    fn new_topic<'a>(self, spec: &TopicSpec<'a>, replicas: i32) -> NewTopic<'a> {
        let mut settings = Vec::new();
        for &(name, value) in spec.settings {
            if self.with_tuning || RETENTION_SETTINGS.contains(&name) {
                settings.push((name, value.to_owned()));
            }
        }
        if self.with_size_limit
            && let Some(bytes) = spec.max_message_bytes
        {
            settings.push(("max.message.bytes", bytes.to_string()));
        }
        NewTopic { name: spec.name, partitions: spec.partitions, replicas, settings }
    }
}

impl Kafka {
    /// Creates those that are missing, and returns once all can be used.
    pub fn ensure_topics(&self, specs: &[TopicSpec]) -> Result<()> {
        let names: Vec<_> = specs.iter().map(|spec| spec.name).collect();
        let found = self.describe_topics(&names)?;
        let missing: Vec<_> = specs.iter().filter(|spec| !found.contains_key(spec.name)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        self.create_topics(missing)?;

        for _ in 0..VISIBILITY_TRIES {
            if self.describe_topics(&names)?.len() == names.len() {
                return Ok(());
            }
            std::thread::sleep(VISIBILITY_DELAY);
        }
        Err(Failure::Broken("the topics that were created do not show yet".into()))
    }

    /// Asks for less and less while the broker objects to the settings.
    fn create_topics(&self, mut missing: Vec<&TopicSpec>) -> Result<()> {
        let replicas = self.settings.replication_factor.unwrap_or(BROKER_DEFAULT);
        let mut earlier_refusals: Vec<CreateTopicResult> = Vec::new();
        for attempt in Attempt::ALL {
            let topics: Vec<_> = missing.iter().map(|spec| attempt.new_topic(spec, replicas)).collect();
            let refusals = self.admin.lease().create_topics(&topics)?;
            let is_refused = |name: &str| refusals.iter().any(|refusal| refusal.topic == name);

            for CreateTopicResult { topic, message, .. } in &earlier_refusals {
                if !is_refused(topic) {
                    let logger = &self.factory.errors.logger;
                    logger.info(format_args!("{topic} is created with fewer settings, since Kafka says {message:?}"));
                }
            }
            // A passing fault must not leave a topic without its settings for good.
            if let Some(refusal) = refusals.iter().find(|refusal| !is_about_settings(refusal.code)) {
                return Err(cannot_create(refusal));
            }
            missing.retain(|spec| is_refused(spec.name));
            if missing.is_empty() {
                return Ok(());
            }
            earlier_refusals = refusals;
        }
        Err(cannot_create(&earlier_refusals[0]))
    }
}

fn is_about_settings(code: Code) -> bool {
    matches!(code, Code::PolicyViolation | Code::InvalidConfig | Code::InvalidRequest)
}

fn cannot_create(CreateTopicResult { topic, code, message }: &CreateTopicResult) -> Failure {
    let advice = match code {
        // The broker's message names the topic that is in the way.
        Code::InvalidTopic => "Kafka takes `.` and `_` in a name for the same, so rename the application or its part",
        _ => "`weir check --topics` lists what to create",
    };
    Failure::Broken(format!("cannot create the topic {topic}: Kafka says {message:?}; {advice}"))
}
