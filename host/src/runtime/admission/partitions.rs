//! Lists the partitions of topics.

use crate::kafka::{Failure, Inspect, Result, TopicDescription, describe_missing};
use crate::layout::TopicPartition;
use crate::parts::{Role, Topology};

pub fn partitions_of<'t>(name: &'t str, topic: &TopicDescription) -> impl Iterator<Item = TopicPartition> + use<'t> {
    (0..topic.partitions).map(|number| (name.to_owned(), number))
}

/// The partitions of the topics that the manifest reads. It fails while any topic that the manifest names is missing.
pub fn find_input_partitions(topology: &Topology, inspector: &mut dyn Inspect) -> Result<Vec<TopicPartition>> {
    let named_topics = topology.named_topics();
    let descriptions = inspector.describe(&named_topics)?;
    if let Some(reason) = describe_missing(&named_topics, &descriptions) {
        return Err(Failure::Broken(reason));
    }

    let inputs = topology.topics.iter().filter(|topic| topic.role == Role::Named && topic.is_read);
    Ok(inputs.flat_map(|topic| partitions_of(&topic.name, &descriptions[&*topic.name])).collect())
}
