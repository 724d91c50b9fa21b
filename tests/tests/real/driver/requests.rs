//! weir's clients ask no more of Kafka than their work needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rdkafka::types::RDKafkaApiKey as Api;
use weir_tests::*;

use super::KEEPER;
use super::proxy::{self, Frame};
use crate::changes::{assert_counts_to, visits};

/// Counts the requests of one kind that the clients of `app` make.
fn count_requests(rig: &Rig, api: Api) -> impl Fn() -> usize + use<> {
    const CLIENT_ID: &[u8] = b"weir-app";
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    proxy::interpose(rig, move |frame, bytes| {
        if frame == Frame::Request(api as i16) && bytes.windows(CLIENT_ID.len()).any(|window| window == CLIENT_ID) {
            counter.fetch_add(1, SeqCst);
        }
        true
    });
    move || count.load(SeqCst)
}

#[test]
fn a_consumer_leaves_time_between_its_fetches() {
    const MIN_INTERVAL: Duration = Duration::from_millis(4);
    const FETCHES: usize = 500;
    let rig = Rig::real();
    let fetches = count_requests(&rig, Api::Fetch);
    // The broker then answers at once, as it does under steady traffic.
    let _host = rig.configure("kafka.fetch.wait.max.ms = 0").stream("").run();
    until(&fetches, |&count| count > 0);

    let began = Instant::now();
    let count_before = fetches();
    let count = until(&fetches, |&count| count > count_before + FETCHES) - count_before;
    // The first of them may have been on its way already.
    assert!(began.elapsed() >= MIN_INTERVAL * (count as u32 - 2), "{count} in {:?}", began.elapsed());
}

#[test]
fn an_idle_workers_producer_is_closed_and_the_next_goes_on_exactly_once() {
    let rig = Rig::real();
    let producer_ids = count_requests(&rig, Api::InitProducerId);
    let host = rig.configure("kafka.producer.connections.max.idle.ms = 3000").stream(KEEPER).run();

    for round in 1..=3 {
        let ids_before = producer_ids();
        assert_counts_to(rig.send("in", visits(10)), "out", 10 * round);
        assert!(round == 1 || producer_ids() > ids_before);

        let busy_threads = host.footprint().threads;
        until(|| host.footprint().threads, |&threads| threads + 3 <= busy_threads);
    }
    assert!(!host.stop().contains("WARNING"));
}
