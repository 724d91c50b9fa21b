//! What `weir dev` has in place of real services, and what it shows.

mod broker;
mod collector;
pub mod demo;
pub mod rebuild;
pub mod report;
mod text;

pub use broker::Broker;
pub use collector::Collector;
pub use text::{table, timeline};
