//! What a window's manifest says, in the form in which both stages use it.

use super::compute::Computation;
use super::group::Group;
use crate::manifest::{self, Emit, WindowLogic, WindowShape};
use crate::message::{FieldPath, Message};
use crate::parts::context::PartContext;
use crate::parts::failure::Failure;
use crate::telemetry::Subpart;

/// All that stays the same about a window part.
pub struct WindowSettings {
    by: Option<FieldPath>,
    pub shape: WindowShape,
    pub emit: Emit,
    /// It has none if it has a reducer.
    pub computation: Option<Computation>,
    pub input_subpart: Subpart,
    pub output_subpart: Subpart,
    /// Counts the messages that were in time for only some of their windows. Only hopping windows have it.
    pub partly_late_subpart: Option<Subpart>,
}

impl WindowSettings {
    pub fn new(part: &PartContext, spec: &manifest::Window) -> Self {
        let is_hopping = matches!(spec.shape, WindowShape::Fixed { size, every } if every < size);
        Self {
            by: spec.by.clone(),
            shape: spec.shape,
            emit: spec.emit,
            computation: match &spec.logic {
                WindowLogic::Compute(entries) => Some(Computation::new(entries)),
                WindowLogic::Reducer(_) => None,
            },
            input_subpart: part.telemetry.subpart("in"),
            output_subpart: part.telemetry.subpart("out"),
            partly_late_subpart: is_hopping.then(|| part.telemetry.subpart("partly-late")),
        }
    }

    #[inline]
    pub fn group_of(&self, message: &Message) -> Result<Group, Failure> {
        match &self.by {
            Some(path) => Group::by_field(path, message),
            None => Group::by_key(message),
        }
    }
}
