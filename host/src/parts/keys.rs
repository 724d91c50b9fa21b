//! Finds the value by which a message is partitioned or joined: in a field, or by a guest that computes it.
//!
//! A computed key travels with its message, since a second evaluation might give another.

use std::sync::Arc;

use super::batch::BatchContext;
use super::context::PartContext;
use super::effects::Halt;
use super::failure::Failure;
use super::guest_call::GuestCall;
use crate::manifest::KeySource;
use crate::message::object::Object;
use crate::message::{Message, json};
use crate::sandbox::{Guest, Output};

/// The JSON of a join's `on` value. `fields` are the message's.
#[inline]
pub fn on_value<'a>(on: &KeySource, message: &'a Message, fields: &Object<'a>) -> Option<&'a [u8]> {
    match on {
        KeySource::Field(path) => path.evaluate_in(fields),
        KeySource::Computed { .. } => message.computed_key.as_deref(),
    }
}

/// Gives each message its computed key, if there is a guest for that. With each comes its failure, if it has one.
///
/// A message has no key afterwards if it has no value, if `is_wanted` passes it over, or if the guest gives none.
pub fn with_computed(
    guest: Option<&mut Guest>,
    part: &PartContext,
    mut messages: Vec<Message>,
    is_wanted: fn(&Message) -> bool,
    batch: &mut BatchContext,
) -> Result<impl Iterator<Item = (Message, Option<Failure>)> + use<>, Halt> {
    let mut failures = Vec::new();
    if let Some(guest) = guest {
        let needs_key = |message: &Message| message.json().is_some() && is_wanted(message);
        let inputs = messages.iter().filter(|it| needs_key(it)).map(|it| Message { is_due: false, ..it.clone() });
        let mut keys = compute(guest, part, inputs.collect(), batch)?.into_iter();
        for message in &mut messages {
            let key = if needs_key(message) { keys.next().unwrap_or(Ok(None)) } else { Ok(None) };
            failures.push(key.map(|key| message.computed_key = key).err());
        }
    }
    let mut failures = failures.into_iter();
    Ok(messages.into_iter().map(move |message| (message, failures.next().flatten())))
}

type ComputedKey = Result<Option<Arc<[u8]>>, Failure>;

/// The guest gives `{"key": …}` for a message, or nothing.
fn compute(
    guest: &mut Guest,
    part: &PartContext,
    messages: Vec<Message>,
    batch: &mut BatchContext,
) -> Result<Vec<ComputedKey>, Halt> {
    let convert = |_, outputs: &[Output]| {
        let Some(output) = outputs.first() else { return Ok(None) };
        let parsed = part.limits.message().parse(output.value.clone());
        let parsed = parsed.map_err(|cause| Failure::malformed("its key", &cause))?;
        Ok(json::member(parsed.bytes(), "key").map(Arc::from))
    };
    let keys = GuestCall { guest, part, messages: &Arc::new(messages), states: &[], convert }.run(batch)?;

    // Each success would count twice in a probation, and so hide half the failures of the part's own guest.
    batch.effects.attempts.pop_if(|attempts| attempts.failed == 0);
    Ok(keys)
}
