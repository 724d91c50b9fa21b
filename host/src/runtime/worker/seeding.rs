//! Begins the state of partitions that have none. An aggregate's first looks for earlier states.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Surroundings;
use super::holding::Holding;
use super::stage::StageState;
use super::task::{Task, TaskState};
use crate::kafka::{Broker, Failure, Result};
use crate::message::Bounds;
use crate::message::{Incoming, Partition, TopicId};
use crate::parts::bootstrap::PublishedState;
use crate::parts::{Role, partition_of};
use crate::state::StateStore;

#[derive(Default)]
pub struct Seeding {
    /// The tasks that are being seeded.
    fresh: Vec<Partition>,
    /// The partition of their aggregate's topic that is being read, and what is left of it.
    place: Option<(i32, Range<i64>)>,
}

impl Seeding {
    /// Loading a state twice does no harm.
    pub fn start_over(&mut self, tasks: &mut BTreeMap<Partition, Task>) {
        let fresh = tasks.values_mut().filter(|task| matches!(task.state, TaskState::Seeding));
        fresh.flat_map(|task| &mut task.holding).for_each(Holding::discard);
        self.place = None;
    }

    /// Writes a little to the stores of these tasks of one stage. Says whether they are now begun.
    pub fn step(
        &mut self,
        state: &StageState,
        fresh: &[Partition],
        tasks: &mut BTreeMap<Partition, Task>,
        broker: &mut impl Broker,
        around: &Surroundings,
    ) -> Result<bool> {
        if self.fresh != fresh {
            (self.fresh, self.place) = (fresh.to_vec(), None);
        }
        let own = tasks.iter_mut().filter(|(partition, _)| fresh.contains(partition));
        let mut stores: BTreeMap<_, _> = own
            .filter_map(|(partition, task)| Some((partition.number, task.holding.as_mut()?.store.as_mut()?)))
            .collect();
        let partitions = broker.topic_info()[state.changelog.0].partitions;
        if let Role::Changelog { earlier: Some((topic, may_load)), .. } = around.topology.topic(state.changelog).role
            && let Some(records) = self.read(topic, broker, around)?
        {
            return load(records, (topic, may_load), (&mut stores, partitions), around).map(|()| false);
        }
        stores.into_values().for_each(|store| store.begin(partitions.into()));
        Ok(true)
    }

    /// The next records of an aggregate's topic, until all of it is read.
    fn read(
        &mut self,
        topic: TopicId,
        broker: &mut impl Broker,
        around: &Surroundings,
    ) -> Result<Option<Vec<Incoming>>> {
        loop {
            let number = match self.place.take() {
                Some((number, left)) if !left.is_empty() => {
                    let batch = broker.read(Partition { topic, number }, left.start)?;
                    self.place = Some((number, batch.next..left.end));
                    return Ok(Some(batch.records));
                }
                done => done.map_or(0, |(number, _)| number + 1),
            };
            if number == broker.topic_info()[topic.0].partitions {
                return Ok(None);
            }
            let place = around.topology.place(Partition { topic, number });
            self.place = Some((number, broker.inspector().offset_ranges(&[place])?.remove(0)));
        }
    }
}

/// `stores` are some of the state's `partitions`, by their numbers.
fn load(
    records: Vec<Incoming>,
    (topic, may_load): (TopicId, bool),
    (stores, partitions): (&mut BTreeMap<i32, &mut StateStore>, i32),
    around: &Surroundings,
) -> Result<()> {
    let name = &around.topology.topic(topic).name;
    let refusal = || {
        let advice = "set `bootstrap: true` on the part to load the latest ones, or a `stateVersion` to start empty";
        Failure::Fatal(format!(
            "{name} has states that weir knows nothing of, so it will not start from none; {advice}"
        ))
    };
    for Incoming { offset, record } in records {
        match PublishedState::read(&record, Bounds { size: around.topology.message_size, depth: 512 }) {
            Err(_) if !may_load => return Err(refusal()),
            Err(cause) => {
                around.logger.warning(format_args!("the record at offset {offset} of {name} is not loaded: {cause}"))
            }
            Ok(published) => match stores.get_mut(&partition_of(published.id.as_bytes(), partitions)) {
                Some(store) if may_load => published.load(store)?,
                Some(_) => return Err(refusal()),
                None => {}
            },
        }
    }
    Ok(())
}
