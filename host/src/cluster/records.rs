//! The records of the control topic, all in its partition 0.
//!
//! Format 1. A value of JSON has `"format": 1`, and a chunk starts with the byte 1.
//!
//! | Key | Value |
//! |---|---|
//! | `instance/<id>` | a [`Heartbeat`] |
//! | `deployment/<application>/<revision>/<deploy or rollback>` | a [`Deployment`] |
//! | `chunk/<SHA-256 of a file>/<number>` | a piece of that file |

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::runtime::State;

pub const FORMAT_VERSION: u8 = 1;
/// The version of what this host stores for its applications. Hosts with different ones never share work.
pub const HOST_FORMAT: u32 = 2;
/// Well below any usual limit on a record's size.
pub const CHUNK_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Instance(String),
    /// Of an application's deployments, the one with the greatest key counts. So a person's
    /// deploy beats a host's rollback to the same revision, in whichever order they arrive.
    Deployment {
        application: String,
        revision: u64,
        is_by_hand: bool,
    },
    Chunk {
        digest: String,
        number: usize,
    },
}

impl Key {
    pub fn parse(key: &[u8]) -> Option<Self> {
        let (kind, rest) = str::from_utf8(key).ok()?.split_once('/')?;
        let parsed = match (kind, rest.split('/').collect::<Vec<_>>().as_slice()) {
            ("instance", _) => Self::Instance(rest.into()),
            ("deployment", [application, revision, by]) => {
                let revision = revision.parse().ok().filter(|&revision| revision < 1 << 53)?;
                Self::Deployment { application: (*application).into(), revision, is_by_hand: *by == "deploy" }
            }
            ("chunk", [digest, number]) => Self::Chunk { digest: (*digest).into(), number: number.parse().ok()? },
            _ => return None,
        };
        (parsed.to_string().as_bytes() == key).then_some(parsed)
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Instance(id) => write!(f, "instance/{id}"),
            Self::Deployment { application, revision, is_by_hand } => {
                write!(f, "deployment/{application}/{revision}/{}", if *is_by_hand { "deploy" } else { "rollback" })
            }
            Self::Chunk { digest, number } => write!(f, "chunk/{digest}/{number}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Heartbeat {
    /// weir's.
    pub version: String,
    #[serde(default = "first_host_format")]
    pub host_format: u32,
    pub interval_millis: u64,
    /// It runs what is deployed, and not files of its own.
    pub follows_deployments: bool,
    pub is_leader: bool,
    pub applications: BTreeMap<String, Running>,
    /// What came of each application's latest deployment here.
    pub answers: BTreeMap<String, Answer>,
    /// Only the leader has it.
    pub lag: BTreeMap<String, u64>,
}

/// Its heartbeats name none.
fn first_host_format() -> u32 {
    1
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Running {
    pub version: String,
    pub revision: u64,
    pub state: State,
    pub detail: Option<String>,
    pub last_error: Option<String>,
    pub group: String,
    /// The topics that it reads, weir's own included.
    pub inputs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The deployment's id.
    pub to: String,
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub id: String,
    /// The one to run, then those that a rollback goes back to. With none, the application is deleted.
    pub versions: Vec<Version>,
    /// What it has taken out: every version for a deletion, and the latest for a rollback.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<Version>,
    /// Why a host rolled back.
    pub cause: Option<String>,
}

impl Deployment {
    /// The versions that ran last, newest first. A deletion keeps them.
    pub fn history(&self) -> &[Version] {
        if self.versions.is_empty() { &self.withdrawn } else { &self.versions }
    }

    /// All whose files are kept.
    pub fn kept(&self) -> impl Iterator<Item = &Version> {
        self.withdrawn.iter().chain(&self.versions)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub version: String,
    /// The bundle's digest.
    pub bundle: String,
    pub manifest: String,
    pub files: BTreeMap<String, File>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub digest: String,
    pub size: usize,
}

#[derive(Serialize)]
struct Stamped<T> {
    format: u8,
    #[serde(flatten)]
    content: T,
}

pub fn encode(content: &impl Serialize) -> Bytes {
    serde_json::to_vec(&Stamped { format: FORMAT_VERSION, content }).unwrap_or_default().into()
}

pub fn decode<T: DeserializeOwned>(value: &[u8]) -> Option<T> {
    let fields: serde_json::Value = serde_json::from_slice(value).ok()?;
    (fields["format"] == FORMAT_VERSION).then(|| serde_json::from_value(fields).ok())?
}
