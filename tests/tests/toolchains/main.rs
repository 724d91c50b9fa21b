//! Tests that use each language's tools, and a browser.
//!
//! `newcomer` and `tutorial` work as a user would, with an `installation` of the archive. `conformance` and `sdks` test
//! the SDKs, and `console` tests the web console.
//! `javascript`, `jq` and `python` each compare a guest with the language's usual runtime.

mod conformance;
mod console;
mod installation;
mod javascript;
mod jq;
mod newcomer;
mod python;
mod sdks;
mod tutorial;
