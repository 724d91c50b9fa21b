//! `$delay`, which is `$send` after a wait. Each message has a timer, and waits in the state under its name.

use std::rc::Rc;

use super::interface::{Key, Message, Run, Stage};
use super::routing::{Destination, Routes};
use super::store::{Store, damaged};
use crate::compiler::{Compiled, Compiler};
use crate::failure::{Failure, Result};
use crate::scope::Expression;
use crate::text::{base64_encode, bytes_of_base64};
use crate::value::Value;

struct Delay {
    duration: Expression,
    destination: Destination,
    store: Store,
}

impl Compiler<'_> {
    pub(super) fn delay(&mut self, body: &Value, routes: &Rc<Routes>, store: Store) -> Compiled<Box<dyn Stage>> {
        self.expect_fields(body, &["duration", "topic"])?;
        let duration = self.required(body, "duration", Self::expression)?;
        Ok(Box::new(Delay { duration, destination: self.destination(body, routes)?, store }))
    }
}

impl Stage for Delay {
    fn process(&self, message: Message, run: &mut Run) -> Result {
        let Some(millis) = self.duration.on(&message.value, run.host)?.as_integer() else { return run.pass(message) };
        if self.destination.route_for(&message.value, run.host)?.is_none() {
            return run.pass(message);
        }

        let key = match message.key {
            Key::Unchanged => run.host.key(),
            Key::New(key) => key,
        };
        let waiting = Value::object([("key", key.map(base64_encode).into()), ("message", message.value)]);
        let timer = self.store.set_timer(millis, run)?;
        self.store.set(&timer, &waiting, run);
        Ok(())
    }

    /// The topic is found anew, so that a swap can mend it.
    fn fire(&self, timer: &str, run: &mut Run) -> Result {
        // A timer's dead letter may be replayed twice.
        let Some(waiting) = self.store.get(timer, run)? else { return Ok(()) };
        self.store.delete(timer, run);

        let value = waiting.get("message").ok_or_else(damaged)?.clone();
        let key = waiting.member("key").as_str().map(bytes_of_base64).transpose()?;
        let route = self.destination.route_for(&value, run.host)?;
        run.send(
            Message { value, key: Key::New(key) },
            route.ok_or_else(|| Failure::new("its topic is no string now"))?,
        )
    }
}
