//! Takes the messages of the windows that are due through a guest's reducer, in their order.
//!
//! A window may have more messages than a batch can take, so a batch counts messages, and a window stays due until it
//! has had them all. A call of the guest has the next message of each window in the batch.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use super::buffer::{Buffer, Buffered};
use super::encoding::damaged;
use super::folds::{Fold, Folds};
use super::result::OpenWindow;
use super::settings::WindowSettings;
use super::state::Value;
use crate::manifest::WindowShape;
use crate::message::{Json, Message};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::guest_call::{GuestCall, reduced_state};
use crate::parts::repartition;
use crate::parts::time::{Due, Fired};
use crate::parts::topic_info::TopicInfo;
use crate::sandbox::{Guest, Output};
use crate::state::{Queue, Result, Scheduled, StateStore};

/// At least the bytes that two folds have besides their states.
const FOLDS_BYTES: usize = 128;

/// A window that is due, with those of its messages that the batch takes.
struct Folding {
    window: OpenWindow,
    folds: Folds,
    buffer: Buffer,
    /// The bytes of its entry, without the folds.
    entry_bytes: usize,
    waiting: VecDeque<Buffered>,
    /// The ordinal of the next message.
    ordinal: usize,
    /// The keys of the messages that no later window has.
    spent_keys: Vec<Bytes>,
    /// The batch takes the window's last message.
    is_complete: bool,
}

/// What the reducer gave for one message: a new state, or none to leave it as it is.
type Reduction = Result<Option<Bytes>, Failure>;

/// `entries` are the first that are due.
pub fn fire(
    part: &PartContext,
    settings: &WindowSettings,
    guest: &mut Guest,
    due: Due,
    entries: Vec<Scheduled>,
    batch: &mut BatchContext,
) -> Result<Fired, Halt> {
    let (mut foldings, count) = load(settings, due, entries, batch)?;
    while foldings.iter().any(|folding| !folding.waiting.is_empty()) {
        let mut unfinished: Vec<_> = foldings.iter_mut().filter(|folding| !folding.waiting.is_empty()).collect();
        fold_next_messages(part, guest, &mut unfinished, due.queue, batch)?;
    }

    let mut downstream = Vec::new();
    for Folding { mut window, folds, ordinal, spent_keys, is_complete, .. } in foldings {
        let store = batch.store()?;
        spent_keys.into_iter().for_each(|key| store.delete(key));
        window.state.value = Value::Reduced(folds);
        if !(window.has_closed && is_complete) {
            window.save(store);
        }
        if is_complete {
            window.finish(part, settings, ordinal - 1, &mut downstream, batch)?;
        }
    }
    Ok(Fired { count, downstream })
}

/// Reads windows and their messages until the batch is full, and says how many ordinals they take.
///
/// Only the last can be incomplete, so results keep their order, and no message goes before an earlier window has had it.
fn load(
    settings: &WindowSettings,
    due: Due,
    entries: Vec<Scheduled>,
    batch: &mut BatchContext,
) -> Result<(Vec<Folding>, usize), Halt> {
    let mut foldings = Vec::new();
    let mut count = 0;
    for entry in entries {
        let window = OpenWindow::of(due.queue, entry, settings, batch.store()?)?;
        let mut folding = Folding::load(window, settings.shape, count, due.limit - count, batch.store()?)?;
        batch.charge_memory(count, folding.waiting.iter().map(|message| message.text.len()).sum())?;

        // A window that has had all its messages needs an ordinal too.
        folding.ordinal += usize::from(folding.waiting.is_empty());
        count = folding.ordinal + folding.waiting.len();
        let is_full = count == due.limit || !folding.is_complete;
        foldings.push(folding);
        if is_full {
            break;
        }
    }
    Ok((foldings, count))
}

/// Calls the guest with the next message of each window.
fn fold_next_messages(
    part: &PartContext,
    guest: &mut Guest,
    foldings: &mut [&mut Folding],
    queue: Queue,
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    let messages = Arc::new(foldings.iter().map(|folding| folding.next_message(part)).collect::<Result<Vec<_>>>()?);
    let states: Vec<_> = foldings.iter().map(|folding| folding.state()).collect();
    batch.charge_and_check_time(messages[0].ordinal, 0)?;

    let topic_info = batch.info.topic_info;
    let convert = |index: usize, outputs: &[Output]| foldings[index].check(part, outputs, topic_info);
    let call = GuestCall { guest: &mut *guest, part, messages: &messages, states: &states, convert };
    let reductions = match queue {
        // The message will be reduced again for the result, and what the guest counts must count once.
        Queue::Updates => call.run(&mut BatchContext::new(batch.info, &mut None, batch.budget.clone()))?,
        _ => call.run(batch)?,
    };

    let closed = part.closed(batch)?;
    for ((folding, message), reduction) in foldings.iter_mut().zip(messages.iter()).zip(reductions) {
        let Some(Buffered { position, .. }) = folding.waiting.pop_front() else { continue };
        let state = match reduction {
            Ok(state) => Some(state.unwrap_or_else(|| folding.state())),
            Err(failure) => {
                if folding.window.has_closed && folding.buffer.mark_failed(position, batch.store()?)? {
                    part.fail(message, failure, FailureSite::Guest { digest: guest.digest() }, batch)?;
                }
                folding.folds.state().cloned()
            }
        };
        folding.folds.advance(Fold { position, state }, position.place.time <= closed.until(message));
        folding.ordinal += 1;
    }
    Ok(())
}

impl Folding {
    /// Takes at most `limit` messages.
    fn load(
        mut window: OpenWindow,
        shape: WindowShape,
        ordinal: usize,
        limit: usize,
        store: &StateStore,
    ) -> Result<Self> {
        let no_folds = Value::Computed(Vec::new());
        let Value::Reduced(mut folds) = std::mem::replace(&mut window.state.value, no_folds) else {
            return Err(damaged());
        };
        if window.has_closed {
            folds.begin_closing();
        }

        let buffer = Buffer::of(&window.group_id);
        let after = folds.latest.as_ref().map(|fold| fold.position);
        let found = buffer.read(window.times.clone(), after, limit, store)?;

        let next_start = match shape {
            WindowShape::Fixed { every, .. } => window.times.start() + every,
            WindowShape::Session { .. } => i64::MAX,
        };
        let positions = found.messages.iter().map(|message| message.position);
        let spent = positions.filter(|position| window.has_closed && position.place.time < next_start);
        Ok(Self {
            spent_keys: spent.map(|position| buffer.key(position)).collect(),
            entry_bytes: window.state.encode().len(),
            waiting: found.messages.into(),
            is_complete: found.is_complete,
            window,
            folds,
            buffer,
            ordinal,
        })
    }

    fn next_message(&self, part: &PartContext) -> Result<Message> {
        let Buffered { packed, text, .. } = &self.waiting[0];
        // It was within the limits when it arrived, and a swap may have lowered them since.
        let json = Json::parse(text.clone(), usize::MAX).map_err(|_| damaged())?;
        let message = repartition::unpack(part, packed.clone(), json, self.ordinal).ok_or_else(damaged)?;
        // The guest's events get other span ids in each of the message's windows.
        Ok(message.branch(*self.window.times.end() as usize).branch(usize::MAX))
    }

    fn state(&self) -> Bytes {
        self.folds.state().cloned().unwrap_or(Bytes::from_static(b"{}"))
    }

    fn check(&self, part: &PartContext, outputs: &[Output], topic_info: &[TopicInfo]) -> Reduction {
        let Some(state) = reduced_state(outputs, part.limits.message())? else { return Ok(None) };
        // The entry must have room for a settled fold too.
        part.check_storable(self.entry_bytes + FOLDS_BYTES + 2 * state.len(), topic_info)?;
        Ok(Some(state))
    }
}
