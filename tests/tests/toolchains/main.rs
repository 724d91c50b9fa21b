//! Tests that use each language's tools, and a browser.

mod conformance;
mod console;
mod newcomer;
mod sdks;
mod tutorial;
