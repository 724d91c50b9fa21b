//! `$per`, which gathers messages into batches. Each waits in an entry of its own, so that it is written only once.

use super::interface::{Message, Run, Stage};
use super::store::{Store, damaged};
use crate::compiler::{Compiled, Compiler};
use crate::failure::Result;
use crate::value::Value;

/// The name of the entry that describes the open batch. Those of its messages have their numbers after that.
const BATCH: &str = "batch";

struct Per {
    amount: usize,
    name: String,
    timeout: Option<i64>,
    store: Store,
}

/// The batch that is being filled.
#[derive(Default)]
struct OpenBatch {
    count: usize,
    /// The name of its timer, and when that is due.
    timer: Option<(String, i64)>,
}

impl Compiler<'_> {
    pub(super) fn per(&mut self, body: &Value, store: Store) -> Compiled<Box<dyn Stage>> {
        self.expect_fields(body, &["amount", "as", "timeout"])?;
        let positive = |this: &mut Self, value: &Value| {
            let count = value.as_integer().filter(|count| (1..=i32::MAX.into()).contains(count));
            count.ok_or_else(|| this.refusal(format_args!("`$per` needs a whole number from 1 to {} here", i32::MAX)))
        };
        Ok(Box::new(Per {
            amount: self.required(body, "amount", positive)? as usize,
            name: self.required(body, "as", Self::text)?,
            timeout: self.optional(body, "timeout", positive)?,
            store,
        }))
    }
}

impl Stage for Per {
    fn process(&self, message: Message, run: &mut Run) -> Result {
        let mut batch = self.read_batch(run)?;
        self.store.set(&format!("{BATCH}/{}", batch.count), &message.value, run);
        batch.count += 1;
        if batch.count >= self.amount {
            return self.emit(batch, run);
        }

        // A timer that is past has failed, and the batch would have no other.
        let now = run.host.now();
        if let Some(timeout) = self.timeout
            && batch.timer.as_ref().is_none_or(|(_, due)| *due < now)
        {
            let wait = batch.timer.take().map_or(timeout, |(late_timer, _)| {
                run.host.cancel_timer(&late_timer);
                0
            });
            batch.timer = Some((self.store.set_timer(wait, run)?, now + wait));
        }
        let (timer, due) = batch.timer.unzip();
        let stored = Value::object([("count", batch.count.into()), ("timer", timer.into()), ("due", due.into())]);
        self.store.set(BATCH, &stored, run);
        Ok(())
    }

    fn fire(&self, _timer: &str, run: &mut Run) -> Result {
        self.emit(self.read_batch(run)?, run)
    }
}

impl Per {
    fn read_batch(&self, run: &Run) -> Result<OpenBatch> {
        let Some(stored) = self.store.get(BATCH, run)? else { return Ok(OpenBatch::default()) };
        let timer = stored.member("timer").as_str().map(String::from).zip(stored.member("due").as_integer());
        Ok(OpenBatch { count: stored.member("count").as_integer().ok_or_else(damaged)? as usize, timer })
    }

    /// It gives several batches if a swap has lowered `amount`.
    fn emit(&self, batch: OpenBatch, run: &mut Run) -> Result {
        let mut messages = Vec::new();
        for name in (0..batch.count).map(|number| format!("{BATCH}/{number}")) {
            messages.push(self.store.get(&name, run)?.ok_or_else(damaged)?);
            self.store.delete(&name, run);
        }
        self.store.delete(BATCH, run);
        if let Some((timer, _)) = batch.timer {
            run.host.cancel_timer(&timer);
        }

        for chunk in messages.chunks(self.amount) {
            let value = Value::object([(self.name.as_str(), chunk.to_vec().into())]);
            run.pass(Message::keyed(value, uuid::Uuid::new_v4().to_string().into()))?;
        }
        Ok(())
    }
}
