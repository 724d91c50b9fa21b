//! What every stage takes and gives.

use std::rc::Rc;

use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::value::Value;

/// A message between two stages.
#[derive(Clone)]
pub struct Message {
    pub value: Value,
    pub key: Key,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    /// It is the input's, which the host has.
    Unchanged,
    New(Option<Vec<u8>>),
}

/// A message that leaves the guest.
#[derive(Debug)]
pub struct Output {
    pub value: Value,
    pub key: Key,
    pub route: Option<Rc<str>>,
}

/// The work on one input.
pub struct Run<'a> {
    pub host: &'a mut dyn Host,
    /// What the host has partitioned the input by, if that was computed. In a preprocessor it is the command's `_id`.
    pub partition_key: Option<Value>,
    /// What the stage in hand has passed on.
    pub passed: Vec<Message>,
    pub outputs: Vec<Output>,
}

pub trait Stage {
    fn process(&self, message: Message, run: &mut Run) -> Result;

    /// For a stage with keyed state: the value under which a message has that.
    fn state_key(&self, _message: &Value, _host: &mut dyn Host) -> Result<Value> {
        Err(Failure::new("it has no keyed state"))
    }

    /// Handles a timer that the stage has set.
    fn fire(&self, _timer: &str, _run: &mut Run) -> Result {
        Err(Failure::new("it has no timers"))
    }
}

struct Stateless<F>(F);

impl<F: Fn(Message, &mut Run) -> Result> Stage for Stateless<F> {
    fn process(&self, message: Message, run: &mut Run) -> Result {
        self.0(message, run)
    }
}

pub fn stateless(process: impl Fn(Message, &mut Run) -> Result + 'static) -> Box<dyn Stage> {
    Box::new(Stateless(process))
}

/// A stage that changes each message, and passes it on.
pub fn changing(change: impl Fn(&mut Message, &mut dyn Host) -> Result + 'static) -> Box<dyn Stage> {
    stateless(move |mut message, run| {
        change(&mut message, run.host)?;
        run.pass(message)
    })
}

impl Message {
    pub fn keyed(value: Value, key: Vec<u8>) -> Self {
        Self { value, key: Key::New(Some(key)) }
    }

    /// Gives the message another value, whose `_id` becomes the key if it is a string.
    pub fn replace(&mut self, value: Value) {
        if let Some(id) = value.member("_id").as_str() {
            self.key = Key::New(Some(id.into()));
        }
        self.value = value;
    }
}

impl<'a> Run<'a> {
    pub fn new(host: &'a mut dyn Host, partition_key: Option<Value>) -> Self {
        Self { host, partition_key, passed: Vec::new(), outputs: Vec::new() }
    }

    /// Gives a message to the next stage.
    pub fn pass(&mut self, message: Message) -> Result {
        self.passed.push(message);
        Ok(())
    }

    /// Has a message leave at once, for a route's topic.
    pub fn send(&mut self, Message { value, key }: Message, route: Rc<str>) -> Result {
        self.outputs.push(Output { value, key, route: Some(route) });
        Ok(())
    }
}
