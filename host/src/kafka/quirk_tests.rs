//! Tests of the workarounds for librdkafka's quirks, where a client on a mock cluster can show them.
//!
//! docs/librdkafka.md lists the quirks, and names the test of each. The first two tests keep that list true.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey as Api, RDKafkaRespErr as ApiError};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::client::{Bound, GroupConsumer, KafkaConsumer, offsets};
use super::ffi::{self, EventKind};
use super::groups::GroupAdmin;
use super::{Commit, Failure, Kafka, Rebalance};
use crate::config::{Config, KafkaSettings};
use crate::layout::{CommittedBy, GroupOffset};
use crate::message::{Headers, Outgoing, Partition, Record, TopicId};
use crate::telemetry::Telemetry;

const QUIRK_LIST: &str = include_str!("../../../docs/librdkafka.md");

const TOPIC: &str = "in";
const GROUP: &str = "group";
const PARTITION: Partition = Partition { topic: TopicId(0), number: 0 };
const POLL_WAIT: Duration = Duration::from_millis(100);

/// A mock cluster of one broker, with one topic of one partition.
struct Cluster {
    kafka: Arc<Kafka>,
    mock: MockCluster<'static, DefaultProducerContext>,
}

impl Cluster {
    fn start() -> Self {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic(TOPIC, 1, 1).unwrap();
        let mut config = Config::load_with(None, &Default::default()).unwrap();
        config.kafka = KafkaSettings::for_broker(&mock.bootstrap_servers());
        let kafka = Kafka::new(&config, Telemetry::silent(&config).runtime_logger()).unwrap();
        Self { kafka, mock }
    }

    fn config(&self, settings: &[(&str, &str)]) -> ClientConfig {
        let mut config = self.kafka.standalone_config(GROUP, settings).unwrap();
        config.extend(settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        config
    }

    fn consumer(&self, settings: &[(&str, &str)]) -> KafkaConsumer {
        KafkaConsumer::new(&self.config(settings), vec![TOPIC.into()], &self.kafka.factory).unwrap()
    }

    /// A consumer that has joined the group, and has been given the partition.
    fn member(&self, settings: &[(&str, &str)]) -> KafkaConsumer {
        let mut consumer = self.consumer(settings);
        consumer.client().subscribe(&[TOPIC]).unwrap();
        let assignment = eventually(|| consumer.poll(POLL_WAIT).unwrap().rebalance);
        consumer.accept(&assignment).unwrap();
        consumer
    }
}

#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    (0..600).find_map(|_| attempt()).expect("it did not happen in 600 tries")
}

fn await_batch(consumer: &mut KafkaConsumer) {
    eventually(|| consumer.poll(POLL_WAIT).unwrap().batches.pop());
}

fn offset_list(offset: i64) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(TOPIC, 0, Offset::Offset(offset)).unwrap();
    list
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

#[test]
fn librdkafka_is_the_version_whose_quirks_are_listed() {
    let (_, version) = rdkafka::util::get_rdkafka_version();
    assert!(
        QUIRK_LIST.contains(&format!("librdkafka {version}")),
        "go through docs/librdkafka.md for {version}, and check the internal functions that ffi/unpacking.rs uses"
    );
}

#[test]
fn each_quirk_has_a_workaround_that_names_it_and_a_test() {
    // Cargo runs a test in its package's folder.
    let mut named_in_code = BTreeSet::new();
    for file in rust_files(Path::new("src")).iter().filter(|file| !file.ends_with("quirk_tests.rs")) {
        let source = std::fs::read_to_string(file).unwrap();
        named_in_code.extend(source.split("Quirk \"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()));
    }

    let mut listed = BTreeSet::new();
    for section in QUIRK_LIST.split("\n### ").skip(1) {
        let (title, body) = section.split_once('\n').unwrap();
        listed.insert(title.to_owned());

        let (_, link) = body.split_once("Test: [`").unwrap_or_else(|| panic!("{title} names no test"));
        let (test, link) = link.split_once("`](").unwrap();
        let (file, _) = link.split_once(')').unwrap();
        let source = std::fs::read_to_string(Path::new("../docs").join(file)).unwrap();
        assert!(source.contains(&format!("fn {test}() {{")), "{file} has no test {test}");
    }
    assert_eq!(listed, named_in_code);
}

#[test]
fn an_offset_that_is_out_of_range_breaks_a_consumer_that_may_not_reset_it() {
    let cluster = Cluster::start();
    let mut consumer = cluster.consumer(&[("auto.offset.reset", "error")]);
    consumer.accept_at(&[(PARTITION, 1000)]).unwrap();
    let failure = eventually(|| consumer.poll(POLL_WAIT).err());
    assert!(matches!(&failure, Failure::Broken(text) if text.contains("out of range")), "{failure:?}");
}

#[test]
fn a_partition_that_left_while_paused_is_read_when_it_comes_back() {
    let cluster = Cluster::start();
    let mut consumer = cluster.consumer(&[]);
    for _ in 0..2 {
        consumer.accept(&Rebalance::Assigned(vec![PARTITION])).unwrap();
        // This puts the pause in force.
        await_batch(&mut consumer);
        consumer.accept(&Rebalance::Revoked(vec![PARTITION])).unwrap();
    }
}

/// The two cross too rarely to wait for. So this holds a rebalance open, and finds both resumes in librdkafka's log.
#[test]
fn a_resume_is_repeated_while_a_rebalance_is_under_way() {
    let cluster = Cluster::start();
    let mut consumer = cluster.member(&[("debug", "topic")]);
    await_batch(&mut consumer);
    consumer.client().unsubscribe();
    let revocation = eventually(|| consumer.poll(POLL_WAIT).unwrap().rebalance);

    consumer.resume(&[PARTITION]).unwrap();
    let mut resumes = 0;
    while let Some(event) = consumer.queue().poll(Duration::ZERO) {
        if matches!(event.kind(), EventKind::Log { text, .. } if text.contains("[thrd:app]: Resume in [0]")) {
            resumes += 1;
        }
    }
    assert_eq!(resumes, 2);
    consumer.accept(&revocation).unwrap();
}

#[test]
fn a_consumer_closes_although_its_caller_has_not_answered_a_rebalance() {
    let cluster = Cluster::start();
    let settings = [("group.protocol", "classic"), ("partition.assignment.strategy", "range")];
    let mut consumer = GroupConsumer::new(&cluster.config(&settings), &cluster.kafka.factory).unwrap();
    let next_rebalance = |consumer: &GroupConsumer| {
        eventually(|| match consumer.queue.poll(POLL_WAIT)?.kind() {
            EventKind::Rebalance(rebalance) => Some(rebalance),
            _ => None,
        })
    };
    consumer.subscribe(&[TOPIC]).unwrap();
    assert!(next_rebalance(&consumer).is_assignment);
    consumer.answer_assignment(&offset_list(0)).unwrap();
    consumer.unsubscribe();
    let revocation = next_rebalance(&consumer);
    consumer.note_rebalance(revocation);

    let (has_closed, closed) = mpsc::channel();
    std::thread::spawn(move || {
        drop(consumer);
        has_closed.send(()).unwrap();
    });
    closed.recv_timeout(Duration::from_secs(60)).unwrap();
}

#[test]
fn a_commit_that_meets_a_rebalance_is_tried_again() {
    let cluster = Cluster::start();
    let consumer = cluster.member(&[]);
    cluster.mock.request_errors(Api::OffsetCommit, &[ApiError::RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS; 3]);

    let outcome = offsets::commit(consumer.client(), &offset_list(7)).unwrap();
    assert!(matches!(outcome, Commit::Done), "{outcome:?}");
    let committed = consumer.client().committed_offsets(offset_list(0), Duration::from_secs(60)).unwrap();
    assert_eq!(committed.elements()[0].offset(), Offset::Offset(7));
}

#[test]
fn a_consumer_without_a_member_id_gives_nothing_to_fence_by() {
    let cluster = Cluster::start();
    let outsider = cluster.consumer(&[]);
    assert!(outsider.client().group_metadata().is_some(), "librdkafka itself now refuses");
    assert!(offsets::fencing_metadata(outsider.client()).is_none());

    let member = cluster.member(&[]);
    assert!(offsets::fencing_metadata(member.client()).is_some());
}

#[test]
fn a_client_that_has_no_group_may_not_ask_a_coordinator() {
    let cluster = Cluster::start();
    cluster.mock.request_errors(Api::OffsetFetch, &[ApiError::RD_KAFKA_RESP_ERR_NOT_COORDINATOR]);
    let groupless = ffi::Queue::of(cluster.config(&[]).remove("group.id").create().unwrap());

    let answer = ffi::list_group_offsets(&groupless, GROUP, Some(&offset_list(0)), Duration::from_secs(60));
    assert!(matches!(&answer, Err(ffi::RequestError::Failed { text, .. }) if text.contains("group.id")), "{answer:?}");
}

#[test]
fn a_coordinator_that_is_found_after_the_wait_has_ended_does_no_harm() {
    let cluster = Cluster::start();
    let mut groups = GroupAdmin::default();
    cluster.kafka.connect().unwrap();

    let outage = [ApiError::RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE; 1000];
    cluster.mock.request_errors(Api::FindCoordinator, &outage);
    let failure = groups.offsets(&cluster.kafka, GROUP, &offset_list(0)).unwrap_err();
    assert!(failure.to_string().contains("Kafka does not answer"), "{failure}");

    cluster.mock.clear_request_errors(Api::FindCoordinator);
    // A client that still had the request would find the coordinator in this time, and abort the process.
    for _ in 0..20 {
        assert_eq!(groups.offsets(&cluster.kafka, GROUP, &offset_list(0)).unwrap().len(), 1);
        std::thread::sleep(POLL_WAIT);
    }
}

#[test]
fn offsets_are_listed_again_once_a_partition_has_a_leader() {
    let cluster = Cluster::start();
    let list_ends = || cluster.kafka.list_offsets(&offset_list(0), Bound::End);
    cluster.mock.partition_leader(TOPIC, 0, None).unwrap();
    // Held, so that another cannot get its address.
    let first_client = cluster.kafka.admin.lease();
    assert!(list_ends().is_err());

    cluster.mock.partition_leader(TOPIC, 0, Some(1)).unwrap();
    let ends = eventually(|| {
        std::thread::sleep(POLL_WAIT);
        list_ends().ok()
    });
    assert_eq!(ends[&(TOPIC.into(), 0)], 0);
    assert!(!std::ptr::eq(&*first_client, &*cluster.kafka.admin.lease()), "the client that failed is still in use");
}

#[test]
fn offset_metadata_that_is_not_utf_8_is_read_as_another_clients() {
    let cluster = Cluster::start();
    let consumer = cluster.member(&[]);
    let mut list = offset_list(7);
    list.elements()[0].set_metadata("four");
    ffi::overwrite_offset_metadata(&mut list, 0xff);
    consumer.client().commit(&list, CommitMode::Sync).unwrap();

    let raw = consumer.client().committed_offsets(offset_list(0), Duration::from_secs(60)).unwrap();
    assert_eq!(ffi::offset_metadata(&raw), [[0xff; 4]]);
    let read = offsets::committed(consumer.client(), &[(TOPIC.into(), 0)], Duration::from_secs(60)).unwrap();
    assert_eq!(read, Some(vec![Some(GroupOffset { offset: 7, committed_by: CommittedBy::None })]));
}

#[test]
fn a_header_name_is_read_up_to_its_first_zero_byte() {
    let cluster = Cluster::start();
    let header = |name: &'static [u8]| Headers::from_iter([(name, Some(&b"value"[..]))]);
    let mut producer = cluster.kafka.producer(&[TOPIC], 1 << 20).unwrap();
    let record = Record { headers: header(b"a\0b"), ..Record::default() };
    producer.send(&Outgoing { topic: PARTITION.topic, partition: None, record }).unwrap();
    producer.flush().unwrap();

    let mut reader = cluster.kafka.tail_reader(TOPIC).unwrap();
    reader.assign(&[(PARTITION, 0)]).unwrap();
    let read = eventually(|| reader.poll(POLL_WAIT).unwrap().pop()?.records.pop());
    assert_eq!(read.record.headers, header(b"a"));
}

#[test]
fn the_threads_of_a_client_count_for_the_application_that_made_it() {
    let cluster = Cluster::start();
    let config = Config::load_with(None, &Default::default()).unwrap();
    let account = Telemetry::silent(&config).metrics.account("app");
    let _member = account.clone().run(|| cluster.member(&[("fetch.wait.max.ms", "10")]));

    // This thread has left the account, so only the client's own can add to it.
    account.take_cpu_time();
    eventually(|| {
        std::thread::sleep(POLL_WAIT);
        Some(()).filter(|()| !account.take_cpu_time().is_zero())
    });
}
