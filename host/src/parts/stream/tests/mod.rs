//! Streams with real guests: jq, and tests/guests/alarm, which performs the steps in a message.

#[expect(dead_code, reason = "it is the other test suites' too")]
#[path = "../../../../../tests/src/files.rs"]
mod files;
mod harness;
mod imports;
mod timers;
mod tombstones;
mod vectors;
