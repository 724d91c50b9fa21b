//! `$send`, which writes a message to a topic in place of passing it on.

use std::rc::Rc;

use super::interface::{Stage, stateless};
use crate::compiler::{Compiled, Compiler};
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::scope::Expression;
use crate::value::Value;

/// The part's routes, each a name and a topic. The host has added one for each topic that a stage writes out.
pub struct Routes(pub Vec<(Rc<str>, String)>);

/// A stage's `topic`.
pub struct Destination {
    topic: Expression,
    routes: Rc<Routes>,
}

impl Destination {
    /// Gives none if the topic is no string.
    pub fn route_for(&self, message: &Value, host: &mut dyn Host) -> Result<Option<Rc<str>>> {
        let Value::String(wanted) = self.topic.on(message, host)? else { return Ok(None) };
        let routes = &self.routes.0;
        match routes.iter().find(|(_, topic)| *topic == *wanted).or(routes.iter().find(|(name, _)| *name == wanted)) {
            Some((name, _)) => Ok(Some(name.clone())),
            None => Err(Failure::with_detail("its topic is not among the part's `routes`", wanted)),
        }
    }
}

impl Compiler<'_> {
    pub(super) fn destination(&mut self, body: &Value, routes: &Rc<Routes>) -> Compiled<Destination> {
        let topic = self.required(body, "topic", Self::expression)?;
        if topic.constant().is_none() && routes.0.is_empty() {
            self.warn(format_args!("{} computes its topic, so list each that it may give in `routes`", self.subject()));
        }
        Ok(Destination { topic, routes: routes.clone() })
    }

    pub(super) fn send(&mut self, body: &Value, routes: &Rc<Routes>) -> Compiled<Box<dyn Stage>> {
        self.expect_fields(body, &["topic"])?;
        let destination = self.destination(body, routes)?;
        Ok(stateless(move |message, run| match destination.route_for(&message.value, run.host)? {
            Some(route) => run.send(message, route),
            None => run.pass(message),
        }))
    }
}
