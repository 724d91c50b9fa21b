//! The worlds of `wit/worlds.wit`.

/// What a guest is for, which decides what it must export and what it may import.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum World {
    Stream,
    Stateful,
    Reducer,
    Converter,
}
