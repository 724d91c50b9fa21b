//! The reasons to wait that both an admission and a running worker give.

use crate::parts::Topology;

pub const GRAPH_WAS_CHANGED: &str = "another host has changed its graph";
pub const HANGING_TRANSACTION_ADVICE: &str = "if it lasts, look for it with `kafka-transactions.sh find-hanging`";

/// Why the positions topic cannot be read to its end.
pub fn describe_undecided_positions(topology: &Topology) -> String {
    let topic = &topology.topic(topology.positions).name;
    format!("a transaction in {topic} is undecided; {HANGING_TRANSACTION_ADVICE}")
}
