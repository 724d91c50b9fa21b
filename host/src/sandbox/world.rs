//! The worlds of `wit/worlds.wit`.

use crate::manifest::Kind;

/// What a guest is for, which decides what it must export and what it may import.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum World {
    Stream,
    /// It is `timer-part` if the guest has a handler for timers, and otherwise `stateful-part`.
    Stateful,
    Reducer,
    Converter,
}

impl World {
    /// The world of a part's guests.
    pub fn of(kind: &Kind) -> Self {
        match kind {
            Kind::Stream(stream) if stream.privileged => Self::Converter,
            Kind::Stream(stream) if stream.stateful => Self::Stateful,
            Kind::Aggregate(_) | Kind::Window(_) => Self::Reducer,
            Kind::Stream(_) | Kind::Merge | Kind::Join(_) | Kind::Table(_) | Kind::TableJoin(_) | Kind::Metrics => {
                Self::Stream
            }
        }
    }
}
