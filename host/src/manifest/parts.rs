//! Reads one entry of a manifest's `parts`.

use super::json_streams::strict_fields;
use super::metrics::read_metrics;
use super::model::{Input, Kind, OnError, Part};
use super::part_reader::{InputField, PartBody, PartReader, millis, refuse_without};
use super::pipeline::Drafts;
use super::{aggregate, join, names, stream, table, window};
use crate::document::{Fields, Node, Result, parse_duration};

const COMMON_FIELDS: &[&str] =
    &["type", "name", "title", "description", "onError", "renamedFrom", "stateVersion", "metrics"];
const OUTPUT_FIELDS: &[&str] = &["toTopic", "toString"];
const MERGE_FIELDS: &[&str] = &["fromTopics", "fromStreams", "time"];

const DEFAULT_IDLE_MILLIS: i64 = 5000;

/// A value of a part's `type`.
#[derive(Clone, Copy)]
enum PartType {
    Stream,
    Merge,
    Join,
    Table,
    Window,
    Aggregate,
}

impl PartType {
    fn read(node: &Node) -> Result<Self> {
        node.one_of(&[
            ("stream", Self::Stream),
            ("merge", Self::Merge),
            ("join", Self::Join),
            ("table", Self::Table),
            ("window", Self::Window),
            ("aggregate", Self::Aggregate),
        ])
    }

    fn known_fields(self) -> Vec<&'static str> {
        match self {
            Self::Stream => [COMMON_FIELDS, stream::FIELDS, OUTPUT_FIELDS].concat(),
            Self::Merge => [COMMON_FIELDS, MERGE_FIELDS, OUTPUT_FIELDS].concat(),
            Self::Join => [COMMON_FIELDS, join::FIELDS, OUTPUT_FIELDS].concat(),
            Self::Table => table::FIELDS.to_vec(),
            Self::Window => [COMMON_FIELDS, window::FIELDS, OUTPUT_FIELDS].concat(),
            Self::Aggregate => [COMMON_FIELDS, aggregate::FIELDS].concat(),
        }
    }
}

impl PartReader<'_> {
    /// Gives the part, and the further sections of its pipelines.
    pub fn read(&self, node: &Node) -> Result<(Part, Drafts)> {
        let part_type = Fields::lenient(node)?.required("type", PartType::read)?;
        let fields = strict_fields(node, &part_type.known_fields())?;
        let name = fields.required("name", names::name)?;
        let whole = |body| (body, Drafts::default());
        let (PartBody { kind, inputs, tables }, sections) = match part_type {
            PartType::Stream => stream::read(self, &fields, node)?,
            PartType::Merge => whole(self.merge(&fields, node)?),
            PartType::Join => whole(join::read(self, &fields)?),
            PartType::Table => whole(table::read(self, &fields)?),
            PartType::Window => whole(window::read(self, &fields, node)?),
            PartType::Aggregate => aggregate::read(self, &fields, node)?,
        };

        let has_guest = !kind.guests().is_empty() || sections.streams().next().is_some();
        let part = Part {
            name,
            at: node.at.clone(),
            kind,
            inputs,
            tables,
            to_topic: fields.optional("toTopic", |node| self.topic(node))?,
            late_topic: fields.optional("lateTopic", |node| self.topic(node))?,
            idle: fields.optional("idle", idle)?.unwrap_or(Some(DEFAULT_IDLE_MILLIS)),
            to_string: fields.optional("toString", Node::boolean)?.unwrap_or(false),
            on_error: fields.optional("onError", on_error)?.unwrap_or(self.default_on_error),
            state_version: fields.optional("stateVersion", names::name)?,
            renamed_from: fields.optional("renamedFrom", names::name)?,
            metrics: fields.optional("metrics", |node| read_metrics(node, has_guest, self.config))?.unwrap_or_default(),
        };
        if !part.has_state() && !sections.streams().any(|section| section.stateful) {
            refuse_without(&fields, "stateVersion", "a part with state")?;
        }
        if !has_guest {
            refuse_without(&fields, "tables", "a guest that looks up their rows")?;
        }
        Ok((part, sections))
    }

    fn merge(&self, fields: &Fields, node: &Node) -> Result<PartBody> {
        let field = InputField::choose(fields, node, "fromTopics", "fromStreams")?;
        let mut inputs: Vec<Input> = Vec::new();
        for item in fields.required(field.name(), Node::list)? {
            let input = self.input(item, field, fields)?;
            if inputs.iter().any(|earlier| earlier.source == input.source) {
                return Err(item.invalid(format_args!("`{}` is listed twice", item.text()?)));
            }
            inputs.push(input);
        }
        if inputs.is_empty() {
            return Err(node.invalid(format_args!("`{}` is empty", field.name())));
        }
        Ok(PartBody { kind: Kind::Merge, inputs, tables: Vec::new() })
    }
}

pub fn on_error(node: &Node) -> Result<OnError> {
    node.one_of(&[("dead-letter", OnError::DeadLetter), ("skip", OnError::Skip), ("stop", OnError::Stop)])
}

/// Gives none for `never`.
fn idle(node: &Node) -> Result<Option<i64>> {
    if node.text().is_ok_and(|text| text == "never") {
        return Ok(None);
    }
    node.parsed("a duration such as 5s, or never", parse_duration)?;
    Ok(Some(millis(node.duration()?)))
}
