//! Runs each language's tools to turn a guest's sources into a component.
//!
//! `rust`, `javascript` and `python` each have a function `compile`, which returns a [`Compiled`]. `command` starts
//! the tools for all three.

mod command;
mod compiled;
pub mod javascript;
pub mod python;
pub mod rust;

pub use compiled::Compiled;
