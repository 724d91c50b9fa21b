//! Checks how parts read each other, and orders them.

use std::collections::{HashMap, HashSet};

use super::{Kind, Part, Purpose, Source};
use crate::document::{Result, suggestion};

/// Puts each part after the ones that it reads, and turns an aggregate's streams into their topics.
pub fn order(mut parts: Vec<Part>) -> Result<Vec<Part>> {
    let streams = streams(&parts)?;
    for input in parts.iter_mut().flat_map(|part| &mut part.inputs) {
        let Source::Stream(name) = &input.source else { continue };
        input.source = match streams.get(name) {
            Some(Some(source)) => source.clone(),
            Some(None) => {
                let advice = "read one of its streams, such as `<aggregateType>-event`";
                return Err(input.at.invalid(format_args!("`{name}` is an aggregate; {advice}")));
            }
            None => {
                let advice = suggestion(name, streams.keys().map(String::as_str)).unwrap_or_default();
                return Err(input.at.invalid(format_args!("no part makes the stream `{name}`{advice}")));
            }
        };
    }

    let (mut ordered, mut placed) = (Vec::new(), HashSet::new());
    while !parts.is_empty() {
        let is_ready = |part: &Part| upstream(part).all(|name| placed.contains(name));
        let Some(ready) = parts.iter().position(is_ready) else { return Err(cycle(&parts)) };
        let part = parts.remove(ready);
        placed.insert(part.name.clone());
        ordered.push(part);
    }
    Ok(ordered)
}

/// What each name means to a part that reads it. An aggregate's own name means nothing.
fn streams(parts: &[Part]) -> Result<HashMap<String, Option<Source>>> {
    let mut streams = HashMap::new();
    for part in parts {
        let mut names = vec![(part.name.clone(), Some(Source::Stream(part.name.clone())))];
        if let Kind::Aggregate(aggregate) = &part.kind {
            names[0].1 = None;
            let topics = Purpose::ALL.iter().zip(&aggregate.topics);
            names.extend(topics.map(|(purpose, topic)| {
                (purpose.stream(&aggregate.aggregate_type), Some(Source::Topic(topic.clone())))
            }));
        }
        for (name, source) in names {
            if streams.insert(name.clone(), source).is_some() {
                return Err(part.at.invalid(format_args!("two parts or streams are named `{name}`")));
            }
        }
    }
    Ok(streams)
}

fn upstream(part: &Part) -> impl Iterator<Item = &String> {
    part.inputs.iter().filter_map(|input| match &input.source {
        Source::Stream(name) => Some(name),
        Source::Topic(_) => None,
    })
}

/// Every one of the `stuck` parts reads another of them, so a walk upstream comes round.
fn cycle(stuck: &[Part]) -> crate::document::Invalid {
    let mut walk = vec![&stuck[0]];
    while let Some(next) = upstream(walk[walk.len() - 1]).find_map(|name| stuck.iter().find(|part| part.name == *name))
    {
        let seen = walk.iter().position(|part| part.name == next.name);
        walk.push(next);
        if let Some(start) = seen {
            walk.drain(..start);
            break;
        }
    }
    let names: Vec<_> = walk.iter().map(|part| part.name.as_str()).collect();
    walk[0]
        .at
        .invalid(format_args!("the parts form a cycle: {}; go through a topic to break it", names.join(" reads ")))
}
