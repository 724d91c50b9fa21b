//! A record of the dead-letter topic that is no piece of another.

use super::filter::Facts;
use crate::message::{Incoming, Record};
use crate::parts::dead_letter::{self, DeadLetter};

/// A dead letter, and where it is.
pub struct Letter {
    pub partition: i32,
    pub offset: i64,
    /// As it is in the topic.
    pub record: Record,
    /// It has none if it is in no format that this release knows.
    pub content: Option<DeadLetter>,
}

impl Letter {
    /// Gives none for a piece of a large dead letter.
    pub fn read(partition: i32, Incoming { offset, record }: Incoming) -> Option<Self> {
        (!dead_letter::is_piece(&record)).then(|| Self {
            partition,
            offset,
            content: DeadLetter::read(&record),
            record,
        })
    }

    /// The name that its part had when it failed.
    pub fn part(&self) -> &str {
        self.header("part").unwrap_or_default()
    }

    pub fn error(&self) -> &str {
        self.header("error").unwrap_or("it is no dead letter that this release knows")
    }

    /// When it failed, in milliseconds since the epoch.
    pub fn time(&self) -> i64 {
        self.record.timestamp.unwrap_or(0)
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts { offset: self.offset, part: self.part(), error: self.error(), time: self.time() }
    }

    /// The value of the header `weir.<name>`.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.content.as_ref()?.header(name)
    }
}
