//! One interface to all kinds of part.

use crate::manifest::{Kind, Part};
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
use crate::parts::table_join::TableJoin;
use crate::parts::time::{Due, Fired};
use crate::parts::window::Window;
use crate::sandbox::Guest;

/// A part with its guests, as one worker runs it.
pub enum RunningPart {
    /// A merge is one too.
    Stream(Stream),
    Join(Join),
    TableJoin(TableJoin),
    Window(Window),
    Aggregate(Aggregate),
    /// A table, or the part that keeps the totals. It gets no messages.
    Passive,
}

impl RunningPart {
    /// `closes_loop` says whether a tombstone that the part wrote to its topic would come back to it.
    pub fn start(written: &Part, compiled: &CompiledPart, closes_loop: bool) -> crate::document::Result<Self> {
        let part = &compiled.context;
        let mut guests = Vec::new();
        for program in &compiled.programs {
            guests.push(Guest::start(program.clone())?);
        }
        Ok(match &written.kind {
            Kind::Stream(spec) => Self::Stream(Stream::new(part, spec, guests, closes_loop)),
            Kind::Merge => Self::Stream(Stream::merge(part, closes_loop)),
            Kind::Join(spec) => Self::Join(Join::new(part, spec, guests)),
            Kind::Aggregate(spec) => Self::Aggregate(Aggregate::new(part, spec, guests)),
            Kind::TableJoin(spec) => Self::TableJoin(TableJoin::new(part, spec, &written.tables[0].name, guests.pop())),
            Kind::Window(spec) => Self::Window(Window::new(part, spec, guests.pop())),
            Kind::Table(_) | Kind::Metrics => Self::Passive,
        })
    }

    pub fn guests(&mut self) -> impl Iterator<Item = &mut Guest> {
        let lists: [&mut [Guest]; 2] = match self {
            Self::Stream(stream) => stream.guests(),
            Self::Aggregate(aggregate) => [aggregate.guests(), &mut []],
            Self::Window(window) => [window.guests(), &mut []],
            Self::Join(join) => [join.guests(), &mut []],
            Self::TableJoin(join) => [join.guests(), &mut []],
            Self::Passive => Default::default(),
        };
        lists.into_iter().flatten()
    }

    /// Takes messages from the part's input. Gives the messages of its stream, unless it has a second stage.
    pub fn first_stage(
        &mut self,
        part: &PartContext,
        side: Side,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        match (self, part.node.repartition) {
            (Self::Stream(stream), None) => return stream.process(part, messages, batch),
            (Self::TableJoin(join), _) => return join.process(part, messages, batch),
            (Self::Window(window), Some(topic)) => return window.repartition(part, topic, messages, batch),
            (Self::Stream(stream), Some(topic)) => stream.repartition(part, topic, messages, batch)?,
            (Self::Join(join), Some(topic)) => join.repartition(part, topic, side, messages, batch)?,
            (Self::Aggregate(aggregate), Some(topic)) => aggregate.repartition(part, topic, messages, batch)?,
            (Self::Passive, _) => {}
            (_, None) => unreachable!("a part with state has a repartition topic"),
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
            Self::Window(window) => {
                // Its results come when they are due.
                window.process(part, messages, batch)?;
                Ok(Vec::new())
            }
            Self::TableJoin(_) | Self::Passive => Ok(Vec::new()),
        }
    }

    /// Takes entries that are due from the part's schedule, and emits what comes of them.
    pub fn fire(&mut self, part: &PartContext, due: Due, batch: &mut BatchContext) -> Result<Fired, Halt> {
        match self {
            Self::Stream(stream) => stream.fire(part, due, batch),
            Self::Join(join) => join.fire(part, due, batch),
            Self::Window(window) => window.fire(part, due, batch),
            Self::TableJoin(_) | Self::Aggregate(_) | Self::Passive => Ok(Fired::default()),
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
            Self::TableJoin(join) => join.reject(part, message, failure, batch),
            Self::Window(window) => window.reject(part, message, failure, batch),
            Self::Passive => Ok(()),
        }
    }
}
