//! A guest's timer, and the JSON object that stands for it in state and in a dead letter.
//!
//! `{"timer": name, "base": "record-time" or "clock", "time": milliseconds, "payload": any}`. A payload that would not
//! come back from there byte for byte is in `payloadBase64` instead, and an empty one is left out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;

pub use super::wit::timers::{TimeBase, Timer};
use crate::message::object::{Object, quote};
use crate::message::{Json, KnownMembers, Message, json};

const RECORD_TIME: &[u8] = br#""record-time""#;
const CLOCK: &[u8] = br#""clock""#;

impl Timer {
    /// The timer that a message stands for, if it is one that has come due.
    #[inline]
    pub fn of(message: &Message) -> Option<Self> {
        if message.is_due { Self::from_json(message.json()?.bytes()) } else { None }
    }

    /// The object nests no deeper than `max_depth`, so that its dead letter can be replayed.
    pub fn to_json(&self, max_depth: usize) -> Json {
        let is_one_value = str::from_utf8(&self.payload).is_ok_and(|text| text.trim() == text && json::is_value(text));
        if is_one_value && let Ok(json) = Json::parse(self.write(Some(("payload", &self.payload))), max_depth) {
            return json;
        }
        let encoded = quote(&STANDARD.encode(&self.payload));
        let payload = (!self.payload.is_empty()).then_some(("payloadBase64", &encoded[..]));
        Json::trusted(self.write(payload), KnownMembers::default())
    }

    /// `payload` is the name and the JSON text of the last member.
    fn write(&self, payload: Option<(&str, &[u8])>) -> Bytes {
        let (name, time) = (quote(&self.name), self.time.to_string());
        let base = match self.base {
            TimeBase::RecordTime => RECORD_TIME,
            TimeBase::Clock => CLOCK,
        };
        let mut object = Object::default();
        object.set("timer", &name).set("base", base).set("time", time.as_bytes());
        if let Some((member, value)) = payload {
            object.set(member, value);
        }
        object.write()
    }

    pub fn from_json(text: &[u8]) -> Option<Self> {
        let object = Object::parse(text);
        let base = match object.get("base")? {
            RECORD_TIME => TimeBase::RecordTime,
            CLOCK => TimeBase::Clock,
            _ => return None,
        };
        let payload = match object.string("payloadBase64") {
            Some(encoded) => STANDARD.decode(&*encoded).ok()?,
            None => json::member(text, "payload").unwrap_or_default().into(),
        };
        let time = str::from_utf8(object.get("time")?).ok()?.parse().ok()?;
        Some(Self { name: object.string("timer")?.into(), base, time, payload })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_DEPTH: usize = 3;

    #[test]
    fn any_timer_comes_back_from_its_json() {
        let pieces: [&[u8]; 14] = [
            b"[",
            b"]",
            b"{",
            b"}",
            b"[[[1]]]",
            b"1",
            b"null",
            b" ",
            b",",
            b"\"",
            b"\\ud800",
            b"\xff",
            b"\"time\":",
            b"\"a\"",
        ];
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let timer = Timer {
                name: (0..random.usize(1..5)).map(|_| random.choice(['a', '"', '\\', '\n', 'é']).unwrap()).collect(),
                base: random.choice([TimeBase::RecordTime, TimeBase::Clock]).unwrap(),
                time: random.i64(0..),
                payload: (0..random.usize(..5)).flat_map(|_| random.choice(pieces).unwrap()).copied().collect(),
            };
            let json = Json::parse(timer.to_json(MAX_DEPTH).bytes().clone(), MAX_DEPTH).unwrap();
            assert_eq!(Timer::from_json(json.bytes()), Some(timer));
        }
    }
}
