//! Written from the WIT alone. It copies each message, unless a word in it names a way to break
//! the contract.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

wit_bindgen::generate!({ path: "../../../wit", world: "stream-part" });

use exports::weir::streams::processor::{Batch, Guest, Results};
use weir::streams::{outputs, telemetry};

struct Bare;

impl Guest for Bare {
    fn start(_: String) -> Result<(), String> {
        Ok(())
    }

    fn process(messages: Batch) -> Results {
        let mut values = Batch { text: Vec::new(), ends: Vec::new() };
        let mut inputs = Vec::new();
        let mut start = 0;
        for (mut input, &end) in (0..).zip(&messages.ends) {
            let message = String::from_utf8_lossy(&messages.text[start..end as usize]);
            start = end as usize;
            let mut value = message.as_bytes();
            let mut overshoot = 0;
            match message.split('!').nth(1) {
                Some("invalid-json") => value = b"{\"a\":",
                Some("invalid-utf8") => value = b"{\"a\":\"\xff\"}",
                Some("wrong-input") => input = u32::MAX,
                Some("wrong-end") => overshoot = 1 << 30,
                Some("wrong-count") => telemetry::count(u32::MAX, "x", 1),
                Some("wrong-output") => outputs::set_key(u32::MAX, None),
                Some("exit") => std::process::exit(3),
                _ => {}
            }
            values.text.extend_from_slice(value);
            values.ends.push(values.text.len() as u32 + overshoot);
            inputs.push(input);
        }
        Results { values, inputs }
    }
}

export!(Bare);
