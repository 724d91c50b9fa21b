//! A small schema registry, in memory, with Confluent's REST API. It does not check compatibility.
//!
//! - `store` keeps the schemas, `routes` answers the requests, and `refusal` has their errors. The test harness
//!   includes these three by their paths, so they use nothing else of this crate.
//! - `server` starts it, with weir's own parsers.

mod refusal;
mod routes;
mod server;
mod store;

pub use server::Registry;
