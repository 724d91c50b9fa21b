//! What a deployer can do by writing to its team's topic by hand.

use weir_tests::*;

use super::{PUPPET, deploy_stream, pass_through, start_host, status_of, two_teams};

const PAYMENTS_TOPIC: &str = "weir.team.payments.control";

fn keyed(key: String, value: impl Into<Vec<u8>>) -> Record {
    Record { key: Some(key.into()), ..Record::of(value) }
}

#[test]
fn whatever_a_deployer_writes_harms_only_its_team() {
    let rig = two_teams("");
    let host = start_host(&rig);
    let marked = |mark: usize| format!("{PUPPET}, settings: {{ mark: {mark} }}");
    deploy_stream(&rig, "payments", "");
    deploy_stream(&rig, "search", &marked(1));
    let earlier = rig.read("weir.team.search.control");
    deploy_stream(&rig, "search", &marked(2));
    pass_through(&rig, "search");

    // These would bring back the other team's first version, and make up instances.
    let genuine: Vec<_> = earlier.into_iter().chain(rig.read("weir.control")).filter(|it| it.value.is_some()).collect();
    rig.send(PAYMENTS_TOPIC, genuine.clone());
    host.says(&["`search` is not a name of the team payments"]);

    let mut random = fastrand::Rng::with_seed(17);
    let damaged = (0..2000).map(|_| {
        let mut record = random.choice(&genuine).unwrap().clone();
        let bytes = if random.bool() { &mut record.key } else { &mut record.value }.as_mut().unwrap();
        bytes.truncate(4096);
        let at = random.usize(..bytes.len());
        bytes[at] = *random.choice(b"019{}[]\"/-\xff").unwrap();
        record
    });
    rig.send(PAYMENTS_TOPIC, damaged.collect::<Vec<_>>());

    host.reset_peak_memory();
    let before = host.peak_memory();
    let deployment = genuine.iter().find(|it| it.key.as_ref().unwrap().starts_with(b"deployment/")).unwrap();
    let key = String::from_utf8(deployment.key.clone().unwrap()).unwrap();
    let named = |n: usize| key.replace("search", &format!("payments-{n}"));
    rig.send(PAYMENTS_TOPIC, (0..200).map(|n| keyed(named(n), json!({"id": "x".repeat(900_000)}).to_string())));
    rig.send(PAYMENTS_TOPIC, (0..20_000).map(|n| keyed(named(n), deployment.value.clone().unwrap())));
    until(|| host.metric("weir_control_ignored_total", &["team=\"payments\""]), |&ignored| ignored > 10_000);

    assert_eq!(pass_through(&rig, "search")["mark"], 2);
    deploy_stream(&rig, "search", &marked(3));
    assert_eq!(pass_through(&rig, "search")["mark"], 3);
    assert_eq!(status_of(&rig, "search")["state"], "running");
    assert_eq!(rig.status()["instances"].as_array().unwrap().len(), 1);
    assert_eq!(get(&host.url("/healthz")).0, 200);
    let grown = host.peak_memory() - before;
    assert!(grown < 128 << 20, "{grown}");

    // The topic does not keep a host from starting either.
    assert!(!host.stop().contains("panicked"));
    let _host = start_host(&rig);
    assert_eq!(pass_through(&rig, "search")["mark"], 3);
}

#[test]
fn a_batch_that_unpacks_to_too_much_harms_only_the_team_that_reads_it() {
    const BATCH_BYTES: usize = 120 << 20;
    let rig = two_teams("limits.hostMemory = 600MiB");
    let host = start_host(&rig);
    deploy_stream(&rig, "payments", "");
    host.reset_peak_memory();
    let before = host.peak_memory();

    for (codec, topic) in [("gzip", PAYMENTS_TOPIC), ("lz4", "payments-in")] {
        let sender = rig.kafka.producer(&[("compression.type", codec), ("message.max.bytes", "200000000")]);
        let value = format!("{{\"n\": 1{}}}", " ".repeat(BATCH_BYTES));
        sender.send(&rig.name(topic), [keyed("large".into(), value)]);
    }
    host.says(&["keepalive", "codec 0x1", "limits.hostMemory", "team=payments"]);
    host.says(&["codec 0x3", "limits.hostMemory", "team=payments"]);
    host.reaches("payments", "waiting");

    deploy_stream(&rig, "search", "");
    pass_through(&rig, "search");
    let grown = host.peak_memory() - before;
    assert!(grown < BATCH_BYTES / 2, "{grown}");

    // A host with more memory finds the record, which is then too large for a message.
    host.stop();
    let _host = start_host(rig.configure("limits.hostMemory = 2GiB"));
    until(|| rig.read("weir.payments.dead-letters").len(), |&count| count > 0);
}
