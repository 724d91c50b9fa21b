//! The client of a schema registry.
//!
//! - `http` makes a request with its `authorization`, `api` knows the registry's calls, and `error` says how
//!   they fail.
//! - `shared` is the [`Registry`] of a process, with its cache of schemas.
//! - An application reads through its `lookups`, and has a `writer` for each key or value that it writes.
//!
//! Those two make their requests on threads of their own, so that a worker never waits long for the registry.

mod api;
mod authorization;
mod error;
mod http;
mod lookups;
mod shared;
mod writer;

pub use error::RegistryError;
pub use lookups::Lookups;
pub use shared::Registry;
pub use writer::{RegisteredSchema, Wanted, WantedVersion, WriterSchema};
