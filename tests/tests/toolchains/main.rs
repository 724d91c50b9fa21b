//! Tests that use each language's tools, and a browser.
//!
//! `newcomer` and `tutorial` work as a user would, with an `installation` of the archive. `conformance` and `sdks` test
//! the SDKs, and `console` tests the web console.

mod conformance;
mod console;
mod installation;
mod javascript;
mod jq;
mod newcomer;
mod python;
mod sdks;
mod tutorial;
