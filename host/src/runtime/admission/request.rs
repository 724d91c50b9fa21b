//! A worker's request to join its group, and the answer.

use crate::layout::Layout;
use crate::parts::Topology;

/// The application that a worker wants to run.
pub struct AdmissionRequest<'a> {
    pub topology: &'a Topology,
    /// The layout that the manifest declares.
    pub declared: &'a Layout,
    /// Whether another layout may be stored in place of the one that is in force.
    pub may_change_layout: bool,
}

/// The answer to an [`AdmissionRequest`].
pub enum Admission {
    /// The worker may join, with this layout, which is in force.
    Granted(Layout),
    /// Another host or a transaction is in the way, which may pass by itself.
    Wait(String),
    /// The revision with the stored layout must first process what is in these topics.
    Drain { topics: Vec<String>, reason: String },
    /// Nothing is in the way of the change of layout, but the request does not allow it.
    ChangeNotAllowed,
}
