//! What a replay tells the person who runs it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::disposition::{Disposition, RoutedLetter};

/// Counts what became of the dead letters, and passes on what needs attention.
pub struct Report<'a> {
    on_note: &'a dyn Fn(&str),
    /// How many were sent back or dropped, by the name that their part had.
    pub closed: BTreeMap<String, usize>,
    /// How many a later replay will try again.
    pub deferred: usize,
    /// How many no replay can send.
    pub lost: usize,
    /// By the part's name.
    deferred_parts: BTreeMap<String, DeferredPart>,
    /// There are dead letters that no replay can send.
    has_losses: bool,
}

/// A part for which nothing reads. Its dead letters get one line together.
struct DeferredPart {
    count: usize,
    reason: String,
}

impl<'a> Report<'a> {
    pub fn new(on_note: &'a dyn Fn(&str)) -> Self {
        Self {
            on_note,
            closed: BTreeMap::new(),
            deferred: 0,
            lost: 0,
            deferred_parts: BTreeMap::new(),
            has_losses: false,
        }
    }

    pub fn note(&self, text: String) {
        (self.on_note)(&text);
    }

    /// Tells of dead letters that no replay can send.
    pub fn note_loss(&mut self, text: String) {
        self.has_losses = true;
        self.note(text);
    }

    /// Counts a dead letter whose disposition is committed.
    pub(super) fn add(&mut self, partition: i32, RoutedLetter { offset, part, disposition }: &RoutedLetter) {
        let left_out =
            |reason| format!("the dead letter at partition {partition}, offset {offset} is left out: {reason}");
        match disposition {
            Disposition::Send(_) | Disposition::Drop => *self.closed.entry(part.clone()).or_default() += 1,
            Disposition::DeferPart { reason } => {
                self.deferred += 1;
                let entry = self.deferred_parts.entry(part.clone());
                entry.or_insert_with(|| DeferredPart { count: 0, reason: reason.clone() }).count += 1;
            }
            Disposition::DeferLetter { reason } => {
                self.deferred += 1;
                self.note(left_out(reason));
            }
            Disposition::GiveUp { reason } => {
                self.lost += 1;
                self.note_loss(left_out(reason));
            }
        }
    }

    pub fn note_deferred_parts(&self) {
        for (part, DeferredPart { count, reason }) in &self.deferred_parts {
            self.note(format!("{count} of the part `{part}` are left out: {reason}"));
        }
    }

    /// Fails unless every dead letter in `topic` was sent.
    pub fn check_all_sent(&self, topic: &str) -> Result<()> {
        ensure!(self.deferred == 0, "{} were left out, and stay in {topic} for a later replay", self.deferred);
        ensure!(!self.has_losses, "the letters named above cannot be sent, and no later replay will name them");
        Ok(())
    }
}
