//! What a replay tells the person who runs it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::routing::{Entry, Fate};
use crate::cli::tell;
use crate::telemetry::printable;

#[derive(Default)]
pub struct Report {
    sent: usize,
    /// Those that a later replay tries again.
    kept: usize,
    /// The count and the reason for each part that nothing reads for.
    kept_parts: BTreeMap<String, (usize, String)>,
    has_lost_some: bool,
}

impl Report {
    pub fn note(&self, text: String) {
        tell(format_args!("weir: {}", printable(&text)));
    }

    /// Tells of letters that no replay can send.
    pub fn lose(&mut self, text: String) {
        self.has_lost_some = true;
        self.note(text);
    }

    /// Counts a letter whose fate is committed.
    pub fn add(&mut self, partition: i32, Entry { offset, part, fate }: &Entry) {
        let left_out =
            |reason| format!("the dead letter at partition {partition}, offset {offset} is left out: {reason}");
        match fate {
            Fate::Send(_) => self.sent += 1,
            Fate::KeepPart(reason) => {
                self.kept += 1;
                self.kept_parts.entry(part.clone()).or_insert_with(|| (0, reason.clone())).0 += 1;
            }
            Fate::KeepLetter(reason) => {
                self.kept += 1;
                self.note(left_out(reason));
            }
            Fate::GiveUp(reason) => self.lose(left_out(reason)),
        }
    }

    pub fn sum_up(&self, application: &str) {
        for (part, (count, reason)) in &self.kept_parts {
            self.note(format!("{count} of the part `{part}` are left out: {reason}"));
        }
        tell(format_args!("{} dead letters of {application} are sent back.", self.sent));
    }

    /// Fails unless every letter was sent.
    pub fn verdict(&self, topic: &str) -> Result<()> {
        ensure!(self.kept == 0, "{} were left out, and stay in {topic} for a later replay", self.kept);
        ensure!(!self.has_lost_some, "the letters named above cannot be sent, and no later replay will name them");
        Ok(())
    }
}
