//! An application's folder as its author works in it: `weir new`, `weir build` and `weir test`.
//!
//! - `template` writes a new application.
//! - `guest` finds a manifest's guests and builds them. `sources` lists a guest's files, `stamp` records what a
//!   component was built from, and `tools` runs each language's compiler.
//! - `sdk` puts the SDKs into the folder, where the compilers find them.
//! - `test` runs the application's test cases.
//! - `write` writes files for all of them.

mod guest;
mod sdk;
mod sources;
mod stamp;
mod template;
pub mod test;
mod tools;
mod write;

pub use guest::{Built, Guest, guests};
pub use sources::SourceFile;
pub use template::{PartKind, Template, create};
