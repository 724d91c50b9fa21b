//! Bounds the memory that compiling a schema takes, which a short text can multiply.
//!
//! The validator keeps the whole path of each keyword, and an automaton for each pattern.

use std::collections::HashSet;

use serde_json::Value;

use crate::schema::source::{InvalidSchema, MAX_NAME_BYTES};

/// The size of one compiled pattern, which also multiplies the time that a match can take.
const MAX_PATTERN_BYTES: usize = 2 << 20;
const MAX_BYTES_OF_ALL_PATTERNS: usize = 64 << 20;

/// What has been found in a schema's documents.
#[derive(Default)]
pub struct Size<'a> {
    path_bytes: usize,
    patterns: HashSet<&'a str>,
}

impl<'a> Size<'a> {
    /// Counts a value whose path has `path_length` bytes, and all inside it. serde_json has limited the depth.
    pub fn add(&mut self, json: &'a Value, path_length: usize) -> Result<(), InvalidSchema> {
        self.path_bytes += path_length;
        if self.path_bytes > MAX_NAME_BYTES {
            return Err(InvalidSchema::new(format_args!("its paths come to more than {MAX_NAME_BYTES} bytes")));
        }

        self.patterns.extend(json["pattern"].as_str());
        let property_patterns = json["patternProperties"].as_object().into_iter().flatten();
        self.patterns.extend(property_patterns.map(|(pattern, _)| pattern.as_str()));

        // An id is the start of the paths below it.
        let id_length = json["$id"].as_str().or(json["id"].as_str()).map_or(0, str::len);
        for (name, member) in json.as_object().into_iter().flatten() {
            self.add(member, path_length + id_length + name.len())?;
        }
        for element in json.as_array().into_iter().flatten() {
            self.add(element, path_length)?;
        }
        Ok(())
    }

    /// How large each compiled pattern may be.
    pub fn bytes_per_pattern(&self) -> usize {
        MAX_PATTERN_BYTES.min(MAX_BYTES_OF_ALL_PATTERNS / self.patterns.len().max(1))
    }
}
