//! Reads a part of type `window`.

use super::model::{Computed, Emit, Function, Kind, Window, WindowLogic, WindowShape};
use super::names::field_path;
use super::part_reader::{DEFAULT_GRACE, PartBody, PartReader, millis, refuse_without};
use super::table;
use crate::document::{Fields, Node, Result};

pub const FIELDS: &[&str] = &[
    "fromTopic",
    "fromStream",
    "time",
    "by",
    "size",
    "every",
    "gap",
    "grace",
    "idle",
    "compute",
    "reducer",
    "component",
    "settings",
    "tables",
    "emit",
    "lateTopic",
];

const EMITS: &[(&str, Emit)] = &[("final", Emit::Final), ("updates", Emit::Updates)];
/// How many windows one message may be in.
const MAX_OVERLAP: i64 = 1000;
const MAX_COMPUTED: usize = 100;

impl Function {
    pub const ALL: [Self; 7] = [Self::Count, Self::Sum, Self::Min, Self::Max, Self::Avg, Self::First, Self::Last];

    /// What a manifest calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Avg => "avg",
            Self::First => "first",
            Self::Last => "last",
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|function| function.name() == name)
    }
}

pub fn read(reader: &PartReader, fields: &Fields, node: &Node) -> Result<PartBody> {
    let window = Window {
        by: fields.optional("by", field_path)?,
        shape: shape(fields, node)?,
        grace: millis(fields.optional("grace", Node::duration)?.unwrap_or(DEFAULT_GRACE)),
        logic: logic(reader, fields, node)?,
        emit: fields.optional("emit", |node| node.one_of(EMITS))?.unwrap_or(Emit::Final),
    };
    let inputs = vec![reader.single_input(fields, node)?];
    Ok(PartBody { kind: Kind::Window(window), inputs, tables: table::listed(fields)? })
}

fn shape(fields: &Fields, node: &Node) -> Result<WindowShape> {
    let length = |name| fields.optional(name, |node| node.positive_duration().map(millis));
    let at = |name| fields.node(name).unwrap_or(node);
    match (length("size")?, length("gap")?) {
        (Some(_), Some(_)) => Err(at("gap").invalid("a window has `size` or `gap`, not both; remove one")),
        (None, None) => Err(node.invalid("a window needs `size`, such as `size: 5m`, or `gap` for sessions")),
        (None, Some(gap)) => {
            refuse_without(fields, "every", "`size` in place of `gap`")?;
            Ok(WindowShape::Session { gap })
        }
        (Some(size), None) => {
            let every = length("every")?.unwrap_or(size);
            let least_every = (size + MAX_OVERLAP - 1) / MAX_OVERLAP;
            if every > size {
                return Err(at("every")
                    .invalid("`every` is longer than `size`, so some messages would be in no window; shorten it"));
            }
            if every < least_every {
                return Err(at("every").invalid(format_args!(
                    "more than {MAX_OVERLAP} windows would overlap; write an `every` of at least {least_every}ms"
                )));
            }
            Ok(WindowShape::Fixed { size, every })
        }
    }
}

fn logic(reader: &PartReader, fields: &Fields, node: &Node) -> Result<WindowLogic> {
    match (fields.node("compute"), fields.node("reducer"), fields.node("component")) {
        (Some(_), None, None) => {
            refuse_without(fields, "settings", "a `reducer` or a `component`")?;
            Ok(WindowLogic::Compute(fields.required("compute", compute)?))
        }
        (None, Some(reducer), None) => Ok(WindowLogic::Reducer(reader.reducer(reducer, "message", fields)?)),
        (None, None, Some(component)) => Ok(WindowLogic::Reducer(reader.component(component, fields)?)),
        (None, None, None) => {
            Err(node
                .invalid("a window needs `compute`, such as `compute: { n: count }`, or a `reducer` or a `component`"))
        }
        (_, _, Some(second)) | (_, Some(second), _) => {
            Err(second.invalid("a window has only one of `compute`, `reducer` and `component`; remove the others"))
        }
    }
}

fn compute(node: &Node) -> Result<Vec<Computed>> {
    let entries = node.entries()?;
    if !(1..=MAX_COMPUTED).contains(&entries.len()) {
        return Err(node.invalid(format_args!("`compute` needs 1 to {MAX_COMPUTED} entries, such as `n: count`")));
    }
    entries.iter().map(|(name, entry)| computed(name, entry)).collect()
}

/// `node` is `count`, or such as `{ sum: $amount }`.
fn computed(name: &str, node: &Node) -> Result<Computed> {
    let (function, field) = match (node.text(), node.entries()) {
        (Ok(function), _) => (Function::named(function), None),
        (_, Ok([(function, field)])) => (Function::named(function), Some(field_path(field)?)),
        _ => (None, None),
    };
    match function {
        Some(function) if field.is_some() || function == Function::Count => {
            Ok(Computed { name: name.into(), function, field })
        }
        Some(function) => {
            let function = function.name();
            Err(node.invalid(format_args!("`{function}` needs a field; write one like `{{ {function}: $amount }}`")))
        }
        None => {
            let functions = Function::ALL.map(Function::name).join(", ");
            Err(node.invalid(format_args!(
                "`{name}` must be `count`, or one of {functions} with a field, like `{{ sum: $amount }}`"
            )))
        }
    }
}
