//! Reads a part of type `join`, whose right side is a stream or a table.

use std::time::Duration;

use super::json_streams::strict_fields;
use super::model::{Input, Join, JoinKind, KeySource, Kind, TableJoin};
use super::names::field_path;
use super::part_reader::{DEFAULT_GRACE, PartBody, PartReader, refuse_without};
use super::table;
use crate::document::{Fields, Node, Result};

pub const FIELDS: &[&str] = &["kind", "left", "right", "window", "grace", "idle", "lateTopic"];
const SIDE_FIELDS: &[&str] = &["fromTopic", "fromStream", "on", "time", "table"];

const KINDS: &[(&str, JoinKind)] = &[("inner", JoinKind::Inner), ("left", JoinKind::Left), ("outer", JoinKind::Outer)];
/// An inner join's outputs do not wait for its grace, so that can be long.
const DEFAULT_INNER_GRACE: Duration = Duration::from_secs(24 * 3600);

/// A `left` or a `right` that is a stream.
struct StreamSide {
    input: Input,
    on: KeySource,
}

pub fn read(reader: &PartReader, fields: &Fields) -> Result<PartBody> {
    let kind = fields.optional("kind", |node| node.one_of(KINDS))?.unwrap_or(JoinKind::Inner);
    let left = fields.required("left", |node| stream_side(reader, node, fields))?;
    if let Some(table) = fields.required("right", table_side)? {
        return with_table(fields, kind, left, table);
    }
    let right = fields.required("right", |node| stream_side(reader, node, fields))?;

    let window = fields.optional("window", Node::duration)?;
    let default_grace = if kind == JoinKind::Inner {
        for name in ["idle", "lateTopic"] {
            refuse_without(fields, name, "`kind: left` or `kind: outer`")?;
        }
        DEFAULT_INNER_GRACE
    } else {
        if window.is_none() {
            refuse_without(fields, "kind", "a `window`, such as `window: 5m`, after which a message has no match")?;
        }
        DEFAULT_GRACE
    };
    let grace = fields.optional("grace", Node::duration)?.unwrap_or(default_grace);
    let join = Join { kind, on: [left.on, right.on], window, grace };
    Ok(PartBody { kind: Kind::Join(join), inputs: vec![left.input, right.input], tables: Vec::new() })
}

fn with_table(fields: &Fields, kind: JoinKind, left: StreamSide, table: &Node) -> Result<PartBody> {
    for name in ["window", "grace", "idle", "lateTopic"] {
        refuse_without(fields, name, "two streams, since a row is looked up at once; remove it")?;
    }
    if kind == JoinKind::Outer {
        refuse_without(fields, "kind", "to be `inner` or `left` here, since a change of a table gives no pair")?;
    }
    let join = TableJoin { kind, on: left.on };
    Ok(PartBody { kind: Kind::TableJoin(join), inputs: vec![left.input], tables: vec![table::named(table)?] })
}

fn stream_side(reader: &PartReader, node: &Node, part: &Fields) -> Result<StreamSide> {
    let fields = strict_fields(node, SIDE_FIELDS)?;
    if let Some(table) = fields.node("table") {
        return Err(table.invalid("only `right` can be a table; switch the sides"));
    }
    let input = reader.single_input(&fields, node)?;
    Ok(StreamSide { input, on: fields.required("on", |node| on(reader, node, part))? })
}

/// The host reads a field by itself, and a guest computes any other expression.
fn on(reader: &PartReader, node: &Node, part: &Fields) -> Result<KeySource> {
    match node.text().map(|text| text.split('.').next()) {
        Err(_) | Ok(Some("$$ROOT" | "$$CURRENT" | "$$NOW" | "$$TODAY")) => reader.computed_key(node, part),
        Ok(_) => field_path(node).map(KeySource::Field),
    }
}

/// Gives the side's `table`, if it has one.
fn table_side(node: &Node) -> Result<Option<&Node>> {
    let fields = strict_fields(node, SIDE_FIELDS)?;
    let Some(table) = fields.node("table") else { return Ok(None) };
    for name in SIDE_FIELDS.iter().filter(|&&name| name != "table") {
        if let Some(other) = fields.node(name) {
            return Err(other.invalid(format_args!(
                "a side with `table` has no `{name}`; the table's part says what it reads and how it is keyed"
            )));
        }
    }
    Ok(Some(table))
}
