//! Paces the parts that have a `$throttle`. All workers of a host share what such a part may take in each second.
//!
//! A worker reserves a message for each record of a batch, and then settles by what has really entered the part. That
//! is less behind a filter. If it is more, the next seconds make up for it.

use parking_lot::Mutex;

use super::topic::Role;
use super::topology::{Input, Topology};
use crate::manifest::Manifest;
use crate::message::TopicId;

pub struct Throttles(Vec<Throttle>);

struct Throttle {
    part: usize,
    /// The topics whose records reach the part with no other topic between.
    topics: Vec<TopicId>,
    per_second: i64,
    allowance: Mutex<Allowance>,
}

/// What is left in one second of the clock.
#[derive(Default)]
struct Allowance {
    second: i64,
    messages: i64,
}

impl Throttles {
    pub(super) fn new(manifest: &Manifest, topology: &Topology) -> Self {
        let throttles = manifest.parts.iter().enumerate().filter_map(|(index, part)| {
            let per_second = part.section()?.max_per_second? as i64;
            Some(Throttle {
                part: index,
                topics: topics_before(index, topology),
                per_second,
                allowance: Mutex::default(),
            })
        });
        Self(throttles.collect())
    }

    #[inline]
    pub(super) fn paces(&self, part: usize) -> bool {
        self.0.iter().any(|throttle| throttle.part == part)
    }

    /// Whether a topic's records reach a part with a `$throttle`.
    pub fn applies_to(&self, topic: TopicId) -> bool {
        self.after(topic).next().is_some()
    }

    /// Whether a topic's records must wait for a later second. `now` reads the clock, in milliseconds.
    pub fn is_exhausted(&self, topic: TopicId, now: impl Fn() -> i64) -> bool {
        self.after(topic).any(|throttle| throttle.left_at(now()) <= 0)
    }

    /// Says how many of so many records may be processed now.
    pub fn reserve(&self, topic: TopicId, records: usize, now: i64) -> usize {
        let reserved =
            self.after(topic).map(|throttle| throttle.left_at(now).max(0) as usize).fold(records, usize::min);
        self.after(topic).for_each(|throttle| throttle.allowance.lock().messages -= reserved as i64);
        reserved
    }

    /// Ends a reservation. `entered` has parts, each with a number of messages that it has taken.
    pub fn settle(&self, topic: TopicId, reserved: usize, entered: &[(usize, usize)]) {
        for throttle in self.after(topic) {
            let taken: usize = entered.iter().filter(|(part, _)| *part == throttle.part).map(|(_, count)| count).sum();
            let mut allowance = throttle.allowance.lock();
            allowance.messages = (allowance.messages + reserved as i64 - taken as i64).min(throttle.per_second);
        }
    }

    fn after(&self, topic: TopicId) -> impl Iterator<Item = &Throttle> {
        self.0.iter().filter(move |throttle| throttle.topics.contains(&topic))
    }
}

impl Throttle {
    fn left_at(&self, now: i64) -> i64 {
        let mut allowance = self.allowance.lock();
        let second = now.div_euclid(1000);
        let passed = second - allowance.second;
        // Another worker may have read the clock a moment later. A longer way back is the clock's own.
        if !matches!(passed, -1 | 0) {
            let earned = passed.max(1).saturating_mul(self.per_second);
            *allowance = Allowance { second, messages: allowance.messages.saturating_add(earned).min(self.per_second) };
        }
        allowance.messages
    }
}

fn topics_before(part: usize, topology: &Topology) -> Vec<TopicId> {
    let mut topics = Vec::new();
    let mut reached = vec![part];
    let mut next = 0;
    while let Some(&part) = reached.get(next) {
        next += 1;
        topics.extend(topology.ids().filter(|&id| topology.topic(id).role == Role::Replay { part }));
        for input in &topology.parts[part].inputs {
            match *input {
                Input::Topic(topic) => topics.push(topic),
                Input::Part(earlier) => match topology.parts[earlier].repartition {
                    Some(topic) => topics.push(topic),
                    None if reached.contains(&earlier) => {}
                    None => reached.push(earlier),
                },
            }
        }
    }
    topics
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_gets_its_rate_however_many_messages_a_record_gives() {
        const TOPIC: TopicId = TopicId(0);
        const SECONDS: i64 = 200;
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (per_second, most_per_record) = (random.i64(1..50), random.usize(1..4));
            let throttles =
                Throttles(vec![Throttle { part: 0, topics: vec![TOPIC], per_second, allowance: Mutex::default() }]);

            let mut total = 0;
            for now in (1000..=SECONDS * 1000).step_by(10) {
                let reserved = throttles.reserve(TOPIC, random.usize(1..20), now);
                let taken = random.usize(..=reserved * most_per_record);
                throttles.settle(TOPIC, reserved, &[(0, taken), (1, 1000)]);
                total += taken as i64;
                let overdraft = per_second * (most_per_record as i64 - 1);
                assert!(total <= now / 1000 * per_second + overdraft, "seed {seed}");
            }
            assert!(total >= (SECONDS - 1) * per_second, "seed {seed}");
        }
    }
}
