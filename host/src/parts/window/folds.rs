//! How far a reducer has got through a window's messages.
//!
//! For the result it goes through them once, when the window has closed. For updates it does so ahead of that, and must
//! go back whenever a message arrives that is earlier than one which it has had.

use bytes::{Buf, BufMut, Bytes};

use super::buffer::Position;
use super::encoding::{Place, take_shared};
use crate::message::headers::put_field;

/// What the reducer has made of all the messages up to one.
#[derive(Clone, Debug, PartialEq)]
pub struct Fold {
    pub position: Position,
    /// It has none if all those messages have failed.
    pub state: Option<Bytes>,
}

/// The part of a window's state that is a reducer's.
#[derive(Clone, Debug, PartialEq)]
pub struct Folds {
    /// The place of the window's first message.
    first: Place,
    /// The folds are for the result, and not for updates.
    is_closing: bool,
    /// An earlier fold, before which few messages will still arrive. Going back to it saves starting again.
    settled: Option<Fold>,
    pub latest: Option<Fold>,
}

impl Folds {
    pub fn of_message(place: Place) -> Self {
        Self { first: place, is_closing: false, settled: None, latest: None }
    }

    /// Keeps the folds that have missed none of the two windows' messages.
    pub fn merge(&mut self, other: &Self) {
        let later_first = self.first.max(other.first);
        if other.first < self.first {
            self.clone_from(other);
        }
        let is_whole = |fold: &Fold| fold.position.place < later_first;
        self.settled = self.settled.take().filter(is_whole);
        self.latest = self.latest.take().filter(is_whole).or_else(|| self.settled.clone());
    }

    /// What was folded for updates has left no telemetry and no dead letters, so the result starts again.
    pub fn begin_closing(&mut self) {
        if !self.is_closing {
            *self = Self { is_closing: true, ..Self::of_message(self.first) };
        }
    }

    /// The reducer's state, if any message has reached it.
    pub fn state(&self) -> Option<&Bytes> {
        self.latest.as_ref()?.state.as_ref()
    }

    pub fn advance(&mut self, fold: Fold, is_settled: bool) {
        if is_settled && !self.is_closing {
            self.settled = Some(fold.clone());
        }
        self.latest = Some(fold);
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        self.first.put(out);
        out.put_u8(self.is_closing.into());
        for fold in [&self.settled, &self.latest] {
            out.put_u8(fold.is_some().into());
            if let Some(Fold { position, state }) = fold {
                position.put(out);
                put_field(out, state.as_deref());
            }
        }
    }

    pub fn take(bytes: &mut Bytes) -> Option<Self> {
        let first = Place::take(bytes)?;
        let is_closing = bytes.try_get_u8().ok()? != 0;
        let mut take_fold = || match bytes.try_get_u8().ok()? {
            0 => Some(None),
            _ => Some(Some(Fold { position: Position::take(bytes)?, state: take_shared(bytes)? })),
        };
        Some(Self { first, is_closing, settled: take_fold()?, latest: take_fold()? })
    }
}
