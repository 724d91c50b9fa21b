//! Shows a part's open windows.

use bytes::Bytes;

use super::compute::Computation;
use super::encoding::damaged;
use super::group::Group;
use super::state::{Value, WindowState};
use crate::layout;
use crate::manifest::{Computed, Function};
use crate::parts::repartition;
use crate::parts::state_item::StateItem;
use crate::state::{Entry, Queue, Result, Scheduled};

/// All open windows, or those of one group.
pub struct WindowView {
    /// Sessions have none.
    size: Option<i64>,
    computation: Option<Computation>,
    group_id: Option<Bytes>,
}

impl WindowView {
    pub fn new(part: &layout::Part, key: Option<&str>) -> Option<Self> {
        let size = match part.shape.get("size") {
            Some(text) => Some(text.strip_suffix("ms")?.parse().ok()?),
            None => None,
        };
        let group = key.map(|key| Group { key: key.to_owned().into(), is_string: true, has_string_key: false });
        let computation = part.shape.get("compute").map(|text| computation_of(text));
        Some(Self { size, computation, group_id: group.map(|group| group.id()) })
    }

    pub fn needs(&self, key: &[u8]) -> bool {
        Queue::RecordTime.id_in(key).is_some_and(|id| self.group_id.as_deref().is_none_or(|wanted| id == wanted))
    }

    pub fn item(&self, Entry { key, value, .. }: Entry) -> Result<StateItem> {
        let Scheduled { time, value, .. } = Scheduled::of(&key, value).ok_or_else(damaged)?;
        let state = WindowState::decode(value, self.computation.as_ref())?;
        let (start, end) = self.size.map_or((state.first_time, time), |size| (time - size + 1, time + 1));

        let value = match (&state.value, &self.computation) {
            (Value::Computed(partials), Some(computation)) => computation.finish(partials),
            // A reducer gets the messages only when a result or an update is due.
            (Value::Reduced(folds), _) => folds.state().map_or(b"null".into(), |state| state.to_vec()),
            (Value::Computed(_), None) => return Err(damaged()),
        };
        let group_key = repartition::key_of_packed(state.last.packed).ok_or_else(damaged)?;
        let item = StateItem::new("window", &group_key, &value);
        Ok(item.with_time("start", start).with_time("end", end).with("messages", state.message_count))
    }
}

/// A layout has no names for the entries, so each is called as it is described there, such as `sum of $amount`.
fn computation_of(shape: &str) -> Computation {
    let mut entries: Vec<Computed> = Vec::new();
    for piece in shape.split(", ") {
        let function_name = piece.split_once(" of $").map_or(piece, |(name, _)| name);
        match (Function::ALL.into_iter().find(|function| function.name() == function_name), entries.last_mut()) {
            (Some(function), _) => entries.push(Computed { name: piece.into(), function, field: None }),
            // A field has a comma in its name.
            (None, Some(last)) => last.name += &format!(", {piece}"),
            (None, None) => {}
        }
    }
    Computation::new(&entries)
}
