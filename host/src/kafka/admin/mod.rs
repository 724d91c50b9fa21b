//! Questions to the cluster, and the clients that all share to ask them.

mod groups;
mod request;
mod topics;
mod trimming;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

pub use groups::{GroupAsker, GroupMember};
use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
pub(super) use request::ask;
pub use topics::{NewTopic, Refusal, Settings, TopicDescription};
pub use trimming::Trimming;

use super::events::Queue;
use super::retire::{Retiring, retire};
use super::troubles::Troubles;
use super::{Failure, PATIENCE, Result};

pub struct Admin {
    queues: [Queue; 2],
    client: AdminClient<DefaultClientContext>,
    /// Sees the offsets of open transactions.
    offsets: BaseConsumer,
    troubles: Arc<Troubles>,
    has_failed: AtomicBool,
    made: Instant,
}

/// Clients that have failed are replaced, since they keep to the addresses and leaders that they knew then.
pub struct SharedAdmin {
    config: ClientConfig,
    current: Mutex<Arc<Retiring<Admin>>>,
}

impl SharedAdmin {
    pub(super) fn new(config: ClientConfig, troubles: Arc<Troubles>) -> Result<Self> {
        Ok(Self { current: Mutex::new(Arc::new(Retiring::new(|| Admin::new(&config, troubles))?)), config })
    }

    /// For one question.
    pub fn lease(&self) -> Lease {
        let mut current = self.current.lock();
        // A fault that lasts must not cost new clients for each question.
        let is_due = current.has_failed.load(SeqCst) && current.made.elapsed() > PATIENCE / 2;
        let renewed = is_due.then(|| Retiring::new(|| Admin::new(&self.config, current.troubles.clone())));
        let replaced = renewed.and_then(Result::ok).map(|admin| std::mem::replace(&mut *current, Arc::new(admin)));
        let admin = current.clone();
        drop(current);
        replaced.into_iter().for_each(retire);
        Lease { admin, began: Instant::now() }
    }
}

pub struct Lease {
    admin: Arc<Retiring<Admin>>,
    began: Instant,
}

impl std::ops::Deref for Lease {
    type Target = Admin;

    fn deref(&self) -> &Admin {
        &self.admin
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A timer may go off a little early.
        if self.began.elapsed() > PATIENCE - Duration::from_millis(100) {
            self.admin.serve_events();
            self.admin.has_failed.store(true, SeqCst);
        }
    }
}

impl Admin {
    fn new(config: &ClientConfig, troubles: Arc<Troubles>) -> Result<Self> {
        let client: AdminClient<_> = config.create()?;
        let offsets: BaseConsumer = config.clone().set("isolation.level", "read_uncommitted").create()?;
        Ok(Self {
            queues: [Queue::of(client.inner()), Queue::of(offsets.client())],
            client,
            offsets,
            troubles,
            has_failed: AtomicBool::new(false),
            made: Instant::now(),
        })
    }

    pub fn serve_events(&self) {
        for queue in &self.queues {
            while let Some(event) = queue.next(Duration::ZERO) {
                // The request that met it fails too.
                let _ = self.troubles.hear(event.open());
            }
        }
    }

    pub fn unreachable(&self) -> Failure {
        self.serve_events();
        self.troubles.unreachable()
    }

    pub fn cluster_id(&self) -> Option<String> {
        self.client.inner().fetch_cluster_id(PATIENCE)
    }

    pub fn topic_names(&self) -> Result<Vec<(String, i32)>> {
        let metadata = self.client.inner().fetch_metadata(None, PATIENCE)?;
        Ok(metadata.topics().iter().map(|topic| (topic.name().to_owned(), topic.partitions().len() as i32)).collect())
    }

    /// Where each partition starts or ends.
    pub fn bounds(&self, partitions: &TopicPartitionList, which: Offset) -> Result<HashMap<(String, i32), i64>> {
        self.ask_for_bounds(partitions, which).inspect_err(|_| self.has_failed.store(true, SeqCst))
    }

    fn ask_for_bounds(&self, partitions: &TopicPartitionList, which: Offset) -> Result<HashMap<(String, i32), i64>> {
        let mut asked = partitions.clone();
        asked.set_all_offsets(which)?;
        let answered = if asked.count() > 0 { self.offsets.offsets_for_times(asked, PATIENCE)? } else { asked };
        let bound = |element: &rdkafka::topic_partition_list::TopicPartitionListElem| {
            element.error()?;
            let offset = match element.offset() {
                Offset::Offset(offset) => offset,
                // Nothing is as late as the time that was asked for.
                _ if matches!(which, Offset::Offset(_)) => i64::MAX,
                _ => return Err(Failure::Broken(format!("Kafka does not say where {} ends", element.topic()))),
            };
            Ok(((element.topic().to_owned(), element.partition()), offset))
        };
        answered.elements().iter().map(bound).collect()
    }
}
