//! One interface to all kinds of part.

use crate::manifest::Kind;
use crate::message::Message;
use crate::parts::aggregate::Aggregate;
use crate::parts::batch::BatchContext;
use crate::parts::compiled::CompiledPart;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::Failure;
use crate::parts::join::Join;
use crate::parts::side::Side;
use crate::parts::stream::Stream;
use crate::sandbox::Guest;

/// A part with its guests, as one worker runs it.
pub enum RunningPart {
    /// A merge is one too.
    Stream(Stream),
    Join(Join),
    Aggregate(Aggregate),
    /// It gets no messages. The pipeline adds its records to the totals itself.
    Totals,
}

impl RunningPart {
    /// `closes_loop` says whether a tombstone that the part wrote to its topic would come back to it.
    pub fn start(kind: &Kind, compiled: &CompiledPart, closes_loop: bool) -> crate::document::Result<Self> {
        let part = &compiled.context;
        let mut guests = Vec::new();
        for program in &compiled.programs {
            guests.push(Guest::start(program.clone())?);
        }
        Ok(match kind {
            Kind::Stream(spec) => Self::Stream(Stream::new(part, spec, guests.pop(), closes_loop)),
            Kind::Merge => Self::Stream(Stream::merge(part, closes_loop)),
            Kind::Join(spec) => Self::Join(Join::new(part, spec)),
            Kind::Aggregate(spec) => Self::Aggregate(Aggregate::new(part, spec, guests)),
            Kind::Metrics => Self::Totals,
        })
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        match self {
            Self::Stream(stream) => stream.guests(),
            Self::Aggregate(aggregate) => aggregate.guests(),
            Self::Join(_) | Self::Totals => &mut [],
        }
    }

    /// Takes messages from the part's input. Gives the messages of its stream, unless it has a second stage.
    pub fn first_stage(
        &mut self,
        part: &PartContext,
        side: Side,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        let Some(topic) = part.node.repartition else {
            let Self::Stream(stream) = self else { unreachable!("a part with state has a repartition topic") };
            return stream.process(part, messages, batch);
        };
        match self {
            Self::Stream(stream) => stream.repartition(part, topic, messages, batch)?,
            Self::Join(join) => join.repartition(part, topic, side, messages, batch)?,
            Self::Aggregate(aggregate) => aggregate.repartition(part, topic, messages, batch)?,
            Self::Totals => {}
        }
        Ok(Vec::new())
    }

    /// Takes messages from the part's repartition topic, each with its side. Gives the messages of its stream.
    pub fn second_stage(
        &mut self,
        part: &PartContext,
        sides: Vec<Side>,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        match self {
            Self::Stream(stream) => stream.process(part, messages, batch),
            Self::Join(join) => join.process(part, sides.into_iter().zip(messages), batch),
            Self::Aggregate(aggregate) => {
                // Other parts read an aggregate through its topics.
                aggregate.process(part, messages, batch)?;
                Ok(Vec::new())
            }
            Self::Totals => Ok(Vec::new()),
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
        match self {
            Self::Stream(stream) => stream.reject(part, message, failure, batch),
            Self::Join(join) => join.reject(part, side, message, failure, batch),
            Self::Aggregate(aggregate) => aggregate.reject(part, message, failure, batch),
            Self::Totals => Ok(()),
        }
    }
}
