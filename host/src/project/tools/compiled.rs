//! What a language's tools return.

use std::path::PathBuf;

/// A component that has just been compiled, and is not yet written to the project.
pub struct Compiled {
    pub component: Vec<u8>,
    /// Files that it was made from, wherever they lie, by their paths from the guest's source folder.
    pub inputs: Vec<PathBuf>,
}
