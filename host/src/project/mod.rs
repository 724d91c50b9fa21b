//! An author's folder: making one, building its guests, and running its test cases.

mod guest;
mod sdk;
mod template;
pub mod test;
mod tools;

pub use guest::{Built, Guest, Marks, guests};
pub use template::{PartKind, Template, create};
