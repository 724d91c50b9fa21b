//! The file that says which runs a table has, and how much of its topic they hold. It is replaced in one step.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::bucket::damaged;
use super::run::RunInfo;

pub const CHECKPOINT_FILE: &str = "checkpoint";
const NEXT_CHECKPOINT_FILE: &str = "checkpoint.next";

/// How much of its topic a table has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TablePosition {
    pub topic_id: u128,
    /// For each partition, the offset to read next.
    pub offsets: Vec<i64>,
    /// When it last had all of the topic, or else when its load began. It is in milliseconds since the epoch.
    pub complete_at: i64,
}

/// The file has this as JSON, and then a line with the checksum of that.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    /// That of the keys' hashes. It is random, so that no choice of keys can fill one bucket.
    pub seed: u64,
    /// From the oldest on.
    pub runs: Vec<RunInfo>,
    pub position: TablePosition,
}

impl Checkpoint {
    pub fn read(folder: &Path) -> io::Result<Option<Self>> {
        let text = match fs::read_to_string(folder.join(CHECKPOINT_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        match text.split_once('\n') {
            Some((json, checksum)) if checksum == checksum_of(json) => {
                serde_json::from_str(json).map_err(|_| damaged())
            }
            _ => Err(damaged()),
        }
    }

    /// Returns once it is on the disk, so that the runs which it no longer names may be deleted.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let json = serde_json::to_string(self)?;
        let next = folder.join(NEXT_CHECKPOINT_FILE);
        let mut file = File::create(&next)?;
        file.write_all(format!("{json}\n{}", checksum_of(&json)).as_bytes())?;
        file.sync_data()?;
        fs::rename(next, folder.join(CHECKPOINT_FILE))?;
        File::open(folder)?.sync_all()
    }
}

fn checksum_of(json: &str) -> String {
    format!("{:016x}", xxh3_64(json.as_bytes()))
}
