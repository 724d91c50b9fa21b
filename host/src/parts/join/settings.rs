//! What both stages of a join need from its manifest, and the subparts under which they count.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::manifest::{self, JoinKind, KeySource};
use crate::message::Message;
use crate::parts::batch::BatchContext;
use crate::parts::context::{PartContext, QuietEnd};
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::side::{BySide, Side};
use crate::state::Expiry;
use crate::telemetry::Subpart;

/// All that stays the same about one join.
pub struct JoinSettings {
    pub on: BySide<KeySource>,
    window: Option<Duration>,
    grace: Duration,
    pub input_subparts: BySide<Subpart>,
    /// A pair is counted at the side whose message made it.
    pub output_subparts: BySide<Subpart>,
    /// An inner join has none.
    pub outer: Option<OuterSettings>,
}

/// What a left or outer join has besides.
pub struct OuterSettings {
    /// In milliseconds.
    pub window: i64,
    /// A side has none if its unmatched messages do not go out.
    pub unmatched_subparts: BySide<Option<Subpart>>,
}

impl JoinSettings {
    pub fn new(part: &PartContext, spec: &manifest::Join) -> Self {
        let [left, right] = spec.on.clone();
        let subpart = |name| part.telemetry.subpart(name);
        let outer = spec.window.filter(|_| spec.kind != JoinKind::Inner).map(|window| OuterSettings {
            window: millis(window),
            unmatched_subparts: BySide {
                left: Some(subpart("left.unmatched")),
                right: (spec.kind == JoinKind::Outer).then(|| subpart("right.unmatched")),
            },
        });
        Self {
            outer,
            on: BySide { left, right },
            window: spec.window,
            grace: spec.grace,
            input_subparts: BySide { left: subpart("left.in"), right: subpart("right.in") },
            output_subparts: BySide { left: subpart("left.out"), right: subpart("right.out") },
        }
    }

    /// When a message with this record time expires.
    pub fn expiry(&self, time: i64, now: i64) -> Expiry {
        match self.window {
            Some(window) => Expiry::after(millis(window.saturating_add(self.grace)), now, time),
            None => Expiry::NEVER,
        }
    }

    /// The record times of the messages that pair with one of this time.
    pub fn window_around(&self, time: i64) -> RangeInclusive<i64> {
        match self.window.map(millis) {
            Some(window) => time.saturating_sub(window)..=time.saturating_add(window),
            None => i64::MIN..=i64::MAX,
        }
    }

    /// Counts a message as the part's input, and fails it.
    pub fn reject(
        &self,
        part: &PartContext,
        side: Side,
        message: &Message,
        failure: Failure,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        part.note_input(Some(&self.input_subparts[side]), message, batch);
        part.fail(message, failure, FailureSite::JoinSide(side), batch)
    }

    /// Counts a message that has no `on` value as the part's input, and as filtered out.
    pub fn count_filtered(&self, part: &PartContext, side: Side, message: &Message, batch: &mut BatchContext) {
        part.note_input(Some(&self.input_subparts[side]), message, batch);
        part.note_end(QuietEnd::Filtered(Some("it has no `on` value")), message, batch);
    }
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}
