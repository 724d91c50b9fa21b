//! Bearer tokens.
//!
//! `keeper` has [`Tokens`], which asks a source whenever `renewal` says that it is time. The sources are a file, an
//! OAuth server in `client_credentials`, and `msk`, which signs with the keys that `aws_credentials` finds.

mod aws_context;
mod aws_credentials;
mod client_credentials;
mod keeper;
mod msk;
mod renewal;
mod token;

pub use keeper::Tokens;
