//! Tables on a broker with transactions, compaction and topics that change.

use std::time::Duration;

use rdkafka::producer::Producer;
use weir_tests::kafka::Sender;
use weir_tests::nodes::Controller;
use weir_tests::*;

const TIMEOUT: Duration = Duration::from_secs(60);

/// An application that pairs payments with customers, or with `null`. `table_fields` are added to its table.
fn rig(partitions: i32, table_fields: &str) -> Rig {
    let rig = Rig::real();
    rig.topics(&["payments", "out"], partitions).application("app", &manifest(table_fields));
    create_customers(&rig, partitions);
    rig
}

fn manifest(table_fields: &str) -> String {
    format!(
        "guarantee: exactly-once
         parts:
           - {{ type: table, name: customers, fromTopic: customers@, {table_fields} }}
           - type: join
             name: j
             kind: left
             left: {{ fromTopic: payments@, on: $customer }}
             right: {{ table: customers }}
             toTopic: out@"
    )
}

/// Records can be deleted only where the policy has `delete`.
fn create_customers(rig: &Rig, partitions: i32) {
    rig.kafka.create(&[rig.name("customers")], partitions, &[("cleanup.policy", "compact,delete")]);
}

fn customer(number: usize) -> Value {
    json!({"_id": format!("c{number}"), "name": format!("Customer {number}"), "address": "x".repeat(100)})
}

fn payment(number: usize) -> Value {
    json!({"customer": format!("c{number}")})
}

fn deletion(number: usize) -> Record {
    Record { key: Some(format!("c{number}").into()), ..Record::default() }
}

/// Sends a payment for each customer, and says which of them are found.
fn found<const N: usize>(rig: &Rig, numbers: [usize; N]) -> [bool; N] {
    let round = uuid();
    rig.send("payments", numbers.map(|number| json!({"customer": format!("c{number}"), "round": round})));
    let pairs = || Vec::from_iter(rig.read("out").iter().map(Record::json).filter(|it| it["left"]["round"] == round));
    let pairs = until(pairs, |pairs| pairs.len() == N);
    numbers.map(|number| pairs.iter().any(|pair| pair["right"] == customer(number)))
}

fn transactional_sender(rig: &Rig, name: &str) -> Sender {
    let sender = rig.kafka.producer(&[("transactional.id", &rig.name(name)), ("transaction.timeout.ms", "600000")]);
    sender.0.init_transactions(TIMEOUT).unwrap();
    sender
}

fn begin_with(sender: &Sender, rig: &Rig, number: usize) {
    sender.0.begin_transaction().unwrap();
    sender.send(&rig.name("customers"), [customer(number)]);
}

#[test]
fn a_backlog_of_payments_misses_no_customer_and_finds_none_that_is_deleted() {
    let (customers, payments) = (size(120_000, 1_000_000), size(20_000, 1_000_000));
    let is_deleted = |number: usize| number.is_multiple_of(7);
    // The last customers are paid for first, so that a table which is still loading would lack them.
    let paid_for = || (0..customers).rev().step_by(customers / payments);

    let rig = rig(4, "");
    rig.configure("kafka.num.stream.threads = 2");
    rig.send("customers", (0..customers).map(customer)).send("payments", paid_for().map(payment));
    let host = rig.send("customers", (0..customers).filter(|&number| is_deleted(number)).map(deletion)).run();

    let unmatched = paid_for().filter(|&number| is_deleted(number)).count();
    let of_table = [("customers.put", customers), ("customers.delete", customers.div_ceil(7))];
    let of_join = [("j.left.in", payments), ("j.left.out", payments - unmatched), ("j.left.unmatched", unmatched)];
    host.counted("app", &[&of_table[..], &of_join].concat());
    for pair in rig.records("out", payments).iter().map(Record::json) {
        let number = pair["_id"].as_str().unwrap()[1..].parse().unwrap();
        assert_eq!(pair["right"], if is_deleted(number) { Value::Null } else { customer(number) });
    }
    assert!(host.peak_memory() < 400 << 20, "{} MB", host.peak_memory() >> 20);
}

#[test]
fn a_customer_that_is_written_just_before_a_payment_is_found() {
    let rounds = size(120, 10_000);
    let rig = rig(3, "");
    let host = rig.configure("kafka.num.stream.threads = 2").run();
    host.reaches("app", "running");

    let plain = rig.kafka.producer(&[("linger.ms", "0")]);
    let transactional = transactional_sender(&rig, "writer");
    for number in 0..rounds {
        if number % 6 == 0 {
            // Its marker may well be written after the payment.
            begin_with(&transactional, &rig, number);
            transactional.0.commit_transaction(TIMEOUT).unwrap();
        } else {
            plain.send(&rig.name("customers"), [customer(number)]);
        }
        plain.send(&rig.name("payments"), [payment(number)]);
    }
    let missed = rig.values("out", rounds).into_iter().filter(|pair| pair["right"].is_null());
    assert_eq!(Vec::from_iter(missed), Vec::<Value>::new());
}

#[test]
fn a_row_behind_an_open_transaction_is_waited_for_in_plain_sight_and_an_aborted_one_is_not_found() {
    let rig = rig(1, "");
    // A worker that blocked on its table would lose its partitions.
    let host = rig.configure("kafka.max.poll.interval.ms = 6000\nkafka.session.timeout.ms = 6000").run();
    assert_eq!(found(&rig, [1]), [false]);

    let [first, second] = ["first", "second"].map(|name| transactional_sender(&rig, name));
    begin_with(&first, &rig, 1);
    rig.send("customers", [customer(2)]).send("payments", [payment(1), payment(2)]);
    host.reaches("app", "waiting");
    let status = until(|| rig.status()["applications"][0].take(), |status| status["state"] == "waiting");
    assert_has(status["lastError"].as_str().unwrap(), &["the table `customers`", "offset 0", "open transaction"]);

    // One that opens after the payments were fetched does not hold them back.
    begin_with(&second, &rig, 3);
    std::thread::sleep(Duration::from_secs(4));
    first.abort();
    assert_eq!(field(&rig.values("out", 3)[1..], "right"), json!([null, customer(2)]));

    rig.send("payments", [payment(3)]);
    host.reaches("app", "waiting");
    assert!(!host.stop().contains("has lost its partitions"));
    second.0.commit_transaction(TIMEOUT).unwrap();
    let _host = rig.run();
    assert_eq!(rig.values("out", 4)[3]["right"], customer(3));
}

#[test]
fn with_staleness_lookups_go_on_beside_an_open_transaction() {
    let rig = rig(1, "staleness: 1h");
    let _host = rig.send("customers", [customer(1)]).run();
    assert_eq!(found(&rig, [1]), [true]);

    let sender = transactional_sender(&rig, "writer");
    begin_with(&sender, &rig, 2);
    assert_eq!(found(&rig, [1, 2]), [true, false]);
    sender.0.commit_transaction(TIMEOUT).unwrap();
    until_equal(|| found(&rig, [2]), [true]);
}

#[test]
fn a_table_goes_on_after_a_restart_and_is_loaded_anew_once_it_has_missed_records() {
    let rig = rig(1, "");
    rig.configure("kafka.session.timeout.ms = 6000");
    let host = rig.send("customers", (0..100).map(customer)).run();
    assert_eq!(found(&rig, [0]), [true]);
    assert_eq!(found(rig.send("customers", [customer(100)]), [100]), [true]);
    host.stop();

    let host = rig.send("customers", [customer(101).into(), deletion(1)]).run();
    assert_eq!(found(&rig, [0, 1, 100, 101]), [true, false, true, true]);
    let counts = host.counts("app");
    assert_eq!([counts["customers.put"], counts["customers.delete"]], [1, 1]);
    assert_eq!(found(rig.send("customers", [deletion(2)]), [2]), [false]);
    host.kill();

    let host = rig.run();
    assert_eq!(found(&rig, [0, 1, 2, 101]), [true, false, false, true]);
    assert!(!host.stop().contains("loads all of"));

    rig.send("customers", [deletion(3), customer(102).into()]).kafka.truncate(&rig.name("customers"), 105);
    let host = rig.run();
    assert_eq!(found(&rig, [0, 3, 102]), [false, false, true]);
    host.says(&["is loaded anew, since Kafka has deleted records"]);
}

#[test]
fn a_table_waits_for_its_topic_and_follows_it_when_it_grows_or_is_made_again() {
    let rig = Rig::real();
    rig.topics(&["payments", "out"], 1).application("app", &manifest(""));
    rig.weir(&["deploy", "apps/app"]).failed(1, &["is refused", "do not exist", &rig.name("customers")]);
    let host = rig.run();
    let is_missing = ["the table `customers` is not up to date", "do not exist", &rig.name("customers")];
    host.reaches("app", "waiting").says(&is_missing);
    create_customers(&rig, 1);
    assert_eq!(found(rig.send("customers", [customer(1)]), [1]), [true]);

    rig.kafka.grow(&rig.name("customers"), 2);
    rig.send("customers", [Record { partition: Some(1), ..customer(2).into() }]);
    assert_eq!(found(&rig, [1, 2]), [true, true]);

    rig.kafka.delete(&rig.name("customers"));
    create_customers(&rig, 2);
    assert_eq!(found(rig.send("customers", (3..20).map(customer)), [1, 2, 3, 19]), [false, false, true, true]);
    host.says(&["is loaded anew, since its topic was deleted and made again"]);
}

#[test]
fn a_new_load_has_the_latest_of_each_key_that_has_moved_to_another_partition() {
    let rig = rig(2, "");
    let in_partition = |partition, record: Record| Record { partition: Some(partition), ..record };
    let outdated = |number| Record::from(json!({"_id": format!("c{number}"), "name": "Outdated"}));
    // The keys move in both directions, so either order of reading meets an old record last.
    let before = [(0, outdated(1)), (1, outdated(2)), (0, customer(3).into()), (1, customer(4).into())];
    rig.send("customers", before.map(|(partition, record)| in_partition(partition, record)));
    let after = [(1, customer(1).into()), (0, customer(2).into()), (1, deletion(3)), (0, deletion(4))];
    rig.send("customers", after.map(|(partition, record)| in_partition(partition, record)));

    let _host = rig.run();
    assert_eq!(found(&rig, [1, 2, 3, 4]), [true, true, false, false]);
}

#[test]
fn an_application_finds_in_its_table_what_it_has_committed_to_that_topic() {
    let rig = rig(1, "");
    let writer = "\n           - { type: merge, name: m, fromTopics: [new@], toTopic: customers@ }";
    let _host = rig.topics(&["new"], 1).application("app", &(manifest("") + writer)).run();
    for number in 1..=5 {
        rig.send("new", [customer(number)]).records("customers", number);
        assert_eq!(found(&rig, [number]), [true]);
    }
}

#[test]
#[ignore = "it starts a cluster of its own, so `make soak` runs it"]
fn a_table_goes_on_when_its_broker_comes_back_at_another_address() {
    let controller = Controller::start(1);
    let [mut broker] = controller.brokers();
    let elsewhere = format!("127.0.0.1:{}", free_port());
    let mut rig = Rig::on(&format!("{},{elsewhere}", broker.address));
    create_customers(rig.topics(&["payments", "out"], 1).application("app", &manifest("")), 1);
    let host = rig.send("customers", [customer(1)]).run();
    assert_eq!(found(&rig, [1]), [true]);

    broker.halt();
    host.says(&["the table `customers` of app waits and tries again"]);
    broker.resume_at(&elsewhere);
    rig.kafka.0 = elsewhere;
    assert_eq!(found(rig.send("customers", [customer(2)]), [1, 2]), [true, true]);
    assert_eq!(host.counts("app")["customers.put"], 2);
}
