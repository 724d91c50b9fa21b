//! `$deduplicate`, which passes the first message for each value.

use super::interface::{Message, Run, Stage};
use super::store::Store;
use crate::compiler::{Compiled, Compiler};
use crate::failure::Result;
use crate::host::Host;
use crate::scope::Expression;
use crate::value::Value;

struct Deduplicate {
    expression: Expression,
    store: Store,
}

impl Compiler<'_> {
    pub(super) fn deduplicate(&mut self, body: &Value, store: Store) -> Compiled<Box<dyn Stage>> {
        self.expect_fields(body, &["expression", "collection", "cacheWindow"])?;
        Ok(Box::new(Deduplicate { expression: self.required(body, "expression", Self::expression)?, store }))
    }
}

impl Stage for Deduplicate {
    fn process(&self, message: Message, run: &mut Run) -> Result {
        let name = Store::name_for(&self.store.key_of(self, &message.value, run)?);
        if self.store.get(&name, run)?.is_some() {
            return Ok(());
        }
        self.store.set(&name, &true.into(), run);
        run.pass(message)
    }

    fn state_key(&self, message: &Value, host: &mut dyn Host) -> Result<Value> {
        self.expression.on(message, host)
    }
}
