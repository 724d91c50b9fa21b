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
//! assert!(failed.counts.is_empty());
//!
//! let passed = tester.stream(visits, r#"{"extra": 10}"#);
//! assert_eq!(passed.values(), [json!({"extra": 10, "seen": 11})]);
//! assert_eq!(passed.outputs[0].route.as_deref(), Some("aside"));
//! assert_eq!(passed.counts["visits"], 1);
//! assert_eq!(passed.traces, [("visited".into(), Some(json!({"seen": 1})))]);
//! assert_eq!(passed.logs, [(Level::Info, "visit 1".into())]);
//! # Ok::<(), weir_guest::Error>(())
//! ```

pub(crate) mod stand_ins;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use self::stand_ins::{SCENE, Scene};
use crate::bindings::weir::streams::types::Batch;
use crate::emit::Emitted;
use crate::{Context, FromJson, Header, Level, NoSettings, Result, ToJson, Value, run};

/// What the next message has besides its value.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Envelope {
    pub key: Option<Vec<u8>>,
    pub headers: Vec<Header>,
    pub timestamp: Option<i64>,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

/// An output, with its input's key, headers and timestamp unless the part set them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Output {
    pub value: Value,
    pub route: Option<String>,
    pub key: Option<Vec<u8>>,
    pub headers: Vec<Header>,
    pub timestamp: Option<i64>,
}

/// What one message led to. One that failed has only its logs and its error.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// A reducer has one: the new state, or `{"_error": true, "errors": ...}`.
    pub outputs: Vec<Output>,
    /// By subpart.
    pub counts: BTreeMap<String, u64>,
    /// Each with its subpart and payload.
    pub traces: Vec<(String, Option<Value>)>,
    /// At every level.
    pub logs: Vec<(Level, String)>,
    /// Why it failed.
    pub error: Option<String>,
}

impl Outcome {
    /// The outputs' values.
    pub fn values(&self) -> Vec<Value> {
        self.outputs.iter().map(|output| output.value.clone()).collect()
    }
}

/// A part's settings and its state, which never expires here.
pub struct Tester<S = NoSettings> {
    /// Change it to give the next messages a key, headers or a time.
    pub envelope: Envelope,
    settings: S,
    state: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl<S: DeserializeOwned> Tester<S> {
    /// Reads the settings as the part would.
    pub fn new(settings: Value) -> Result<Self> {
        crate::logging::install();
        Ok(Self {
            envelope: Envelope::default(),
            settings: S::from_json(&settings.to_string())?,
            state: BTreeMap::new(),
        })
    }

    /// Gives a message, as JSON text, to the function of a stream.
    pub fn stream<'a, T: FromJson<'a>>(
        &mut self,
        function: impl FnOnce(T, &mut Context<S>) -> Result,
        message: &'a str,
    ) -> Outcome {
        self.call(|cx| function(T::from_json(message)?, cx))
    }

    /// Gives a command and a state, as JSON text, to a reducer.
    pub fn reduce<'a, C: FromJson<'a>, T: FromJson<'a>, R: ToJson>(
        &mut self,
        function: impl FnOnce(C, T, &mut Context<S>) -> Result<R>,
        command: &'a str,
        state: &'a str,
    ) -> Outcome {
        self.call(|cx| {
            let reduce = || {
                function(C::from_json(command)?, T::from_json(state)?, cx).and_then(|state| cx.emit(&state).map(drop))
            };
            run::answer_rejection(reduce(), cx)
        })
    }

    fn call(&mut self, function: impl FnOnce(&mut Context<S>) -> Result) -> Outcome {
        SCENE.set(Scene { envelope: self.envelope.clone(), state: self.state.clone(), outcome: Outcome::default() });
        let mut emitted = Emitted::with_room_for(&Batch { text: Vec::new(), ends: Vec::new() });
        let result = function(&mut Context { settings: &self.settings, input: 0, emitted: &mut emitted });
        let values =
            result.and_then(|()| run::texts(&emitted.0.values).map(Value::from_json).collect::<Result<Vec<_>>>());
        let mut scene = SCENE.take();
        match values {
            Err(error) => Outcome { logs: scene.outcome.logs, error: Some(error.to_string()), ..Outcome::default() },
            Ok(values) => {
                (0..).zip(values).for_each(|(index, value)| scene.output(index).value = value);
                self.state = scene.state;
                scene.outcome
            }
        }
    }
}
