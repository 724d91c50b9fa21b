//! Puts a deployed version's files together again from their chunks in the control topic.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use super::records::{self, StoredFile, Version};
use super::topic::ControlTopic;
use crate::config::Config;
use crate::document::{self, Location};
use crate::kafka;
use crate::limit::Limit;
use crate::manifest::Bundle;
use crate::message::object::digest;

/// A version's files together may be this many times as large as one file may be.
const MAX_FULL_SIZE_FILES: usize = 8;

/// Reads the files of an application's version. `offsets_of` says where a file's chunks lie.
///
/// The outer error is Kafka's, and may pass. The inner one says what is wrong with a file.
pub fn fetch_bundle(
    topic: &ControlTopic,
    config: &Config,
    application: &str,
    version: &Version,
    offsets_of: impl Fn(&StoredFile) -> Vec<i64>,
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

        let content = read_chunks(topic, &offsets_of(file))?;
        if content.len() < file.size {
            return Ok(Err(at.invalid("it is not whole in the control topic; deploy it again")));
        }
        if digest(&content) != file.digest {
            return Ok(Err(at.invalid("it does not have its digest; deploy it again")));
        }
        bundle.files.insert(path.clone(), content.into());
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

/// Joins the chunks at `offsets` in that order. It leaves out one that is gone, or is in another format.
fn read_chunks(topic: &ControlTopic, offsets: &[i64]) -> kafka::Result<Vec<u8>> {
    let (Some(&first), Some(&last)) = (offsets.iter().min(), offsets.iter().max()) else { return Ok(Vec::new()) };

    let mut chunks = BTreeMap::new();
    topic.kafka.scan(&topic.name, &[(0, first..last + 1)], |_, incoming| {
        if let Some(number) = offsets.iter().position(|&offset| offset == incoming.offset)
            && let Some(chunk) = incoming.record.value.as_ref().and_then(records::decode_chunk)
        {
            chunks.insert(number, chunk);
        }
        ControlFlow::Continue(())
    })?;
    Ok(chunks.into_values().collect::<Vec<_>>().concat())
}
