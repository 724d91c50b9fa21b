//! A schema registry for a test: one that works, behind a proxy that counts requests and can fail.
//!
//! `server` has [`Registry`], and `proxy` its faults. The other three files are the registry of `weir dev`.

mod proxy;
#[path = "../../../host/src/dev/registry/refusal.rs"]
mod refusal;
#[path = "../../../host/src/dev/registry/routes.rs"]
mod routes;
mod server;
#[path = "../../../host/src/dev/registry/store.rs"]
pub mod store;

pub use proxy::{Fault, Request};
pub use server::Registry;
