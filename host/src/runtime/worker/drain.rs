//! The progress of a worker's drain.

use crate::message::{Partition, TopicId};
use crate::parts::Topology;
use crate::runtime::worker_handle::DrainOrder;

/// A drain needs one pass for each topic, and these more, since a join may send a record to its own topic again.
const SPARE_PASSES: usize = 3;

/// A drain goes in passes. Each pass processes some topics up to the ends that they had when it began, which may put
/// more records in later ones.
pub struct Drain {
    /// The only topics that the worker still reads.
    pub topics: Vec<TopicId>,
    pub is_done: bool,
    /// Whether the drain is given up, so as not to wait for the group, a restore or the collector.
    pub is_optional: bool,
    /// For each partition, the offset that the current pass must reach.
    pub pass_ends: Vec<(Partition, i64)>,
    passes: usize,
}

impl Drain {
    pub fn new(order: &DrainOrder, topology: &Topology) -> Self {
        let topics: Vec<_> = order.topics.iter().filter_map(|name| topology.find(name)).collect();
        Self {
            is_done: topics.is_empty(),
            topics,
            is_optional: !order.is_for_change(),
            pass_ends: Vec::new(),
            passes: 0,
        }
    }

    /// Call it when the worker has been assigned other partitions.
    pub fn start_over(&mut self) {
        self.pass_ends = Vec::new();
        self.passes = 0;
    }

    /// Gives up all topics but this one. Says whether there were others.
    pub fn narrow_to(&mut self, topic: TopicId) -> bool {
        let had_others = self.topics != [topic];
        if had_others {
            self.topics = vec![topic];
            self.start_over();
        }
        had_others
    }

    pub fn begin_pass(&mut self, ends: Vec<(Partition, i64)>) {
        self.pass_ends = ends;
        self.passes += 1;
    }

    /// The passes are limited, since another host may write on. The last host to leave finishes the work.
    pub fn is_out_of_passes(&self) -> bool {
        self.passes > self.topics.len() + SPARE_PASSES
    }
}
