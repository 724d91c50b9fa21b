//! Runs a part's function natively, in `cargo test`, and captures what it does.
//!
//! There is no sandbox here and none of the host's checks. `weir test` has those.
//!
//! ```
//! use weir_guest::testing::Tester;
//! use weir_guest::{Context, Level, Message, Result, json};
//!
//! fn visits(mut message: Message, cx: &mut Context) -> Result {
//!     let seen = cx.state().get("seen")?.unwrap_or(0) + 1;
//!     cx.state().set("seen", &seen)?;
//!     cx.count("visits", 1);
//!     cx.record("stay", 2.5, [("floor", 7.0.into()), ("room", None::<&str>.into())]);
//!     cx.trace_with("visited", &json!({"seen": seen}));
//!     log::info!("visit {seen}");
//!     message.set("seen", &(seen + message.get::<i32>("extra")?))?;
//!     cx.emit(&message)?.route("aside");
//!     Ok(())
//! }
//!
//! let mut tester = Tester::new(json!({}))?;
//! let failed = tester.stream(visits, "{}");
//! assert_eq!(failed.error.unwrap(), "missing field `extra`");
//! assert!(failed.counts.is_empty() && failed.records.is_empty());
//!
//! let passed = tester.stream(visits, r#"{"extra": 10}"#);
//! assert_eq!(passed.values(), [json!({"extra": 10, "seen": 11})]);
//! assert_eq!(passed.outputs[0].route.as_deref(), Some("aside"));
//! assert_eq!(passed.counts["visits"], 1);
//! let stay = &passed.records[0];
//! assert_eq!((&*stay.name, stay.value, &*stay.labels["floor"], &*stay.labels["room"]), ("stay", 2.5, "7", ""));
//! assert_eq!(passed.traces, [("visited".into(), Some(json!({"seen": 1})))]);
//! assert_eq!(passed.logs, [(Level::Info, "visit 1".into())]);
//! # Ok::<(), weir_guest::Error>(())
//! ```

// `tester` calls the part's function, whose calls of the host go to `fake_host`. That fills the types of `outcome`.
pub(crate) mod fake_host;
mod outcome;
mod tester;
#[cfg(test)]
mod tests;

pub use outcome::{Envelope, Measurement, Outcome, Output};
pub use tester::Tester;
