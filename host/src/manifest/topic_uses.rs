//! Checks the entries of `topics` against the parts that read and write those topics.

use std::collections::HashSet;

use super::model::{Kind, Part};
use super::topics::{DataFormat, TopicSpec};
use crate::document::{Result, suggestion};

pub fn check(topics: &[TopicSpec], parts: &[Part]) -> Result<()> {
    let used = || parts.iter().flat_map(|part| part.input_topics().chain(part.output_topics()));
    let mut described = HashSet::new();
    for topic in topics {
        // Parameters can make two names the same.
        if !described.insert(&topic.name) {
            return Err(topic.at.invalid(format_args!("the topic `{}` is described twice", topic.name)));
        }
        if !used().any(|name| name == topic.name) {
            let advice = suggestion(&topic.name, used()).unwrap_or_default();
            return Err(topic.at.invalid(format_args!("no part reads or writes the topic `{}`{advice}", topic.name)));
        }
        for part in parts.iter().filter(|part| part.output_topics().contains(&topic.name.as_str())) {
            check_writer(topic, part)?;
        }
    }
    Ok(())
}

fn check_writer(topic: &TopicSpec, part: &Part) -> Result<()> {
    let format = topic.value.as_ref().map(|value| value.format);
    if part.to_string && format.is_some_and(|format| format != DataFormat::Json) {
        let problem = format_args!("`toString` writes JSON, and `{}` has another `format`; remove one", topic.name);
        return Err(part.at.invalid(problem));
    }

    // A schema would drop `_id` and `_seq`, which the aggregate's readers and its bootstrap go by.
    let keeps_every_field = matches!(format, None | Some(DataFormat::Json | DataFormat::CborGzip));
    if matches!(part.kind, Kind::Aggregate(_)) && (!keeps_every_field || topic.key.is_some()) {
        return Err(topic.at.invalid(format_args!(
            "the aggregate `{}` writes only json or cbor-gzip, with its own keys; \
             add a stream that copies `{}` to a topic in this format",
            part.name, topic.name
        )));
    }
    Ok(())
}
