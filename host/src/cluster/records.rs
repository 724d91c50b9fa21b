//! The records of a control topic, all in its partition 0.
//!
//! This is format 1. A value of JSON has `"format": 1`, and a chunk starts with the byte 1.
//!
//! | Key | Value |
//! |---|---|
//! | `instance/<id>` | a [`Heartbeat`] |
//! | `deployment/<application>/<revision>/<deploy or rollback>` | a [`Deployment`] |
//! | `chunk/<SHA-256 of a file>/<number>` | a piece of that file |
//! | `pause/<application>` | a [`PauseRequest`] |
//! | `debug/<application>` | a [`DebugRequest`] |
//! | `profile/<application>` | a [`ProfileRequest`] |
//! | `profiled/<application>/<instance>` | a [`ProfileAnswer`] |

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::signature::Signature;
use crate::message::object::digest;
use crate::parts::time::TimeLag;
use crate::runtime::State;
use crate::sandbox::GuestProfile;
use crate::telemetry::clock;

const FORMAT_VERSION: u8 = 1;
/// The version of what this host stores for its applications. Hosts with different ones never share work.
pub const HOST_FORMAT: u32 = 2;
/// The size of a chunk, which is well below any usual limit on a record's size.
pub const CHUNK_BYTES: usize = 512 << 10;
/// Revisions stay below this, so that any reader of JSON holds them exactly.
const REVISION_LIMIT: u64 = 1 << 53;

/// The key of a record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// The heartbeat of the instance with this id.
    Instance(String),
    Deployment(DeploymentKey),
    Chunk(ChunkKey),
    /// These three have an application's name.
    Pause(String),
    Debug(String),
    Profile(String),
    /// It sorts after the chunks of its file, and so is written after them.
    Profiled {
        application: String,
        instance: String,
    },
}

/// The key of a deployment. Of an application's deployments, the one with the greatest key is in force.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeploymentKey {
    pub application: String,
    pub revision: u64,
    pub author: Author,
}

/// Who wrote a deployment.
///
/// The order matters: a person's change beats a host's rollback to the same revision, whichever arrives first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    /// A host, on which a revision failed its probation. The key ends in `rollback`.
    Host,
    /// A person, with `weir deploy`, `rollback` or `delete`. The key ends in `deploy`.
    Person,
}

/// The key of one piece of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChunkKey {
    /// The digest of the whole file.
    pub digest: String,
    /// It counts from 0.
    pub number: usize,
}

impl Key {
    /// Gives nothing for a key that this release would not write.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        let (kind, rest) = text.split_once('/')?;
        let segments: Vec<_> = rest.split('/').collect();
        let key = match (kind, segments.as_slice()) {
            ("instance", _) => Self::Instance(rest.into()),
            ("deployment", &[application, revision, author]) => Self::Deployment(DeploymentKey {
                application: application.into(),
                revision: revision.parse().ok().filter(|&revision| revision < REVISION_LIMIT)?,
                author: if author == "deploy" { Author::Person } else { Author::Host },
            }),
            ("chunk", &[digest, number]) => {
                Self::Chunk(ChunkKey { digest: digest.into(), number: number.parse().ok()? })
            }
            ("pause", &[application]) => Self::Pause(application.into()),
            ("debug", &[application]) => Self::Debug(application.into()),
            ("profile", &[application]) => Self::Profile(application.into()),
            ("profiled", _) => {
                let (application, instance) = rest.split_once('/')?;
                Self::Profiled { application: application.into(), instance: instance.into() }
            }
            _ => return None,
        };
        // To Kafka another spelling, such as `007` for 7, is another key, which a tombstone for this one would miss.
        if key.to_string() != text {
            return None;
        }
        Some(key)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instance(id) => write!(f, "instance/{id}"),
            Self::Deployment(DeploymentKey { application, revision, author }) => {
                let ending = match author {
                    Author::Host => "rollback",
                    Author::Person => "deploy",
                };
                write!(f, "deployment/{application}/{revision}/{ending}")
            }
            Self::Chunk(ChunkKey { digest, number }) => write!(f, "chunk/{digest}/{number}"),
            Self::Pause(application) => write!(f, "pause/{application}"),
            Self::Debug(application) => write!(f, "debug/{application}"),
            Self::Profile(application) => write!(f, "profile/{application}"),
            Self::Profiled { application, instance } => write!(f, "profiled/{application}/{instance}"),
        }
    }
}

/// What an instance says about itself, at every interval and whenever it changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Heartbeat {
    /// The version of weir.
    pub version: String,
    /// The instance's [`HOST_FORMAT`].
    #[serde(default = "first_host_format")]
    pub host_format: u32,
    pub interval_millis: u64,
    /// The instance runs what is deployed, and not files of its own.
    pub follows_deployments: bool,
    pub is_leader: bool,
    pub applications: BTreeMap<String, ApplicationStatus>,
    /// What came of each application's latest deployment on this instance.
    #[serde(rename = "answers")]
    pub acks: BTreeMap<String, DeploymentAck>,
    /// Each application's lag. Only the leader has it.
    pub lag: BTreeMap<String, u64>,
}

/// Hosts of the first format do not name it in their heartbeats.
fn first_host_format() -> u32 {
    1
}

/// How an application is doing on one instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationStatus {
    pub version: String,
    pub revision: u64,
    pub state: State,
    /// Why it is in that state.
    pub detail: Option<String>,
    pub last_error: Option<String>,
    /// Its consumer group.
    pub group: String,
    /// The topics that it reads, weir's own included.
    pub inputs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub time_lags: Vec<TimeLag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// The request that is in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debug: Option<DebugRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<ApplicationUsage>,
    /// The id of the pause that it has followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<String>,
    /// When it stopped, by which the cause of a stop is told from what followed on other instances.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped_at: Option<i64>,
    /// For each `table` part, by name, the manifest of that part alone. `weir state` reads the rows by it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, serde_json::Value>,
}

/// What an application and its parts use on one instance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ApplicationUsage {
    pub all: Usage,
    pub parts: BTreeMap<String, Usage>,
}

/// Rates over the latest `backgroundInterval`, and sizes at its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// In messages a second.
    pub in_rate: f64,
    pub out_rate: f64,
    /// In cores.
    pub cpu: f64,
    /// In bytes.
    pub memory: u64,
    pub state: u64,
}

impl Usage {
    pub fn add(&mut self, other: &Self) {
        self.in_rate += other.in_rate;
        self.out_rate += other.out_rate;
        self.cpu += other.cpu;
        self.memory = self.memory.saturating_add(other.memory);
        self.state = self.state.saturating_add(other.state);
    }
}

/// What `weir pause` asks of every instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PauseRequest {
    pub id: String,
    #[serde(flatten)]
    pub signature: Signature,
    /// The topics that `weir reset` needs drained.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drain: Vec<String>,
}

/// What `weir debug` asks of every instance. Times are milliseconds since the epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DebugRequest {
    pub log_level: Option<String>,
    pub sample_percentage: Option<u8>,
    /// Of an application's requests in two topics, the later one counts.
    pub since: i64,
    /// For `--off`, it is `since`.
    pub until: i64,
}

impl fmt::Display for DebugRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(level) = &self.log_level {
            write!(f, "it logs at {level}, ")?;
        }
        if let Some(percentage) = self.sample_percentage {
            write!(f, "it traces {percentage}%, ")?;
        }
        write!(f, "until {}", clock::text_of_millis(self.until))
    }
}

/// What `weir profile` asks of every instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProfileRequest {
    pub id: String,
    pub part: Option<String>,
    pub millis: u64,
}

/// One instance's answer to a [`ProfileRequest`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProfileAnswer {
    #[serde(rename = "to")]
    pub request_id: String,
    /// Why the instance has taken no profile, if it has not.
    pub refusal: Option<String>,
    /// Busiest first.
    pub guests: Vec<GuestProfile>,
    /// The first guest's profile, for the Firefox Profiler.
    pub file: Option<StoredFile>,
}

/// An instance's answer to a deployment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeploymentAck {
    #[serde(rename = "to")]
    pub deployment_id: String,
    /// Why the instance does not run it, if it does not.
    pub refusal: Option<String>,
}

/// What the cluster should run of one application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub id: String,
    /// The version to run, then those that a rollback goes back to. With none, the application is deleted.
    pub versions: Vec<Version>,
    /// The versions that it has taken out: all for a deletion, and the latest for a rollback.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<Version>,
    /// Why a host rolled back.
    pub cause: Option<String>,
    /// Release 0.1.0 wrote none of the fields below.
    #[serde(default)]
    pub action: Option<Action>,
    #[serde(flatten)]
    pub signature: Signature,
    /// The revisions before this one, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<HistoryEntry>,
}

/// What brought a revision about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Deploy,
    Rollback,
    Delete,
    /// A deletion after which hosts delete their local state.
    Purge,
}

/// One revision of an application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub revision: u64,
    pub action: Action,
    #[serde(flatten)]
    pub signature: Signature,
    /// A deletion has none.
    pub version: Option<Version>,
    pub cause: Option<String>,
}

impl Deployment {
    pub fn is_deletion(&self) -> bool {
        self.versions.is_empty()
    }

    /// The versions that ran last, newest first. A deletion keeps them.
    pub fn last_versions(&self) -> &[Version] {
        if self.is_deletion() { &self.withdrawn } else { &self.versions }
    }

    /// Every version whose files must stay in the topic.
    pub fn kept_versions(&self) -> impl Iterator<Item = &Version> {
        let earlier = self.earlier.iter().flat_map(|entry| &entry.version);
        self.withdrawn.iter().chain(&self.versions).chain(earlier)
    }
}

/// One version of an application, as the list of its files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// The manifest's `version`.
    pub version: String,
    /// The bundle's digest.
    pub bundle: String,
    /// The manifest's name among the files.
    pub manifest: String,
    pub files: BTreeMap<String, StoredFile>,
}

/// A file whose content is in chunks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredFile {
    pub digest: String,
    pub size: usize,
}

impl StoredFile {
    pub fn of(content: &[u8]) -> Self {
        Self { digest: digest(content), size: content.len() }
    }

    /// The pieces of the file that has this content, each with its key.
    pub fn chunks<'c>(&self, content: &'c [u8]) -> impl Iterator<Item = (ChunkKey, &'c [u8])> {
        let pieces = content.chunks(CHUNK_BYTES).enumerate();
        pieces.map(|(number, piece)| (ChunkKey { digest: self.digest.clone(), number }, piece))
    }
}

/// A value of JSON with the number of its format in front.
#[derive(Serialize)]
struct Versioned<T> {
    format: u8,
    #[serde(flatten)]
    content: T,
}

pub fn encode(content: &impl Serialize) -> Bytes {
    serde_json::to_vec(&Versioned { format: FORMAT_VERSION, content }).unwrap_or_default().into()
}

/// Gives nothing for a value in another format.
pub fn decode<T: DeserializeOwned>(value: &[u8]) -> Option<T> {
    let fields: serde_json::Value = serde_json::from_slice(value).ok()?;
    if fields["format"] != FORMAT_VERSION {
        return None;
    }
    serde_json::from_value(fields).ok()
}

pub fn encode_chunk(content: &[u8]) -> Bytes {
    [&[FORMAT_VERSION], content].concat().into()
}

/// Gives nothing for a value in another format.
pub fn decode_chunk(value: &Bytes) -> Option<Bytes> {
    if value.first() != Some(&FORMAT_VERSION) {
        return None;
    }
    Some(value.slice(1..))
}
