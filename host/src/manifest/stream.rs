//! Reads a part of type `stream`.

use super::model::{KeySource, Kind, Stream, Tombstones};
use super::names::field_path;
use super::part_reader::{PartBody, PartReader, refuse_without};
use super::pipeline::Drafts;
use super::table;
use crate::document::{Fields, Node, Result};

pub const FIELDS: &[&str] = &[
    "fromTopic",
    "fromStream",
    "time",
    "component",
    "jq",
    "pipeline",
    "settings",
    "routes",
    "stateful",
    "keyBy",
    "idle",
    "tables",
    "tombstones",
];

const TOMBSTONES: &[(&str, Tombstones)] =
    &[("pass", Tombstones::Pass), ("drop", Tombstones::Drop), ("deliver", Tombstones::Deliver)];

pub fn read(reader: &PartReader, fields: &Fields, node: &Node) -> Result<(PartBody, Drafts)> {
    let logic = match (fields.node("component"), fields.node("jq"), fields.node("pipeline")) {
        (Some(component), None, None) => Some(reader.component(component, fields)?),
        (None, Some(jq), None) => Some(reader.jq(jq, fields)?),
        (None, None, _) => None,
        (_, _, Some(second)) | (_, Some(second), _) => {
            return Err(second.invalid("a part has only one of `component`, `jq` and `pipeline`; chain two parts"));
        }
    };
    let stream = Stream {
        logic,
        routes: reader.routes(fields)?,
        stateful: fields.optional("stateful", Node::boolean)?.unwrap_or(false),
        key_by: fields.optional("keyBy", field_path)?.map(KeySource::Field),
        tombstones: fields.optional("tombstones", |node| node.one_of(TOMBSTONES))?.unwrap_or(Tombstones::Pass),
        privileged: false,
        section: None,
    };
    check_fields_have_effect(&stream, fields)?;

    let (stream, sections) = match fields.node("pipeline") {
        Some(pipeline) => reader.stream_sections(pipeline, stream, fields)?,
        None => (stream, Drafts::default()),
    };
    let inputs = vec![reader.single_input(fields, node)?];
    Ok((PartBody { kind: Kind::Stream(stream), inputs, tables: table::listed(fields)? }, sections))
}

fn check_fields_have_effect(stream: &Stream, fields: &Fields) -> Result<()> {
    if stream.stateful && fields.node("component").is_none() {
        refuse_without(fields, "stateful", "a `component`")?;
    }
    if !stream.stateful {
        refuse_without(fields, "idle", "`stateful: true`, as only a part with state has timers")?;
    }
    if stream.logic.is_none() && stream.tombstones == Tombstones::Deliver {
        refuse_without(fields, "tombstones", "a `component` or `jq` to deliver them to")?;
    }
    if stream.logic.is_none() && fields.node("pipeline").is_none() {
        for name in ["routes", "settings"] {
            refuse_without(fields, name, "a `component`, `jq` or a `pipeline`")?;
        }
    }
    Ok(())
}
