//! What an aggregate keeps in its store.
//!
//! An instance's state is stored under `s` and 16 bytes of the SHA-256 of its id. A command that
//! changed it leaves its timestamp, big-endian, under `c` and 16 bytes of the hash of its content.
//! A stored state with `_deleted: true`, from an earlier release or a bootstrap, counts as none.

use bytes::Bytes;

use crate::message::object::{self, Object};
use crate::state::StateStore;

/// A command is a duplicate of one with the same content whose timestamp is at most this far from its own.
pub const DUPLICATE_WINDOW_MILLIS: i64 = 3_600_000;

pub const STATE_PREFIX: &[u8] = b"s";
/// The length of either kind of key.
const KEY_BYTES: usize = 17;
/// The bytes that a state's record in the changelog has besides the state.
pub const STATE_OVERHEAD: usize = StateStore::OVERHEAD + KEY_BYTES;

pub fn state_key(id: &[u8]) -> Bytes {
    [STATE_PREFIX, &object::short_hash(id)].concat().into()
}

pub fn command_key(command: &Object) -> Bytes {
    [&b"c"[..], &command.content_hash()].concat().into()
}

pub fn is_deleted(state: &Object) -> bool {
    state.get("_deleted").is_some_and(|value| value == b"true")
}
