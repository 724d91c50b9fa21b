//! Compiles a stage by its name. The host has refused those that weir does not have, and says what to write instead.

use std::rc::Rc;

use super::interface::{Stage, stateless};
use super::routing::Routes;
use super::store::Store;
use crate::compiler::{Compiled, Compiler};
use crate::host::JqUse;
use crate::value::Value;

/// What a pipeline's stages need to know of their part.
pub struct Setting {
    pub routes: Rc<Routes>,
    pub jq_use: JqUse,
}

impl Compiler<'_> {
    pub(super) fn stage(
        &mut self,
        name: &str,
        body: &Value,
        store: Store,
        setting: &Setting,
    ) -> Compiled<Box<dyn Stage>> {
        match name {
            "$match" => self.match_stage(body),
            "$set" | "$addFields" => self.set(body),
            "$unset" => self.unset(body),
            "$project" => self.project(body),
            "$replaceWith" => self.replace_with(body),
            "$replaceRoot" => self.required(body, "newRoot", Self::replace_with),
            "$unwind" => self.unwind(body),
            "$redact" => self.redact(body),
            "$setKey" => self.set_key(body),
            "$validate" => self.validate(body),
            "$jslt" => self.required(body, "script", Self::jslt_stage),
            "$jq" => self.required(body, "script", |this, script| this.jq_stage(script, setting.jq_use)),
            "$log" => self.log(body),
            "$trace" => self.trace_stage(body),
            // The host does the throttling.
            "$backTrace" | "$throttle" => Ok(stateless(|message, run| run.pass(message))),
            "$send" => self.send(body, &setting.routes),
            "$delay" => self.delay(body, &setting.routes, store),
            "$group" => self.group(body, store),
            "$count" => self.count(body, store),
            "$bucket" => self.bucket(body, store),
            "$deduplicate" => self.deduplicate(body, store),
            "$per" => self.per(body, store),
            _ => self.refuse(format_args!("there is no stage `{name}`")),
        }
    }
}
