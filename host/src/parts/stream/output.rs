//! Checks a stream's outputs, and then emits them.
//!
//! All the outputs of one input are checked before any is emitted, so that an input that fails gives none.

use std::cell::Cell;

use super::subparts::Subparts;
use crate::limit::Limit;
use crate::manifest::split_name;
use crate::message::{Json, Message, Outgoing, Record, TopicId};
use crate::parts::batch::{BatchContext, UnorderedKeys};
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureKind};
use crate::parts::topic_info::TopicInfo;
use crate::sandbox::{Output, TOMBSTONE_TEXT};
use crate::telemetry::{Propagator, cut};

/// An error quotes at most so many bytes of a route's name, which comes from the guest.
const MAX_QUOTED_ROUTE_BYTES: usize = 128;

/// An output that is known to be writable.
pub struct ValidOutput {
    pub message: Message,
    /// It has none if it only goes on to other parts.
    pub record: Option<Outgoing>,
    /// It goes to a route's topic, and so not to the parts that read the stream.
    pub is_routed: bool,
    /// The guest has set its headers, though those of trace context are the host's.
    pub has_guests_headers: bool,
}

/// The outputs of one input. Most inputs have one, which then needs no allocation.
#[derive(Default)]
pub struct ValidOutputs {
    pub first: Option<ValidOutput>,
    pub rest: Vec<ValidOutput>,
}

impl ValidOutput {
    /// Puts a guest's output in its trace. `index` tells it from the input's other outputs.
    #[inline]
    pub fn follow(
        &mut self,
        part: &PartContext,
        input: &Message,
        index: usize,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        // The headers are restored only now, since that takes memory, which the batch must be charged for.
        if self.has_guests_headers {
            let headers = Propagator::restore_headers(&self.message.record.headers, &input.record.headers);
            batch.charge_memory(input.ordinal, headers.packed().len())?;
            if let Some(outgoing) = &mut self.record {
                part.replace_headers(outgoing, headers.clone());
            }
            self.message.record.headers = headers;
        }

        self.message.trace = part.telemetry.propagator.follow(input, &self.message, index);
        Ok(())
    }

    /// Counts the output, stages its record, and passes its message on to the parts that read the stream.
    #[inline]
    pub fn emit(
        self,
        part: &PartContext,
        subparts: &Subparts,
        downstream: &mut Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let Self { message, record, is_routed, .. } = self;
        subparts.note_output(part, &message, is_routed, batch);
        match record {
            Some(record) => {
                batch.charge_memory(message.ordinal, part.encoding_bytes(&record))?;
                part.stage_output(&message, record, batch)?;
            }
            None => batch.check_memory(message.ordinal)?,
        }
        if part.node.is_read && !is_routed {
            downstream.push(message);
        }
        Ok(())
    }
}

/// Checks that outputs are valid JSON, and that their topics will take them.
pub struct OutputChecker<'a> {
    part: &'a PartContext,
    route_names: &'a [String],
    topic_info: &'a [TopicInfo],
    unordered_keys: UnorderedKeys<'a>,
    /// What encoding has taken so far, with the copies of headers to come. Those, or a schema's defaults, can make it
    /// far more than the guest gave.
    encoded_bytes: Cell<usize>,
}

impl<'a> OutputChecker<'a> {
    pub fn new<'b: 'a>(part: &'a PartContext, route_names: &'a [String], batch: &BatchContext<'b>) -> Self {
        Self {
            part,
            route_names,
            topic_info: batch.info.topic_info,
            unordered_keys: batch.unordered_keys,
            encoded_bytes: Cell::new(0),
        }
    }

    /// The memory that encoding has taken, if that alone is too much for a batch. Outputs fail from then on.
    #[inline]
    pub fn overrun_bytes(&self) -> Option<usize> {
        Some(self.encoded_bytes.get()).filter(|&bytes| bytes > self.part.limits.batch_output)
    }

    /// Checks all that the guest gave for one input.
    #[inline]
    pub fn check_all(&self, input: &Message, outputs: &[Output]) -> Result<ValidOutputs, Failure> {
        let Some((first, others)) = outputs.split_first() else { return Ok(ValidOutputs::default()) };
        let first = self.check(input, first)?;
        let mut rest = Vec::with_capacity(others.len());
        for output in others {
            rest.push(self.check(input, output)?);
        }
        Ok(ValidOutputs { first: Some(first), rest })
    }

    /// A message as a record, if there is a topic to write it to. The host will add `added_bytes` of headers.
    #[inline]
    pub fn record_for(
        &self,
        topic: Option<TopicId>,
        message: &Message,
        added_bytes: usize,
    ) -> Result<Option<Outgoing>, Failure> {
        let Some(topic) = topic else { return Ok(None) };
        if self.topic_info[topic.0].needs_key && self.unordered_keys.has_key_of(message) {
            let problem = if split_name(&self.part.node.name).1.is_some() {
                "the topic is compacted, and a stage with state does not keep the order of the input's key, so an \
                 older value could replace a newer one; make the value that the stage goes by the key, with `$setKey`"
            } else {
                "the topic is compacted, and `keyBy` does not keep the order of the input's key, so an older value \
                 could replace a newer one; give outputs the `keyBy` value as their key, or remove `keyBy`"
            };
            return Err(Failure { kind: FailureKind::Manifest, ..self.part.cannot_write(topic, problem) });
        }
        self.check_not_overrun()?;
        let record = self.part.to_record(topic, message, added_bytes, self.topic_info)?;
        let copied_bytes = if added_bytes > 0 { record.record.headers.packed().len() } else { 0 };
        self.encoded_bytes.update(|bytes| bytes + self.part.encoding_bytes(&record) + copied_bytes);
        Ok(Some(record))
    }

    #[inline]
    fn check_not_overrun(&self) -> Result<(), Failure> {
        if self.overrun_bytes().is_none() {
            return Ok(());
        }
        let problem = format_args!("its encoded outputs come to more than {} bytes", self.part.limits.batch_output);
        Err(Failure::exceeded(Limit::BatchOutput, problem))
    }

    #[inline]
    fn check(&self, input: &Message, output: &Output) -> Result<ValidOutput, Failure> {
        let is_tombstone = output.overrides.as_ref().is_some_and(|overrides| overrides.is_tombstone);
        let mut message =
            if is_tombstone { input.without_value() } else { input.with_value(self.parse_value(input, output)?) };
        let route_topic = self.apply_changes(output, &mut message.record)?;
        if is_tombstone {
            check_tombstone(output, &message.record)?;
        }
        message.has_string_key = input.has_string_key && message.record.key == input.record.key;

        let has_set_headers = output.overrides.as_ref().is_some_and(|overrides| overrides.headers.is_some());
        let has_guests_headers = has_set_headers && self.part.telemetry.propagator.owns_headers();
        let restored_bytes = if has_guests_headers { Propagator::restored_bytes(&input.record.headers) } else { 0 };
        if has_guests_headers {
            self.check_not_overrun()?;
            self.encoded_bytes.update(|bytes| bytes + restored_bytes);
        }
        let topic = route_topic.or(self.part.node.to_topic);
        let record = self.record_for(topic, &message, restored_bytes + input.traceparent_bytes())?;
        Ok(ValidOutput { message, record, is_routed: route_topic.is_some(), has_guests_headers })
    }

    #[inline]
    fn parse_value(&self, input: &Message, output: &Output) -> Result<Json, Failure> {
        // What the guest has left as it was need not be validated again.
        let bounds = self.part.limits.message();
        if let Some(json) = input.json() {
            if *json.bytes() == output.value {
                return Ok(json.clone());
            }
            if output.value.len() <= bounds.size
                && let Some(extended) = json.extended_to(&output.value, bounds.depth)
            {
                return Ok(extended);
            }
        }
        let parsed = bounds.parse(output.value.clone());
        parsed.map_err(|error| Failure::malformed("an output", &error))
    }

    /// Gives a record the key, headers and timestamp that the guest has set. Gives the topic of its route, if any.
    #[inline]
    fn apply_changes(&self, output: &Output, record: &mut Record) -> Result<Option<TopicId>, Failure> {
        let Some(overrides) = &output.overrides else { return Ok(None) };
        if let Some(key) = &overrides.key {
            record.key.clone_from(key);
        }
        if let Some(headers) = &overrides.headers {
            record.headers.clone_from(headers);
        }
        if let Some(time) = overrides.timestamp {
            if time < 0 {
                return Err(Failure::new(format!("an output has the timestamp {time}, which is before 1970")));
            }
            record.timestamp = Some(time);
        }
        overrides.route.as_deref().map(|name| self.route_topic(name)).transpose()
    }

    fn route_topic(&self, name: &str) -> Result<TopicId, Failure> {
        let Some(index) = self.route_names.iter().position(|route| route == name) else {
            let name = cut(name, MAX_QUOTED_ROUTE_BYTES);
            return Err(Failure::new(format!("the route {name:?} is not among the part's `routes`")));
        };
        Ok(self.part.node.other_outputs[index])
    }
}

fn check_tombstone(output: &Output, record: &Record) -> Result<(), Failure> {
    if output.value != TOMBSTONE_TEXT {
        return Err(Failure::new("an output is a tombstone, and has a value other than `null`"));
    }
    if record.key.is_none() {
        return Err(Failure::new("an output is a tombstone, and has no key to delete"));
    }
    Ok(())
}
