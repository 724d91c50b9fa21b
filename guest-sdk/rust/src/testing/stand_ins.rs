//! The host's functions for a tester, with the signatures of the WIT's.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{Envelope, Outcome, Output};
use crate::{Attribute, Header, Level};

#[derive(Default)]
pub struct Scene {
    pub envelope: Envelope,
    pub state: BTreeMap<Vec<u8>, Vec<u8>>,
    pub outcome: Outcome,
}

thread_local!(pub static SCENE: RefCell<Scene> = RefCell::default());

impl Scene {
    pub fn output(&mut self, index: u32) -> &mut Output {
        let (Envelope { key, headers, timestamp, .. }, outputs) = (self.envelope.clone(), &mut self.outcome.outputs);
        outputs.resize(outputs.len().max(index as usize + 1), Output { key, headers, timestamp, ..Output::default() });
        &mut outputs[index as usize]
    }
}

/// Each body sees the scene under the name that is given.
macro_rules! interface {
    ($module:ident, $scene:ident: $(fn $name:ident($($parameter:tt: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        pub mod $module {
            use super::*;
            $(pub fn $name($($parameter: $type),*) $(-> $result)? {
                SCENE.with_borrow_mut(|#[allow(unused_variables)] $scene| $body)
            })*
        }
    };
}

interface! { inputs, scene:
    fn key(_: u32) -> Option<Vec<u8>> { scene.envelope.key.clone() }
    fn headers(_: u32) -> Vec<Header> { scene.envelope.headers.clone() }
    fn timestamp(_: u32) -> Option<i64> { scene.envelope.timestamp }
    fn topic(_: u32) -> String { scene.envelope.topic.clone() }
    fn partition(_: u32) -> i32 { scene.envelope.partition }
    fn offset(_: u32) -> i64 { scene.envelope.offset }
}

interface! { outputs, scene:
    fn fail(_: u32, reason: &str) { scene.outcome.error = Some(reason.into()) }
    fn set_route(output: u32, route: &str) { scene.output(output).route = Some(route.into()) }
    fn set_key(output: u32, key: Option<&[u8]>) { scene.output(output).key = key.map(Vec::from) }
    fn set_headers(output: u32, headers: &[Header]) { scene.output(output).headers = headers.into() }
    fn set_timestamp(output: u32, millis: i64) { scene.output(output).timestamp = Some(millis) }
}

interface! { telemetry, scene:
    fn count(_: u32, subpart: &str, amount: u64) { *scene.outcome.counts.entry(subpart.into()).or_default() += amount }
    fn trace(_: u32, subpart: &str, payload: Option<&str>) {
        scene.outcome.traces.push((subpart.into(), payload.and_then(|text| serde_json::from_str(text).ok())))
    }
    fn is_traced(_: u32) -> bool { true }
    fn log(_: Option<u32>, level: Level, text: &str, _: &[Attribute]) { scene.outcome.logs.push((level, text.into())) }
    fn is_logged(_: Level) -> bool { true }
}

interface! { state, scene:
    fn get(_: u32, key: &[u8]) -> Option<Vec<u8>> { scene.state.get(key).cloned() }
    fn set(_: u32, key: &[u8], value: &[u8], _: Option<u64>) { scene.state.insert(key.into(), value.into()); }
    fn delete(_: u32, key: &[u8]) { scene.state.remove(key); }
}
