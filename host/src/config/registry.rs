//! `kafka.schema.registry.url`, and the other settings of Confluent's serializers.

use std::time::Duration;

use reqwest::Url;

use super::endpoint::parse_url;
use super::options::Options;
use super::registry_auth::{KafkaLogin, RegistryAuth, is_auth_entry};
use crate::document::{Invalid, Node, Result};

const URL: &str = "schema.registry.url";
const DEFAULT_LATEST_TTL: Duration = Duration::from_secs(300);

/// The entries under `kafka` that are read here, and not given to librdkafka.
const NAMES: &[&str] = &[
    URL,
    "auto.register.schemas",
    "key.subject.name.strategy",
    "latest.cache.ttl.sec",
    "normalize.schemas",
    "use.latest.version",
    "use.schema.id",
    "value.subject.name.strategy",
];

/// Java names a class, of which only the last part counts.
const STRATEGIES: &[(&str, SubjectStrategy)] = &[
    ("TopicNameStrategy", SubjectStrategy::Topic),
    ("AssociatedNameStrategy", SubjectStrategy::Topic),
    ("RecordNameStrategy", SubjectStrategy::Record),
    ("TopicRecordNameStrategy", SubjectStrategy::TopicAndRecord),
];

/// Where the schema registry is, and how schemas for writing are found in it.
#[derive(Clone)]
pub struct RegistrySettings {
    /// They are tried in turn, and have no credentials in them. There are none if no registry is set.
    pub urls: Vec<Url>,
    pub auth: RegistryAuth,
    /// What a topic's `schema` file is written with.
    pub file_policy: FilePolicy,
    pub normalizes: bool,
    pub key_strategy: SubjectStrategy,
    pub value_strategy: SubjectStrategy,
    /// How long a subject's latest schema is used before the registry is asked again. With none, it is for good.
    pub latest_ttl: Option<Duration>,
}

/// How the id is found for a topic that has a `schema` file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FilePolicy {
    Register,
    LookUp,
    /// The subject's latest schema takes the file's place.
    UseLatest,
    /// The schema with this id takes the file's place.
    UseId(u32),
}

/// What a subject is named after.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SubjectStrategy {
    Topic,
    Record,
    TopicAndRecord,
}

/// Whether an entry under `kafka` is one of the registry's.
pub(super) fn is_registry_entry(name: &str) -> bool {
    NAMES.contains(&name) || is_auth_entry(name)
}

impl RegistrySettings {
    /// `kafka` is the config's section of that name.
    pub(super) fn read(kafka: Option<&Node>, login: KafkaLogin, warnings: &mut Vec<Invalid>) -> Result<Self> {
        let entries = Entries(kafka);
        let mut urls = entries.optional(URL, read_urls)?.unwrap_or_default();
        let auth = RegistryAuth::read(&Options::in_section(kafka), &urls, login, warnings)?;
        for url in &mut urls {
            // These fail only for a URL with no host.
            let _ = url.set_username("");
            let _ = url.set_password(None);
        }

        Ok(Self {
            urls,
            auth,
            file_policy: read_file_policy(&entries)?,
            normalizes: entries.optional("normalize.schemas", Node::boolean)?.unwrap_or(false),
            key_strategy: entries
                .optional("key.subject.name.strategy", read_strategy)?
                .unwrap_or(SubjectStrategy::Topic),
            value_strategy: entries
                .optional("value.subject.name.strategy", read_strategy)?
                .unwrap_or(SubjectStrategy::Topic),
            latest_ttl: entries.optional("latest.cache.ttl.sec", read_ttl)?.unwrap_or(Some(DEFAULT_LATEST_TTL)),
        })
    }
}

/// The section `kafka`, if there is one.
struct Entries<'a>(Option<&'a Node>);

impl<'a> Entries<'a> {
    /// An entry that is empty counts as absent, as it does in templates for Java.
    fn optional<T>(&self, name: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        let Some(node) = self.0.and_then(|kafka| kafka.find(name)) else { return Ok(None) };
        if node.text().is_ok_and(|text| text.trim().is_empty()) {
            return Ok(None);
        }
        read(node).map(Some).map_err(|error| node.invalid(format_args!("`kafka.{name}`: {}", error.message)))
    }
}

/// Takes a list, or text with commas.
fn read_urls(node: &Node) -> Result<Vec<Url>> {
    let texts = match node.list() {
        Ok(items) => items.iter().map(Node::text).collect::<Result<Vec<_>>>()?,
        Err(_) => node.text()?.split(',').collect(),
    };
    let parse = |text: &str| parse_url(text.trim()).ok_or_else(|| node.invalid("expected an http:// or https:// URL"));
    texts.into_iter().map(parse).collect()
}

/// The order is that of Confluent's serializers, in which registering comes first.
fn read_file_policy(entries: &Entries) -> Result<FilePolicy> {
    let registers = entries.optional("auto.register.schemas", Node::boolean)?.unwrap_or(true);
    let uses_latest = entries.optional("use.latest.version", Node::boolean)?.unwrap_or(false);
    let id = entries.optional("use.schema.id", |node| match node.text()? {
        "-1" => Ok(None),
        _ => Ok(Some(node.integer(0..=i32::MAX as usize)? as u32)),
    })?;
    Ok(match id.flatten() {
        _ if registers => FilePolicy::Register,
        Some(id) => FilePolicy::UseId(id),
        None if uses_latest => FilePolicy::UseLatest,
        None => FilePolicy::LookUp,
    })
}

fn read_strategy(node: &Node) -> Result<SubjectStrategy> {
    node.parsed("TopicNameStrategy, RecordNameStrategy or TopicRecordNameStrategy", |class| {
        let name = class.rsplit('.').next()?;
        STRATEGIES.iter().find(|(known, _)| *known == name).map(|(_, strategy)| *strategy)
    })
}

fn read_ttl(node: &Node) -> Result<Option<Duration>> {
    if node.text()? == "-1" {
        return Ok(None);
    }
    Ok(Some(Duration::from_secs(node.integer(1..=i32::MAX as usize)? as u64)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::load;

    fn read(entries: &str) -> std::result::Result<RegistrySettings, String> {
        load(&format!("kafka {{\n{entries} }}"), &[]).map(|config| config.registry)
    }

    #[test]
    fn a_subjects_latest_is_asked_for_every_five_minutes_unless_the_config_says_otherwise() {
        for (entry, seconds) in [("", Some(300)), ("\"\"", Some(300)), ("7", Some(7)), ("-1", None)] {
            let entries = if entry.is_empty() { String::new() } else { format!("latest.cache.ttl.sec = {entry}") };
            assert_eq!(read(&entries).unwrap().latest_ttl, seconds.map(Duration::from_secs), "{entry}");
        }
    }

    #[test]
    fn addresses_are_a_list_or_text_with_commas_and_keep_no_credentials() {
        for urls in
            [r#"["http://ann:pw@a.example", "https://b.example/x"]"#, r#""http://a.example, https://b.example/x""#]
        {
            let settings = read(&format!("schema.registry.url = {urls}")).unwrap();
            assert_eq!(
                Vec::from_iter(settings.urls.iter().map(Url::as_str)),
                ["http://a.example/", "https://b.example/x"]
            );
        }
    }

    #[test]
    fn registering_comes_before_an_id_and_an_id_before_the_latest() {
        let no_registering = "auto.register.schemas = false";
        for (entries, policy) in [
            ("use.schema.id = 7, use.latest.version = true".into(), FilePolicy::Register),
            (format!("{no_registering}, use.schema.id = 7, use.latest.version = true"), FilePolicy::UseId(7)),
            (format!("{no_registering}, use.schema.id = -1, use.latest.version = true"), FilePolicy::UseLatest),
            (no_registering.into(), FilePolicy::LookUp),
        ] {
            assert_eq!(read(&entries).unwrap().file_policy, policy, "{entries}");
        }
    }

    #[test]
    fn a_wrong_value_is_refused_with_its_line_and_its_name() {
        for (name, value) in [
            ("schema.registry.url", "registry.example"),
            ("latest.cache.ttl.sec", "0"),
            ("use.schema.id", "-2"),
            ("auto.register.schemas", "perhaps"),
            ("value.subject.name.strategy", "shop.OwnStrategy"),
        ] {
            let error = read(&format!("{name} = {value}")).err().expect(name);
            assert!(error.starts_with("2: ") && error.contains(&format!("`kafka.{name}`")), "{error}");
        }
    }
}
