//! Empties a part's state, with a tombstone for each key of its changelog.
//!
//! The topic stays, with its partitions, its settings and its ACLs. Local tables follow as they do any other change.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use bytes::Bytes;
use indicatif::ProgressBar;

use super::scanning::{ranges_of, scan};
use crate::kafka::{Kafka, KafkaProducer};
use crate::layout::StateDescriptor;
use crate::message::{Outgoing, Record, TopicId};
use crate::state::{Expiry, StateStore};

/// A transaction ends after so many of the changelog's records.
const RECORDS_PER_TRANSACTION: usize = 5000;
/// It remembers keys of about this size together, so that most get one tombstone and not one for each record.
const MAX_REMEMBERED_BYTES: usize = 32 << 20;
const BYTES_PER_KEY: usize = 64;

/// A changelog, with its id in the producer.
pub struct Changelog {
    pub name: String,
    pub id: TopicId,
    pub descriptor: StateDescriptor,
}

/// Commits as it goes, so no worker may run until it has ended. It can be done again.
pub fn clear(kafka: &Kafka, changelog: &Changelog, producer: &mut KafkaProducer, bar: &ProgressBar) -> Result<()> {
    let write = |producer: &mut KafkaProducer, partition, key: Bytes, value| {
        let record = Record { key: Some(key), value, ..Record::default() };
        producer.send(&Outgoing { topic: changelog.id, partition: Some(partition), record })
    };

    let ranges = ranges_of(kafka, &changelog.name, None)?;
    let (mut cleared, mut remembered_bytes, mut count) = (HashSet::new(), 0, 0);
    scan(kafka, &changelog.name, &ranges, bar, |partition, incoming| {
        if let Record { key: Some(key), value: Some(_), .. } = incoming.record
            && cleared.insert((partition, key.to_vec()))
        {
            remembered_bytes += BYTES_PER_KEY + key.len();
            write(producer, partition, key, None)?;
        }
        if remembered_bytes > MAX_REMEMBERED_BYTES {
            (cleared, remembered_bytes) = Default::default();
        }
        count += 1;
        if count % RECORDS_PER_TRANSACTION == 0 {
            producer.commit()?;
        }
        Ok(ControlFlow::Continue(()))
    })?;

    // A state that is begun is not taken for lost, and an aggregate does not look for earlier instances.
    let mut empty = StateStore::in_memory();
    empty.begin(ranges.len() as i64);
    empty.put(StateDescriptor::KEY.into(), &serde_json::to_vec(&changelog.descriptor)?, Expiry::NEVER);
    for (partition, _) in ranges {
        for (key, value) in empty.changes() {
            write(producer, partition, key.clone(), value.clone())?;
        }
    }
    Ok(producer.commit()?)
}
