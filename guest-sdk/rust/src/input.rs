//! The input of a stream part, which with `tombstones: deliver` may be a tombstone.

use crate::{Error, FromJson, Result};

/// What stands for a tombstone among the host's messages.
pub(crate) const TOMBSTONE: &str = "null";

/// What the function of a part with `tombstones: deliver` takes. For a serde type, an `Option` does as well.
///
/// ```
/// use weir_guest::testing::Tester;
/// use weir_guest::{Context, Input, Message, Result, json};
///
/// fn prefix_keys(input: Input<Message>, cx: &mut Context) -> Result {
///     let key = [b"eu/", &cx.key().unwrap_or_default()[..]].concat();
///     match input {
///         Input::Message(message) => cx.emit(&message)?.key(key),
///         Input::Tombstone => cx.emit_tombstone().key(key),
///     };
///     Ok(())
/// }
///
/// let mut tester = Tester::new(json!({}))?;
/// tester.envelope.key = Some("c1".into());
/// assert!(!tester.stream(prefix_keys, "{}").outputs[0].is_tombstone);
/// let deletion = &tester.stream(prefix_keys, "null").outputs[0];
/// assert!(deletion.is_tombstone && deletion.key == Some("eu/c1".into()));
/// # Ok::<(), weir_guest::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Input<T> {
    /// A record with a value.
    Message(T),
    /// A record without one, which deletes its key.
    Tombstone,
}

impl<'a, T: FromJson<'a>> FromJson<'a> for Input<T> {
    fn from_json(json: &'a str) -> Result<Self> {
        if json == TOMBSTONE { Ok(Self::Tombstone) } else { T::from_json(json).map(Self::Message) }
    }
}

/// Reads a stream's input as the type that its function takes.
#[inline]
pub fn read_input<'a, T: FromJson<'a>>(json: &'a str) -> Result<T> {
    T::from_json(json).map_err(|error| match json {
        TOMBSTONE => Error::new("it is a tombstone; to get those, have the function take an `Input<Message>`"),
        _ => error,
    })
}
