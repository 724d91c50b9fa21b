//! An OTLP receiver over HTTP and gRPC that can be told to misbehave.
//!
//! `server` starts it. `http` and `grpc` decode the requests and hand them to `receiver`, which decides on the answer
//! and keeps what came. `otlp_json` puts that in a shape that is easy to assert on.

mod grpc;
mod http;
mod otlp_json;
mod receiver;
mod server;

pub use otlp_json::flatten;
pub use receiver::{Behaviour, Received, Request, Signal};
pub use server::Collector;
