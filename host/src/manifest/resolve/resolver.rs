//! What the steps of resolving one manifest share.

use serde_json::Value;

use crate::config::{Config, Secrets};
use crate::document::{MAX_DEPTH, Node, Result};
use crate::limit::Limit;
use crate::manifest::named_files::NamedFiles;

pub struct Resolver<'a> {
    pub application: &'a str,
    pub files: &'a NamedFiles<'a>,
    pub config: &'a Config,
    /// The host's secrets, and the values from the config so far.
    pub secrets: Secrets,
    pub config_values: Vec<(String, Value)>,
    /// How many `config:` parameters have a stand-in for their value.
    pub stand_ins: usize,
    /// How often a value from the config has been filled in.
    pub secret_uses: usize,
    /// How many more bytes parameters and macros may add.
    remaining_bytes: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(application: &'a str, files: &'a NamedFiles<'a>, config: &'a Config) -> Self {
        Self {
            application,
            files,
            config,
            secrets: config.secrets.clone(),
            config_values: Vec::new(),
            stand_ins: 0,
            secret_uses: 0,
            remaining_bytes: config.limits.file_size,
        }
    }

    /// Counts a copy of a value against the limit. Those that nest each other would grow without bound otherwise.
    ///
    /// `cause` says what makes the copies.
    pub fn count_copy(&mut self, value: &Node, cause: &str) -> Result<()> {
        let size = value.approximate_size();
        if size > self.remaining_bytes || value.depth() > MAX_DEPTH {
            return Err(value.at.exceeded(Limit::FileSize, format_args!("{cause} make the manifest too large")));
        }
        self.remaining_bytes -= size;
        Ok(())
    }
}
