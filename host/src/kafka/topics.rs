//! Finds an application's topics, and creates those that are weir's own.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{Offset, TopicPartitionList};

use super::admin::{NewTopic, Refusal, Settings, TopicDescription};
use super::{Failure, Kafka, PATIENCE, Result};
use crate::parts::{Role, TopicInfo, Topology};

/// A real broker's default, which the embedded one stands in for.
const EMBEDDED_LARGEST: usize = 1_048_588;

/// The settings that keep a topic's records. All others are tuning.
const SAFEGUARDS: [&str; 3] = ["cleanup.policy", "retention.ms", "retention.bytes"];

/// A topic to be created.
pub struct TopicSpec<'a> {
    pub name: &'a str,
    /// -1 leaves it to the broker.
    pub partitions: i32,
    pub settings: &'a [(&'a str, &'a str)],
    /// A raised `max.message.bytes`, which is done without if the broker will not have it.
    pub largest: Option<usize>,
}

/// What to ask for when a topic is created. A broker's policy may forbid some of it.
#[derive(Clone, Copy)]
struct Attempt {
    is_tuned: bool,
    is_raised: bool,
}

impl Attempt {
    /// In order of preference.
    const ALL: [Self; 4] = [
        Self { is_tuned: true, is_raised: true },
        Self { is_tuned: false, is_raised: true },
        Self { is_tuned: true, is_raised: false },
        Self { is_tuned: false, is_raised: false },
    ];

    fn new_topic<'a>(self, wanted: &TopicSpec<'a>, replicas: i32) -> NewTopic<'a> {
        let settings = wanted.settings.iter().filter(|(name, _)| self.is_tuned || SAFEGUARDS.contains(name));
        let limit = wanted.largest.filter(|_| self.is_raised).map(|bytes| ("max.message.bytes", bytes.to_string()));
        let settings = settings.map(|&(name, value)| (name, value.into())).chain(limit).collect();
        NewTopic { name: wanted.name, partitions: wanted.partitions, replicas, settings }
    }
}

fn cannot_create(Refusal { topic, code, words }: &Refusal) -> Failure {
    let advice = match code {
        // The broker's words name the topic that is in the way.
        Code::InvalidTopic => "Kafka takes `.` and `_` in a name for the same, so rename the application or its part",
        _ => "`weir check --topics` lists what to create",
    };
    Failure::Broken(format!("cannot create the topic {topic}: Kafka says {words:?}; {advice}"))
}

/// What a topic of weir's own is created with.
pub fn wanted_settings(role: &Role) -> &'static [(&'static str, &'static str)] {
    match role {
        Role::NamedComponent | Role::Traces => &[],
        Role::Changelog { .. } => &[("cleanup.policy", "compact"), ("segment.bytes", "67108864")],
        // Each start reads it whole, and only closed segments are compacted.
        Role::Positions => &[("cleanup.policy", "compact"), ("segment.bytes", "4194304")],
        // Kept until weir trims them, or an operator does.
        Role::Repartition { .. } | Role::Replay { .. } => &[
            ("cleanup.policy", "delete"),
            ("retention.ms", "-1"),
            ("retention.bytes", "-1"),
            ("segment.bytes", "67108864"),
        ],
        Role::DeadLetters => &[("cleanup.policy", "delete"), ("retention.ms", "-1")],
    }
}

/// What an existing topic of weir's own must be like.
fn required_settings(role: &Role) -> impl Iterator<Item = (&'static str, &'static str)> {
    // How long dead letters are kept is the operator's choice.
    let safeguards = if *role == Role::DeadLetters { &SAFEGUARDS[..1] } else { &SAFEGUARDS[..] };
    wanted_settings(role).iter().copied().filter(move |(name, _)| safeguards.contains(name))
}

/// Settings that this user may not see are taken on trust.
fn require(topic: &str, settings: Option<&Settings>, (name, wanted): (&str, &str)) -> Result<()> {
    match settings.and_then(|settings| settings.get(name)).filter(|&value| value != wanted) {
        Some(value) => {
            Err(Failure::Fatal(format!("the topic {topic} would lose data with {name}={value}; set it to {wanted}")))
        }
        None => Ok(()),
    }
}

/// Names those of these topics that were not found, if there are any.
pub fn name_missing<T>(topics: &[&str], found: &HashMap<String, T>) -> Option<String> {
    let missing: Vec<_> = topics.iter().copied().filter(|name| !found.contains_key(*name)).collect();
    (!missing.is_empty())
        .then(|| format!("these topics do not exist; create them, or mend their names: {}", missing.join(", ")))
}

impl Kafka {
    pub fn require_policy(&self, topic: &str, wanted: &str) -> Result<()> {
        require(topic, self.topic_settings(&[topic])?.get(topic), ("cleanup.policy", wanted))
    }

    fn topic_settings(&self, names: &[&str]) -> Result<HashMap<String, Settings>> {
        if self.is_embedded()? { Ok(HashMap::new()) } else { self.admin().settings(names) }
    }

    /// The topics whose names are a part's name with these two around it.
    pub fn topics_between(&self, prefix: &str, suffix: &str) -> Result<Vec<String>> {
        let fits = |name: &String| {
            name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix)).is_some_and(|part| !part.contains('.'))
        };
        Ok(self.admin().topic_names()?.into_iter().map(|(name, _)| name).filter(fits).collect())
    }

    /// The number of partitions of each topic that exists.
    pub fn partition_counts(&self, names: &[&str]) -> Result<HashMap<String, i32>> {
        Ok(self.describe(names)?.into_iter().map(|(name, topic)| (name, topic.partitions)).collect())
    }

    pub fn partition_count(&self, name: &str) -> Result<Option<i32>> {
        Ok(self.partition_counts(&[name])?.remove(name))
    }

    /// The offsets of each partition of a topic, from its first record at or after `since`.
    pub fn offset_ranges(&self, topic: &str, partitions: Range<i32>, since: Option<i64>) -> Result<Vec<Range<i64>>> {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, partitions.start, partitions.end - 1);
        // The embedded broker cannot search by time.
        let since = since.filter(|_| !self.is_embedded().unwrap_or(false));
        let starts = self.admin().bounds(&list, since.map_or(Offset::Beginning, Offset::Offset))?;
        let ends = self.admin().bounds(&list, Offset::End)?;
        let extent = |number| Some((starts.get(&(topic.into(), number))?, ends.get(&(topic.into(), number))?));
        let offset_ranges = partitions.map(|number| extent(number).map(|(&start, &end)| start.min(end)..end));
        offset_ranges.collect::<Option<_>>().ok_or_else(|| self.admin().unreachable())
    }

    /// Creates those that are missing, and returns once all can be used.
    pub fn ensure(&self, wanted: &[TopicSpec]) -> Result<()> {
        let names: Vec<_> = wanted.iter().map(|topic| topic.name).collect();
        let found = self.describe(&names)?;
        let missing: Vec<_> = wanted.iter().filter(|topic| !found.contains_key(topic.name)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        self.create(missing)?;
        for _ in 0..100 {
            if self.describe(&names)?.len() == names.len() {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(30));
        }
        Err(Failure::Broken("the topics that were created do not show yet".into()))
    }

    /// Asks for less and less while the broker objects to the settings.
    fn create(&self, mut missing: Vec<&TopicSpec>) -> Result<()> {
        let replicas = self.settings.replication_factor.unwrap_or(-1);
        let mut objections: Vec<Refusal> = Vec::new();
        for attempt in Attempt::ALL {
            let topics: Vec<_> = missing.iter().map(|topic| attempt.new_topic(topic, replicas)).collect();
            let refusals = self.admin().create(&topics)?;
            let is_refused = |name: &str| refusals.iter().any(|refusal| refusal.topic == name);
            for Refusal { topic, words, .. } in objections.iter().filter(|earlier| !is_refused(&earlier.topic)) {
                let logger = &self.troubles.logger;
                logger.info(format_args!("{topic} is created with fewer settings, since Kafka says {words:?}"));
            }
            // A passing fault must not leave a topic without its settings for good.
            let is_objection =
                |code| matches!(code, Code::PolicyViolation | Code::InvalidConfig | Code::InvalidRequest);
            if let Some(refusal) = refusals.iter().find(|refusal| !is_objection(refusal.code)) {
                return Err(cannot_create(refusal));
            }
            missing.retain(|topic| is_refused(topic.name));
            objections = refusals;
            if missing.is_empty() {
                break;
            }
        }
        objections.first().map_or(Ok(()), |refusal| Err(cannot_create(refusal)))
    }

    /// Says what an application's topics are like, by the topology's ids.
    pub(super) fn prepare(&self, topology: &Topology) -> Result<Vec<TopicInfo>> {
        let names: Vec<_> = topology.topics.iter().map(|topic| &*topic.name).collect();
        let mut found = self.describe(&names)?;
        if let Some(reason) = name_missing(&topology.named_topics(), &found) {
            return Err(Failure::Broken(reason));
        }
        // The converter's own topics take their partition count from the traces topic.
        for traces_first in [true, false] {
            let wanted = self.plan(topology, &found, traces_first)?;
            if !wanted.is_empty() {
                self.ensure(&wanted)?;
                found = self.describe(&names)?;
            }
        }

        let settings = self.topic_settings(&names)?;
        // Where the limit is not known, the broker judges each record.
        let assumed_largest = if self.is_embedded()? { EMBEDDED_LARGEST } else { usize::MAX };
        let mut topic_info = Vec::new();
        for topic in &topology.topics {
            let name = &*topic.name;
            let TopicDescription { id, partitions } =
                *found.get(name).ok_or_else(|| Failure::Broken(format!("the topic {name} is gone")))?;
            let own = settings.get(name);
            required_settings(&topic.role).try_for_each(|required| require(name, own, required))?;
            let setting = |setting: &str| own?.get(setting);
            topic_info.push(TopicInfo {
                id,
                partitions,
                largest: setting("max.message.bytes").and_then(|text| text.parse().ok()).unwrap_or(assumed_largest),
                needs_key: setting("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
                tombstone_millis: setting("delete.retention.ms").and_then(|text| text.parse().ok()),
                ..TopicInfo::default()
            });
        }
        for (id, changelog) in topology.ids().filter_map(|id| Some((id, topology.changelog_of(id)?))) {
            if topic_info[id.0].partitions < topic_info[changelog.0].partitions {
                let (name, other) = (&topology.topic(changelog).name, &topology.topic(id).name);
                return Err(Failure::Fatal(format!(
                    "the topic {name} has more partitions than {other}, and state cannot move between partitions"
                )));
            }
        }
        Ok(topic_info)
    }

    fn plan<'t>(
        &self,
        topology: &'t Topology,
        found: &HashMap<String, TopicDescription>,
        traces: bool,
    ) -> Result<Vec<TopicSpec<'t>>> {
        let count = |id| found.get(&*topology.topic(id).name).map(|topic| topic.partitions);
        let mut wanted = Vec::new();
        for id in
            topology.ids().filter(|&id| count(id).is_none() && (topology.topic(id).role == Role::Traces) == traces)
        {
            let topic = topology.topic(id);
            let stage = topology.ids().find(|&other| topology.changelog_of(other) == Some(id)).unwrap_or(id);
            let partitions = match &topology.topic(stage).role {
                Role::Repartition { changelog, sources, .. } => count(stage)
                    .or(changelog.and_then(count))
                    .or(sources.iter().filter_map(|&source| count(source)).max())
                    .unwrap_or(1),
                Role::Traces => -1,
                _ => 1,
            };
            let largest = (!traces).then_some(topology.largest_record());
            wanted.push(TopicSpec { name: &topic.name, partitions, settings: wanted_settings(&topic.role), largest });
        }
        Ok(wanted)
    }

    /// The embedded broker has every topic that is asked for.
    pub(super) fn describe(&self, names: &[&str]) -> Result<HashMap<String, TopicDescription>> {
        if !self.is_embedded()? {
            return self.admin().describe(names);
        }
        let known: HashMap<_, _> = self.admin().topic_names()?.into_iter().collect();
        let mut creator: Option<BaseProducer> = None;
        let mut described = HashMap::new();
        for &name in names {
            let partitions = match (known.get(name), &mut creator) {
                (Some(&partitions), _) => partitions,
                (None, creator) => {
                    let made = creator.take().map_or_else(
                        || self.producer_config(&[]).set("allow.auto.create.topics", "true").create(),
                        Ok,
                    )?;
                    let metadata = creator.insert(made).client().fetch_metadata(Some(name), PATIENCE)?;
                    metadata.topics().iter().map(|topic| topic.partitions().len() as i32).sum()
                }
            };
            // Its topics end with it, so local state must not outlive it.
            let id = u128::from_be_bytes(crate::message::object::short_hash(
                self.admin().cluster_id().unwrap_or_default().as_bytes(),
            ));
            described.extend((partitions > 0).then(|| (name.to_owned(), TopicDescription { id, partitions })));
        }
        Ok(described)
    }
}
