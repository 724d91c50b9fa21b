//! Puts a deployed version's files together again from their chunks in the control topic.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::records::{self, CHUNK_BYTES, StoredFile, Version};
use super::topic::ControlTopic;
use crate::budgets::{Need, Reservation, Room};
use crate::config::Config;
use crate::document::{self, Location};
use crate::kafka;
use crate::limit::Limit;
use crate::manifest::Bundle;
use crate::message::object::digest;

/// A version's files together may be this many times as large as one file may be.
const MAX_FULL_SIZE_FILES: usize = 8;

/// A file that has room in the host's memory for as long as anything holds it.
struct ReservedFile {
    content: Vec<u8>,
    _room: Reservation,
}

impl AsRef<[u8]> for ReservedFile {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}

/// Reads the files of an application's version. `offsets_of` says where a file's chunks lie.
///
/// The outer error is Kafka's, and may pass. The inner one says what is wrong with a file.
pub fn fetch_bundle(
    topic: &ControlTopic,
    config: &Config,
    application: &str,
    version: &Version,
    offsets_of: impl Fn(&StoredFile) -> Vec<i64>,
    room: &Arc<Room>,
) -> kafka::Result<document::Result<Bundle>> {
    let max_file_size = max_file_size(config, application);
    let mut remaining_bytes = max_file_size.saturating_mul(MAX_FULL_SIZE_FILES);
    let mut bundle = Bundle { manifest: version.manifest.clone(), files: BTreeMap::new() };

    for (path, file) in &version.files {
        let at = Location::whole(Path::new(application).join(path));
        if file.size > max_file_size.min(remaining_bytes) {
            let problem = format_args!("it has {} bytes, which is more than this host takes", file.size);
            return Ok(Err(at.exceeded(Limit::ComponentSize, problem)));
        }
        remaining_bytes -= file.size;

        let _room = match room.reserve(config.teams.team_of(application), Need::of_bytes(file.size), None) {
            Ok(reservation) => reservation,
            Err(exceeded) => return Ok(Err(exceeded.at(&at))),
        };
        match read_file(topic, file, &offsets_of(file))? {
            Ok(content) => bundle.files.insert(path.clone(), Bytes::from_owner(ReservedFile { content, _room })),
            Err(problem) => return Ok(Err(at.invalid(format_args!("{problem}; deploy it again")))),
        };
    }
    Ok(Ok(bundle))
}

/// Which files are components is not known before the manifest is read, so the larger limit applies to all.
fn max_file_size(config: &Config, application: &str) -> usize {
    match config.limits_of(application) {
        Ok(limits) => limits.component_size.max(config.limits.file_size),
        Err(_) => config.limits.file_size,
    }
}

/// Joins the chunks at `offsets` in that order. The inner error says what is wrong with the file.
pub fn read_file(
    topic: &ControlTopic,
    file: &StoredFile,
    offsets: &[i64],
) -> kafka::Result<Result<Vec<u8>, &'static str>> {
    let mut content = vec![0; file.size];
    let mut filled = 0;
    if let (Some(&first), Some(&last)) = (offsets.iter().min(), offsets.iter().max()) {
        topic.kafka.scan(&topic.name, &[(0, first..last + 1)], |_, incoming| {
            // A chunk that is longer than its place is cut, and the digest then tells.
            if let Some(number) = offsets.iter().position(|&offset| offset == incoming.offset)
                && let Some(chunk) = incoming.record.value.as_ref().and_then(records::decode_chunk)
                && let Some(place) = content.chunks_mut(CHUNK_BYTES).nth(number)
            {
                let length = chunk.len().min(place.len());
                place[..length].copy_from_slice(&chunk[..length]);
                filled += length;
            }
            ControlFlow::Continue(())
        })?;
    }

    if filled < file.size {
        return Ok(Err("it is not whole in the control topic"));
    }
    Ok(if digest(&content) == file.digest { Ok(content) } else { Err("it does not have its digest") })
}
