//! Checks how an application's parts read each other, and orders them.

use std::collections::HashMap;

use super::model::{AggregateTopic, Input, Kind, Part, Source};
use super::sort::{self, Cycle};
use crate::document::{Invalid, Result, suggestion};

/// What a name in `fromStream` stands for.
enum Target {
    /// The output of a part, or one of an aggregate's topics.
    Readable(Source),
    /// An aggregate itself, which has no output of its own.
    Aggregate,
    Table,
}

/// Puts each part after the ones that it reads, and turns an aggregate's streams into their topics.
pub fn order(mut parts: Vec<Part>) -> Result<Vec<Part>> {
    let targets = targets_by_name(&parts)?;
    for input in parts.iter_mut().flat_map(|part| &mut part.inputs) {
        resolve_stream(input, &targets)?;
    }

    let sorted = sort::topological(&upstream_indexes(&parts)).map_err(|cycle| cycle_error(&parts, &cycle))?;
    Ok(sorted.into_iter().map(|index| parts[index].clone()).collect())
}

fn targets_by_name(parts: &[Part]) -> Result<HashMap<String, Target>> {
    let mut targets = HashMap::new();
    for part in parts {
        for (name, target) in names_declared_by(part) {
            if targets.contains_key(&name) {
                return Err(part.at.invalid(format_args!("two parts or streams are named `{name}`")));
            }
            targets.insert(name, target);
        }
    }
    Ok(targets)
}

fn names_declared_by(part: &Part) -> Vec<(String, Target)> {
    if matches!(part.kind, Kind::Table(_)) {
        return vec![(part.name.clone(), Target::Table)];
    }
    let Kind::Aggregate(aggregate) = &part.kind else {
        return vec![(part.name.clone(), Target::Readable(Source::Stream(part.name.clone())))];
    };
    let mut names = vec![(part.name.clone(), Target::Aggregate)];
    for (purpose, topic) in AggregateTopic::ALL.iter().zip(&aggregate.topics) {
        names.push((purpose.stream(&aggregate.aggregate_type), Target::Readable(Source::Topic(topic.clone()))));
    }
    names
}

fn resolve_stream(input: &mut Input, targets: &HashMap<String, Target>) -> Result<()> {
    let Source::Stream(name) = &input.source else { return Ok(()) };
    match targets.get(name) {
        Some(Target::Readable(source)) => {
            input.source = source.clone();
            Ok(())
        }
        Some(Target::Aggregate) => {
            let advice = "read one of its streams, such as `<aggregateType>-event`";
            Err(input.at.invalid(format_args!("`{name}` is an aggregate; {advice}")))
        }
        Some(Target::Table) => {
            let advice = format_args!("join with `right: {{ table: {name} }}`, or list it in `tables`");
            Err(input.at.invalid(format_args!("`{name}` is a table, which has no stream; {advice}")))
        }
        None => {
            let advice = suggestion(name, targets.keys().map(String::as_str)).unwrap_or_default();
            Err(input.at.invalid(format_args!("no part makes the stream `{name}`{advice}")))
        }
    }
}

/// For each part, the indexes of the parts that it reads. Every stream must have been resolved.
fn upstream_indexes(parts: &[Part]) -> Vec<Vec<usize>> {
    let indexes: HashMap<_, _> = parts.iter().enumerate().map(|(index, part)| (&part.name, index)).collect();
    parts.iter().map(|part| upstream_names(part).map(|name| indexes[name]).collect()).collect()
}

fn upstream_names(part: &Part) -> impl Iterator<Item = &String> {
    part.inputs.iter().filter_map(|input| match &input.source {
        Source::Stream(name) => Some(name),
        Source::Topic(_) => None,
    })
}

fn cycle_error(parts: &[Part], Cycle(cycle): &Cycle) -> Invalid {
    let names: Vec<_> = cycle.iter().map(|&index| parts[index].name.as_str()).collect();
    let names = names.join(" reads ");
    parts[cycle[0]].at.invalid(format_args!("the parts form a cycle: {names}; go through a topic to break it"))
}
