//! What can happen in a simulation, besides the failures of single calls to Kafka.

/// Something that happens between two inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// A host crashes and starts again.
    Crash,
    /// A host crashes, and starts again without its local tables.
    LostDisk,
    /// A worker is put out of its group, and goes on until it hears of that.
    Expulsion,
    /// Enough time passes for trims and checks to be due.
    TimePasses,
    /// Any of the versions is deployed, on probation.
    Deploy,
    /// Every consumer group is deleted.
    LostGroup,
    /// A person sets all of the groups' offsets to 0.
    Rewind,
    /// The positions topic is deleted.
    LostPositions,
    /// The topic is deleted, made again, and given its next records at once.
    Recreation(&'static str),
    /// Retention takes all but the last eighth of the topic.
    Retention(&'static str),
    /// The collector never answers the next export.
    LostAnswer,
}

/// The events that every scenario must survive.
pub const FAILURES: [Event; 4] = [Event::Crash, Event::LostDisk, Event::Expulsion, Event::TimePasses];
