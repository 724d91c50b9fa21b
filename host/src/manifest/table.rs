//! Reads a part of type `table`, and checks the names by which other parts refer to one.

use super::model::{Kind, Part, Table, TableUse};
use super::names::field_path;
use super::part_reader::{PartBody, PartReader};
use crate::document::{Fields, Node, Result, suggestion};

pub const FIELDS: &[&str] = &["type", "name", "title", "description", "onError", "fromTopic", "on", "staleness"];

pub fn read(reader: &PartReader, fields: &Fields) -> Result<PartBody> {
    let table = Table {
        topic: fields.required("fromTopic", |node| reader.topic(node))?,
        on: fields.optional("on", field_path)?,
        staleness: fields.optional("staleness", Node::duration)?.unwrap_or_default(),
    };
    Ok(PartBody { kind: Kind::Table(table), inputs: Vec::new(), tables: Vec::new() })
}

/// Reads a part's `tables`.
pub fn listed(fields: &Fields) -> Result<Vec<TableUse>> {
    fields.optional("tables", Node::list)?.unwrap_or_default().iter().map(named).collect()
}

/// Reads the name of a table.
pub fn named(node: &Node) -> Result<TableUse> {
    Ok(TableUse { name: node.string()?, at: node.at.clone() })
}

/// Refuses a name that is no table's.
pub fn check_uses(parts: &[Part]) -> Result<()> {
    let tables = || parts.iter().filter(|part| matches!(part.kind, Kind::Table(_))).map(|part| part.name.as_str());
    for TableUse { name, at } in parts.iter().flat_map(|part| &part.tables) {
        if !tables().any(|table| table == name) {
            let advice = suggestion(name, tables()).unwrap_or_else(|| {
                format!("; add a part such as `{{ type: table, name: {name}, fromTopic: {name} }}`")
            });
            return Err(at.invalid(format_args!("no table is named `{name}`{advice}")));
        }
    }
    Ok(())
}
