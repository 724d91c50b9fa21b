//! Stores the messages of a join's state of format 1 in the current format.
//!
//! Format 1 hashed numbers as they were written, so a message's `on` value may belong to another partition now.

use bytes::Bytes;

use super::encoding::{Hash, damaged};
use super::format_1::StoredMessage;
use super::group::Group;
use super::inner_stage::InnerStage;
use super::outbox::SendResult;
use super::version::{Age, MessageVersion, Serial};
use crate::message::object::{self, Object};
use crate::message::{Body, FieldPath, Json, Message, Origin, Record};
use crate::parts::batch::BatchContext;
use crate::parts::effects::Halt;
use crate::parts::failure::FailureSite;
use crate::parts::partitioner::partition_of;
use crate::state::Expiry;

/// Stores a message from `partition` anew, or sends it to the partition that its `on` value has now.
pub fn migrate_message(
    inner: &mut InnerStage,
    partition: i32,
    stored: StoredMessage,
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    let StoredMessage { group, side, expiry, time, text } = stored;
    let stage = &mut inner.stage;
    stage.partition = partition;
    let fields = Object::parse(&text);
    // Format 1 kept no key. By convention it is the `_id`.
    let key = fields.get("_id").map(|id| Bytes::from(object::as_text(id).into_owned()));

    let (id, scope) = stage.router.identify(side, &fields, key.as_deref());
    let serial = Serial { age: Age::StoredInFormat1, ..stage.router.next_serial() };
    let mut version = MessageVersion { group, id, scope, partition, serial, time };
    let on_value = stage.settings.on[side].field().and_then(|on| current_on_value(on, &fields, group));
    if let Some(on_value) = &on_value {
        version.group = object::short_hash(on_value);
        version.partition = partition_of(on_value, stage.outbox.partitions);
    }

    let json = Json::parse(text.clone(), usize::MAX).map_err(|_| damaged())?;
    let record = Record { key, value: Some(text), timestamp: Some(time), ..Record::default() };
    let origin = Origin { topic: format!("{}.changelog", stage.part.telemetry.part).into(), partition, offset: -1 };
    let mut message = Message::new(record, Body::Object(json), origin, 0);

    let migrated = match on_value {
        Some(on_value) if version.partition != partition => {
            stage.outbox.send_message(version, Some(on_value), &mut message, batch)?
        }
        _ => store_here(inner, version, &message, expiry, batch)?,
    };
    match migrated {
        Ok(()) => Ok(()),
        Err(failure) => inner.stage.part.fail(&message, failure, FailureSite::JoinSide(side), batch),
    }
}

/// A message's `on` value as a key of the current format. Gives none if the message was stored under an earlier `on`,
/// and then it stays in its group.
fn current_on_value(on: &FieldPath, fields: &Object, stored_group: Hash) -> Option<Bytes> {
    let on_json = on.find_in(fields)?;
    if object::short_hash(object::as_text(on_json).as_bytes()) != stored_group {
        return None;
    }
    Some(object::as_key(on_json).into_owned().into())
}

/// Stores a message without pairing it, since it has made its pairs already.
fn store_here(
    inner: &mut InnerStage,
    version: MessageVersion,
    message: &Message,
    expiry: Expiry,
    batch: &mut BatchContext,
) -> Result<SendResult, Halt> {
    let member = match inner.stage.to_member(version, message, expiry, None, batch) {
        Ok(member) => member,
        Err(failure) => return Ok(Err(failure)),
    };
    let group = Group::read(batch.store()?, version.group)?;
    inner.stage.members(batch)?.replace(group, &version, Some(member))?;
    inner.report_to_directory(version, batch)?;
    Ok(Ok(()))
}
