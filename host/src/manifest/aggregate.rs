//! Reads a part of type `aggregate`.

use super::json_streams::strict_fields;
use super::model::{Aggregate, AggregateTopic, BUILT_IN_COMMANDS, Command, Input, Kind, Source};
use super::part_reader::{PartBody, PartReader, refuse_without};
use super::pipeline::{Drafts, Preprocessing};
use super::{names, table};
use crate::config::topic_name;
use crate::document::{Fields, Node, Result};

/// JSON Streams has an `environment`, which has no effect.
pub const FIELDS: &[&str] = &[
    "aggregateType",
    "component",
    "settings",
    "commands",
    "bootstrap",
    "tables",
    "preprocessor",
    "uniqueExpression",
    "routes",
    "environment",
];
const COMMAND_FIELDS: &[&str] = &["name", "reducer", "validator", "preprocessor", "title", "description"];

/// The subpart that counts the commands that an aggregate does not declare, so no command may have this name.
const UNKNOWN_COMMAND: &str = "unknown";

/// An entry of `commands`.
struct WrittenCommand<'n> {
    name: &'n str,
    node: &'n Node,
    fields: Fields<'n>,
}

pub fn read(reader: &PartReader, fields: &Fields, node: &Node) -> Result<(PartBody, Drafts)> {
    let aggregate_type = fields.required("aggregateType", topic_name)?;
    let type_at = fields.required("aggregateType", |node| Ok(&node.at))?;
    let topics = AggregateTopic::ALL.map(|purpose| reader.config.with_environment(&purpose.stream(&aggregate_type)));
    for topic in &topics {
        reader.check_topic(topic, type_at)?;
    }

    let written = fields.optional("commands", written_commands)?.unwrap_or_default();
    let those_with = |field| Vec::from_iter(written.iter().filter_map(|it| Some((it.name, it.fields.node(field)?))));
    let preprocessing = Preprocessing {
        commands: written.iter().map(|command| command.name).chain(BUILT_IN_COMMANDS).map(String::from).collect(),
        by_command: those_with("preprocessor"),
        routes: reader.routes(fields)?,
    };
    if preprocessing.by_command.is_empty() && fields.node("preprocessor").is_none() {
        refuse_without(fields, "routes", "a `preprocessor`")?;
    }
    let sections = reader.command_sections(preprocessing, fields)?;

    let command_topic = topics[AggregateTopic::Command as usize].clone();
    let aggregate = Aggregate {
        aggregate_type,
        topics,
        component: fields.optional("component", |node| reader.component(node, fields))?,
        commands: written.iter().map(|command| read_command(reader, command, fields)).collect::<Result<_>>()?,
        validators: reader.validators(&those_with("validator"), fields)?,
        bootstrap: fields.optional("bootstrap", Node::boolean)?.unwrap_or(false),
        has_sections: !sections.before.is_empty(),
    };
    let input = Input { source: Source::Topic(command_topic), time: None, at: node.at.clone() };
    Ok((PartBody { kind: Kind::Aggregate(aggregate), inputs: vec![input], tables: table::listed(fields)? }, sections))
}

/// They are a map, or a list whose entries have a `name`.
fn written_commands(commands: &Node) -> Result<Vec<WrittenCommand<'_>>> {
    let named: Vec<_> = match commands.list() {
        Ok(items) => items
            .iter()
            .map(|it| Ok((Fields::lenient(it)?.required("name", Node::text)?, it)))
            .collect::<Result<_>>()?,
        Err(_) => commands.entries()?.iter().map(|(name, node)| (name.as_str(), node)).collect(),
    };

    let mut names = std::collections::HashSet::new();
    let mut written = Vec::new();
    for (name, node) in named {
        if !names::is_label(name) || name == UNKNOWN_COMMAND {
            return Err(node.invalid(format_args!("{name:?} cannot name a command")));
        }
        if !names.insert(name) {
            return Err(node.invalid(format_args!("the command `{name}` is given twice")));
        }
        let fields = if node.is_null() { Fields::none(&node.at) } else { strict_fields(node, COMMAND_FIELDS)? };
        written.push(WrittenCommand { name, node, fields });
    }
    Ok(written)
}

fn read_command(reader: &PartReader, written: &WrittenCommand, part: &Fields) -> Result<Command> {
    let WrittenCommand { name, node, fields } = written;
    let reducer = fields.optional("reducer", |node| reader.reducer(node, "command", part))?;
    if reducer.is_none() && part.node("component").is_none() && !BUILT_IN_COMMANDS.contains(name) {
        return Err(node.invalid(format_args!("the command `{name}` needs a `reducer`, or the part a `component`")));
    }
    Ok(Command { name: (*name).into(), reducer, has_validator: fields.node("validator").is_some() })
}
