//! Reads a pipeline's stages as far as the host must: which have state, write to topics or slow the part down.

use std::collections::{BTreeMap, HashMap};

use crate::document::{Content, Fields, Node, Result};
use crate::manifest::json_streams::refusal_of_stage;
use crate::manifest::names;
use crate::manifest::part_reader::PartReader;
use crate::manifest::section::STAGE_COUNT;

const STATELESS_STAGES: [&str; 18] = [
    "$addFields",
    "$backTrace",
    "$jq",
    "$jslt",
    "$log",
    "$match",
    "$project",
    "$redact",
    "$replaceRoot",
    "$replaceWith",
    "$send",
    "$set",
    "$setKey",
    "$throttle",
    "$trace",
    "$unset",
    "$unwind",
    "$validate",
];
const STAGES_WITH_STATE: [&str; 6] = ["$bucket", "$count", "$deduplicate", "$delay", "$group", "$per"];
/// What may stand beside a stage.
const SIDE_FIELDS: [&str; 2] = ["_trace", "stateVersion"];
/// The name of a route that a stage has made for its topic starts with this.
const OWN_ROUTE_PREFIX: &str = "topic:";

/// One stage, with its scripts put in.
pub struct Stage {
    pub name: &'static str,
    pub body: Node,
    /// What its state is called within its pipeline, if it has any: `group`, and for the next one `group-2`.
    pub state_name: Option<String>,
    pub state_version: Option<String>,
}

/// What a stage's state is built from.
#[derive(Default)]
pub struct StateBasis {
    /// What the state is keyed by. It is none if that is the record's key.
    pub key: Option<String>,
    pub shape: BTreeMap<String, String>,
}

impl Stage {
    pub fn has_timers(&self) -> bool {
        matches!(self.name, "$delay" | "$per")
    }

    fn field(&self, name: &str) -> Option<&Node> {
        Fields::lenient(&self.body).ok()?.node(name)
    }
}

impl PartReader<'_> {
    /// `list` has been resolved, so its entries are all stages.
    pub fn stages(&self, list: &Node) -> Result<Vec<Stage>> {
        let mut counts = HashMap::new();
        let mut stages = Vec::new();
        for entry in list.list()? {
            let mut stage = self.stage(entry)?;
            if STAGES_WITH_STATE.contains(&stage.name) {
                let count = counts.entry(stage.name).and_modify(|count| *count += 1).or_insert(1);
                stage.state_name = Some(numbered(&stage.name[1..], *count));
            } else if stage.state_version.is_some() {
                return Err(entry.invalid("`stateVersion` needs a stage with state"));
            }
            self.claim_collection(&stage)?;
            stages.push(stage);
        }
        Ok(stages)
    }

    fn stage(&self, entry: &Node) -> Result<Stage> {
        let members = entry.entries().unwrap_or_default().iter();
        let [(written_name, body)] = Vec::from_iter(members.filter(|(name, _)| !SIDE_FIELDS.contains(&&**name)))[..]
        else {
            return Err(
                entry.invalid("a stage is an object with one key, such as `$match`; start each with its own `-`")
            );
        };
        let mut known = STATELESS_STAGES.into_iter().chain(STAGES_WITH_STATE);
        let Some(name) = known.clone().find(|name| name == written_name) else {
            return Err(body.invalid(refusal_of_stage(written_name, &mut known)));
        };
        let state_version = Fields::lenient(entry)?.optional("stateVersion", names::name)?;
        Ok(Stage { name, body: self.argument(name, body)?, state_name: None, state_version })
    }

    /// In JSON Streams, the stages with one `collection` would remember their values together.
    fn claim_collection(&self, stage: &Stage) -> Result<()> {
        let Some(collection) = stage.field("collection").filter(|_| stage.name == "$deduplicate") else {
            return Ok(());
        };
        match self.collections.borrow_mut().insert(collection.string()?, collection.at.clone()) {
            None => Ok(()),
            Some(other) => Err(collection.invalid(format_args!(
                "the `$deduplicate` at {other} has this `collection` too, and in weir each has its own state; \
                 merge their inputs into one stream, or give this one another name"
            ))),
        }
    }

    pub fn state_basis(&self, stage: &Stage) -> StateBasis {
        let described = |name| Some(stage.field(name).map_or_else(|| "null".into(), |it| self.describe(it)));
        let shape_of = |fields: Option<&Node>| {
            let fields = fields.and_then(|it| it.entries().ok()).unwrap_or_default().iter();
            let accumulated = fields.filter(|(name, _)| !["_id", "_collection"].contains(&&**name));
            accumulated
                .map(|(name, accumulator)| (self.secrets.mask(name).into(), self.describe(accumulator)))
                .collect()
        };
        let (key, shape) = match stage.name {
            "$group" => (described("_id"), shape_of(Some(&stage.body))),
            "$count" => (Some("all".into()), [("$count".into(), self.describe(&stage.body))].into()),
            "$deduplicate" => (described("expression"), BTreeMap::new()),
            "$bucket" => {
                let bounds = ["boundaries", "default"]
                    .map(|name| (format!("$bucket.{name}"), described(name).unwrap_or_default()));
                let mut shape: BTreeMap<_, _> = shape_of(stage.field("output"));
                shape.extend(bounds);
                (described("groupBy"), shape)
            }
            _ => return StateBasis::default(),
        };
        StateBasis { key, shape }
    }

    /// What tells a `$delay` or a `$per` from the others in its pipeline, should one be added or removed before it.
    pub fn likeness(&self, stage: &Stage, all: &[Stage]) -> BTreeMap<String, String> {
        let count = all.iter().filter(|other| other.name == stage.name).count();
        let fields =
            ["topic", "as"].into_iter().filter_map(|name| Some((name.into(), self.describe(stage.field(name)?))));
        fields.chain([(STAGE_COUNT.into(), count.to_string())]).collect()
    }

    /// The routes of a section with these stages. It has the part's own only if it can use them.
    pub fn routes_for<'s>(
        &self,
        stages: impl IntoIterator<Item = &'s Stage>,
        of_part: &[(String, String)],
    ) -> Result<Vec<(String, String)>> {
        let (mut own, mut needs_those_of_part) = (Vec::new(), false);
        for stage in stages {
            match stage.field("topic").filter(|_| matches!(stage.name, "$send" | "$delay")) {
                Some(node @ Node { content: Content::Text(text), .. }) if !text.starts_with('$') => {
                    let route = (format!("{OWN_ROUTE_PREFIX}{text}"), self.topic(node)?);
                    if !own.contains(&route) {
                        own.push(route);
                    }
                }
                topic => needs_those_of_part |= topic.is_some() || stage.name == "$jq",
            }
        }
        if !needs_those_of_part {
            return Ok(own);
        }
        own.retain(|(_, topic)| of_part.iter().all(|(_, declared)| declared != topic));
        Ok([of_part, &own].concat())
    }
}

/// The least `$throttle` among these stages.
pub fn max_per_second<'s>(stages: impl IntoIterator<Item = &'s Stage>) -> Result<Option<usize>> {
    let throttles = stages.into_iter().filter(|stage| stage.name == "$throttle");
    let rate_of =
        |stage: &Stage| Fields::lenient(&stage.body)?.required("maxPerSecond", |it| it.integer(1..=i32::MAX as usize));
    Ok(throttles.map(rate_of).collect::<Result<Vec<_>>>()?.into_iter().min())
}

/// The first of a kind has no number.
pub fn numbered(name: &str, number: usize) -> String {
    if number == 1 { name.into() } else { format!("{name}-{number}") }
}
