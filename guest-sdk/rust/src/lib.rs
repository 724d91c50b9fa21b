//! Write weir's stream parts in Rust.
//!
//! A part is a function of one message. Build the crate as a `cdylib` for `wasm32-wasip2`, and
//! name the `.wasm` file in the application's manifest.
//!
//! ```
//! use weir_guest::{Context, Message, Result};
//!
//! #[derive(serde::Deserialize)]
//! struct Settings {
//!     vat: f64,
//! }
//!
//! fn price(mut order: Message, cx: &mut Context<Settings>) -> Result {
//!     let net: f64 = order.get("net")?;
//!     order.set("total", &(net * (1.0 + cx.settings().vat)))?;
//!     cx.emit(&order)?;
//!     Ok(())
//! }
//!
//! weir_guest::stream!(price);
//! ```
//!
//! The host counts and traces what enters and leaves the part. [`Context`] adds counts, metrics,
//! event traces and log records of your own. `println!` and the `log` crate write to the same log.
#![warn(missing_docs)]

// A call from the host enters at `run`, which splits it with `batch` and gives the author's function a `context` for
// each message. That reaches `emit`, `table`, `state` with its `scan`, `timers` and the telemetry, all of which call
// the functions in `host`.
mod attribute;
mod batch;
mod bindings;
mod context;
mod current_input;
mod emit;
mod error;
mod host;
mod input;
mod json;
mod label;
mod logging;
mod members;
mod message;
mod run;
mod scan;
pub mod spans;
mod state;
mod table;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod timers;

pub use bindings::weir::streams::state::Entry;
pub use bindings::weir::streams::telemetry::Level;
pub use bindings::weir::streams::timers::TimeBase;
pub use bindings::weir::streams::types::{Attribute, AttributeValue, Header};
pub use context::{Context, NoSettings};
pub use emit::Output;
pub use error::{Error, Result};
pub use input::Input;
pub use json::{FromJson, ToJson};
pub use label::LabelValue;
pub use message::Message;
pub use scan::Scan;
pub use serde_json::{self, Value, json};
pub use state::State;
pub use table::Table;
pub use timers::{Timer, Timers};

/// What the macros' expansions use. It is not part of the SDK's stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::{processor, reducer, timer_handler};
    pub use crate::input::read_input;
    pub use crate::run::{Processor, Reducer, start_processor, start_processor_with_timers, start_reducer};
}

/// Makes a function the guest of a stream part.
///
/// The function is `fn(input, &mut Context<Settings>) -> Result`. Its input is a [`Message`] or
/// any type that serde can read. A type of your own passes on only the fields that it has: keep
/// `_corr` among them, or the message's trace ends here.
///
/// A part that sets [`Timers`] names a second function, `fn(Timer, &mut Context<Settings>) -> Result`:
///
/// ```
/// use weir_guest::testing::Tester;
/// use weir_guest::{Context, Message, Result, TimeBase, Timer, json};
///
/// fn on_reading(reading: Message, cx: &mut Context) -> Result {
///     cx.timers().set("silent", TimeBase::Clock, cx.now() + 60_000, &reading)
/// }
///
/// fn on_silence(timer: Timer, cx: &mut Context) -> Result {
///     cx.emit(&timer.payload::<Message>()?)?;
///     Ok(())
/// }
///
/// weir_guest::stream!(on_reading, on_timer = on_silence);
///
/// let mut tester = Tester::new(json!({}))?;
/// tester.envelope.key = Some("sensor".into());
/// tester.stream(on_reading, r#"{"degrees": 20}"#);
/// tester.now = 1000;
/// tester.stream(on_reading, r#"{"degrees": 21}"#);
///
/// assert!(tester.fire(on_silence, TimeBase::Clock, 60_999).is_none());
/// let fired = tester.fire(on_silence, TimeBase::Clock, 61_000).unwrap();
/// assert_eq!(fired.values(), [json!({"degrees": 21})]);
/// assert_eq!(fired.outputs[0].timestamp, Some(61_000));
/// assert_eq!(tester.timers().count(), 0);
/// # Ok::<(), weir_guest::Error>(())
/// ```
#[macro_export]
macro_rules! stream {
    ($function:path) => {
        $crate::stream!(@part $function, start_processor() {});
    };
    ($function:path, on_timer = $on_timer:path) => {
        $crate::stream!(@part $function, start_processor_with_timers($on_timer) {
            #[cfg(target_family = "wasm")]
            $crate::__private::timer_handler::export_timer_handler!(
                Part with_types_in $crate::__private::timer_handler
            );
        });
    };
    (@part $function:path, $start:ident($($on_timer:path)?) { $($further_exports:tt)* }) => {
        const _: () = {
            struct Part;

            impl $crate::__private::Processor for Part {
                fn start(settings: &str) -> ::core::result::Result<(), ::std::string::String> {
                    $crate::__private::$start(
                        settings,
                        |message, cx| $function($crate::__private::read_input(message)?, cx),
                        $($on_timer)?
                    )
                }
            }

            #[cfg(target_family = "wasm")]
            $crate::__private::processor::export_processor!(
                Part with_types_in $crate::__private::processor
            );
            $($further_exports)*
            // Keeps the function in use when the crate is compiled natively, for its tests.
            let _ = <Part as $crate::__private::Processor>::start;
        };
    };
}

/// Makes a function the reducer of an aggregate or a window.
///
/// The function is `fn(command, state, &mut Context<Settings>) -> Result<new state>`. Each of the
/// three is a [`Message`] or a serde type. A new instance's state has only `_id` and `_type`.
/// Refuse a command with [`Error::reject`]. A window's reducer gets a message in place of the
/// command, and its state starts as `{}`.
///
/// ```
/// use weir_guest::{Context, Error, Message, Result, json};
///
/// fn withdraw<'a>(command: Message, mut state: Message<'a>, _: &mut Context) -> Result<Message<'a>> {
///     let balance = state.get::<Option<u64>>("balance")?.unwrap_or(0);
///     let Some(left) = balance.checked_sub(command.get("amount")?) else {
///         return Err(Error::reject(json!([{"location": "/amount", "code": "TOO_HIGH"}])));
///     };
///     state.set("balance", &left)?;
///     Ok(state)
/// }
///
/// weir_guest::reducer!(withdraw);
/// ```
#[macro_export]
macro_rules! reducer {
    ($function:path) => {
        const _: () = {
            struct Part;

            impl $crate::__private::Reducer for Part {
                fn start(settings: &str) -> ::core::result::Result<(), ::std::string::String> {
                    $crate::__private::start_reducer(settings, |command, state, cx| {
                        let command = $crate::FromJson::from_json(command)?;
                        let state = $function(command, $crate::FromJson::from_json(state)?, cx)?;
                        cx.emit(&state)?;
                        ::core::result::Result::Ok(())
                    })
                }
            }

            #[cfg(target_family = "wasm")]
            $crate::__private::reducer::export_reducer!(
                Part with_types_in $crate::__private::reducer
            );
            // Keeps the function in use when the crate is compiled natively, for its tests.
            let _ = <Part as $crate::__private::Reducer>::start;
        };
    };
}
