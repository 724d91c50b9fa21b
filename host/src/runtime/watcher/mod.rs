//! Runs the applications under some paths, and the converter, and follows their files.
//!
//! - `manifests` has the [`Watcher`], which finds the manifests and gives each change to the supervisor.
//! - `listings` knows which applications a manifest has, since it may be a list.
//! - `watched_files` tells when the files of one application have changed, and when they have stopped changing.
//! - `writers` tells whether some process still has a file open for writing.

mod listings;
mod manifests;
mod watched_files;
mod writers;

pub use manifests::Watcher;
