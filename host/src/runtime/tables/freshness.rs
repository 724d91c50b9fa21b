//! Works out up to which moment a table has every committed row. It does no I/O.

use std::time::Instant;

/// With so many unreached checks, a new one replaces the latest. The older ones stay, so no lookup is starved.
const MAX_UNREACHED: usize = 64;

/// Where a table's topic ended. All that was committed before `asked_at` comes before these offsets.
#[derive(Clone)]
pub struct Check {
    pub asked_at: Instant,
    pub topic_id: u128,
    pub ends: Vec<i64>,
}

/// How far a table has read, and the checks that it has yet to reach.
#[derive(Default)]
pub struct Freshness {
    /// The table has every row that was committed before this. It is none until the table is loaded.
    pub as_of: Option<Instant>,
    topic_id: u128,
    offsets: Vec<i64>,
    /// From the oldest on. A lookup waits only for the first that serves it, and not for later transactions.
    unreached: Vec<Check>,
}

/// How far a table is from the oldest check that it has not reached.
#[derive(Clone, Copy, PartialEq)]
pub struct Lag {
    /// The offsets that are left, in all partitions together.
    pub offsets: u64,
    /// The first partition that has some, and the offset that it must read next.
    pub partition: usize,
    pub next_offset: i64,
}

impl Freshness {
    /// Call it when the table is emptied.
    pub fn start_over(&mut self) {
        self.as_of = None;
        self.offsets.clear();
    }

    /// Notes the offsets before which the table has all records.
    pub fn advance(&mut self, topic_id: u128, offsets: &[i64]) {
        self.topic_id = topic_id;
        offsets.clone_into(&mut self.offsets);
        self.settle();
    }

    pub fn add(&mut self, check: Check) {
        if self.last_asked_at() >= Some(check.asked_at) {
            return;
        }
        self.unreached.retain(|earlier| earlier.topic_id == check.topic_id && earlier.ends != check.ends);
        self.unreached.truncate(MAX_UNREACHED - 1);
        self.unreached.push(check);
        self.settle();
    }

    /// The moment up to which the table will be fresh with no further check.
    pub fn last_asked_at(&self) -> Option<Instant> {
        self.unreached.last().map(|check| check.asked_at).or(self.as_of)
    }

    /// Whether the topic has been made again, or has partitions that the table does not read.
    pub fn has_topic_changed(&self) -> bool {
        self.unreached.last().is_some_and(|check| !self.reads_all_of(check))
    }

    pub fn lag(&self) -> Option<Lag> {
        let check = self.unreached.first().filter(|check| self.reads_all_of(check))?;
        let left = || check.ends.iter().zip(&self.offsets).map(|(end, offset)| (end - offset).max(0) as u64);
        let partition = left().position(|left| left > 0)?;
        Some(Lag { offsets: left().sum(), partition, next_offset: self.offsets[partition] })
    }

    fn settle(&mut self) {
        if let Some(index) = self.unreached.iter().rposition(|check| self.has_reached(check)) {
            self.as_of = Some(self.unreached[index].asked_at);
            self.unreached.drain(..=index);
        }
    }

    fn has_reached(&self, check: &Check) -> bool {
        self.reads_all_of(check) && check.ends.iter().zip(&self.offsets).all(|(end, offset)| offset >= end)
    }

    fn reads_all_of(&self, check: &Check) -> bool {
        check.topic_id == self.topic_id && check.ends.len() <= self.offsets.len()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The topic grows, gains partitions and is made again, while the table lags and checks come in late.
    #[test]
    fn a_table_is_never_said_to_be_fresher_than_it_is_and_gets_fresh_in_the_end() {
        let start = Instant::now();
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut freshness = Freshness::default();
            let mut history = vec![Check { asked_at: start, topic_id: 1, ends: vec![0] }];
            let mut table = history[0].clone();
            for step in 1..200 {
                let mut topic =
                    Check { asked_at: start + Duration::from_secs(step), ..history.last().unwrap().clone() };
                let partition = random.usize(..topic.ends.len());
                match random.u8(..40) {
                    0 => topic = Check { topic_id: topic.topic_id + 1, ends: vec![0], ..topic },
                    1 => topic.ends.push(0),
                    2..15 => topic.ends[partition] += random.i64(1..4),
                    15..25 => {
                        freshness.add(history[random.usize(history.len().saturating_sub(3)..history.len())].clone())
                    }
                    _ if freshness.has_topic_changed() => reconnect(&mut freshness, &mut table, &topic),
                    _ if table.topic_id == topic.topic_id && partition < table.ends.len() => {
                        table.ends[partition] = random.i64(table.ends[partition]..=topic.ends[partition]);
                        freshness.advance(table.topic_id, &table.ends);
                    }
                    _ => {}
                }
                history.push(topic);

                if let Some(then) = history.iter().find(|topic| Some(topic.asked_at) == freshness.as_of) {
                    assert_eq!(then.topic_id, table.topic_id, "seed {seed}");
                    let has_all = |(index, end): (usize, &i64)| table.ends.get(index) >= Some(end);
                    assert!(then.ends.iter().enumerate().all(has_all), "seed {seed}");
                }
            }

            let topic = history.pop().unwrap();
            reconnect(&mut freshness, &mut table, &topic);
            freshness.advance(topic.topic_id, &topic.ends);
            assert!(freshness.as_of == Some(topic.asked_at) && freshness.lag().is_none(), "seed {seed}");
        }
    }

    fn reconnect(freshness: &mut Freshness, table: &mut Check, topic: &Check) {
        if table.topic_id != topic.topic_id {
            *table = Check { ends: Vec::new(), ..topic.clone() };
            freshness.start_over();
        }
        table.ends.resize(topic.ends.len(), 0);
        freshness.advance(table.topic_id, &table.ends);
        freshness.add(topic.clone());
    }

    #[test]
    fn a_table_that_is_always_behind_the_latest_check_still_gets_fresher() {
        let start = Instant::now();
        let at = |seconds: i64| start + Duration::from_secs(seconds as u64);
        // Past the limit on checks, some are dropped, and the table is said to be staler than it is.
        for (behind, oldest_as_of) in [(5, 995), (100, 800)] {
            let mut freshness = Freshness::default();
            for end in 1..=1000 {
                freshness.add(Check { asked_at: at(end), topic_id: 1, ends: vec![end] });
                freshness.advance(1, &[end - behind]);
                assert!(freshness.unreached.len() <= MAX_UNREACHED);
            }
            assert!(freshness.as_of >= Some(at(oldest_as_of)), "{behind}");
        }
    }
}
