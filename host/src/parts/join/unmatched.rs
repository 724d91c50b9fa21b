//! What becomes of a message of a left or outer join whose window has closed without a match.

use super::encoding::damaged;
use super::member::Member;
use super::pairing::{Pair, arrange};
use super::second_stage::SecondStage;
use super::settings::OuterSettings;
use crate::message::object::Object;
use crate::message::{Json, Message, NO_TIME};
use crate::parts::batch::BatchContext;
use crate::parts::context::QuietEnd;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::pair::{PairKey, make_pair};
use crate::parts::side::Side;
use crate::parts::{keys, repartition};
use crate::telemetry::Event;

/// Ends a member that has been taken from the schedule as its entry number `ordinal`.
pub fn close(
    stage: &mut SecondStage,
    outer: &OuterSettings,
    member: &Member,
    ordinal: usize,
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    let timing = member.timing()?;
    let Some(packed) = timing.unmatched.clone() else { return Ok(()) };
    let json = Json::parse(member.text.clone(), usize::MAX).map_err(|_| damaged())?;
    let mut message = repartition::unpack(stage.part, packed, json, ordinal).ok_or_else(damaged)?;
    message.record.timestamp = Some(member.version.time);
    message.is_due = true;
    batch.note_due(&message);

    let side = member.version.id.side;
    let is_of_kept_side = outer.unmatched_subparts[side].is_some();
    if is_of_kept_side && timing.was_replaced_in_window(member.version.time, outer.window) {
        let reason = "it was replaced or deleted before it had a match";
        stage.part.note_end(QuietEnd::Filtered(Some(reason)), &message, batch);
        return Ok(());
    }
    emit(stage, outer, side, &message, batch)
}

/// Emits a message with `null` for its other side. If that fails, its dead letter says that it is due.
pub fn emit(
    stage: &mut SecondStage,
    outer: &OuterSettings,
    side: Side,
    message: &Message,
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    let Some(subpart) = &outer.unmatched_subparts[side] else {
        // The right side of a left join gives nothing, as in an inner join.
        if stage.part.telemetry.has_full_detail() {
            let event = Event { quoted_name: br#""unmatched""#, ..Event::default() };
            stage.part.telemetry.trace(message, &event, &mut batch.traces);
        }
        return Ok(());
    };
    match pair_with_null(stage, side, message, batch) {
        Ok(pair) => {
            batch.charge_memory(message.ordinal, pair.message.record.size())?;
            stage.emit(subpart, pair, batch)
        }
        Err(failure) => stage.part.fail(message, failure, FailureSite::JoinSide(side), batch),
    }
}

fn pair_with_null(stage: &SecondStage, side: Side, message: &Message, batch: &BatchContext) -> Result<Pair, Failure> {
    let Some(json) = message.json() else { return Err(Failure::new("it has no value")) };
    let fields = Object::parse(json.bytes());
    let key = keys::on_value(&stage.settings.on[side], message, &fields).map(PairKey::of);

    let mut pair = make_pair(stage.part, message, &fields, key.as_ref(), arrange(side, json.bytes(), b"null"))?;
    // A later part's time waits for this one's outputs, so they cannot be late there.
    pair.watermark = NO_TIME;
    // Its age would only tell how long the window is.
    pair.source_timestamp = None;
    pair.trace = message.trace.as_ref().map(|trace| trace.branch(0));
    Pair::new(stage.part, pair, None, batch.info.topic_info)
}
