//! weir reads what Confluent's serializers write, and they read what it writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use weir_tests::*;

use super::counters::{Format, MESSAGE};
use super::peer::{Peer, datum};
use super::{DEAD_LETTERS, rig, subject};

/// One format's order, by the schema `order` in `schemas`, which refers to an address and through that to a country.
struct Case {
    format: Format,
    /// Each order as Python has it, and as a guest does.
    orders: [(Value, Value); 2],
    key_schema: &'static str,
    /// The settings with which weir writes by files.
    by_files: &'static str,
    /// The settings with which it writes by the subjects' latest schemas.
    by_subjects: &'static str,
}

fn schemas() -> PathBuf {
    repository().join("tests/tests/real/formats/schemas")
}

fn read_schema(name: &str) -> String {
    fs::read_to_string(schemas().join(name)).unwrap()
}

#[test]
fn avro_goes_both_ways() {
    let token = "93024f6a-2124-4819-953a-997cf941256f";
    let full = (
        json!({"number": 9007199254740993_i64, "note": "Blé 🚚", "address": {"city": "Ghent", "country": "BE"},
            "weights": [0.1, -2.5], "stock": {"nails": -3}, "seal": {"$bytes": "00ff10"},
            "total": {"$decimal": "-12.25"}, "token": {"$uuid": token}, "due": {"$date": "2031-04-09"},
            "placed_at": {"$timestamp": "2031-04-08T10:20:30.123000+00:00"}}),
        json!({"number": 9007199254740993_i64, "note": "Blé 🚚", "address": {"city": "Ghent", "country": "BE"},
            "weights": [0.1, -2.5], "stock": {"nails": -3}, "seal": "AP8Q",
            "total": -12.25, "token": token, "due": "2031-04-09", "placed_at": "2031-04-08T10:20:30.123Z"}),
    );
    let bare = (
        json!({"number": 0, "note": null, "address": {"city": "", "country": "NL"}, "weights": [], "stock": {},
            "seal": {"$bytes": ""}, "total": {"$decimal": "0.01"}, "token": {"$uuid": token},
            "due": {"$date": "1969-12-31"}, "placed_at": {"$timestamp": "1969-12-31T23:59:59.999000+00:00"}}),
        json!({"number": 0, "note": null, "address": {"city": "", "country": "NL"}, "weights": [], "stock": {},
            "seal": "", "total": 0.01, "token": token, "due": "1969-12-31", "placed_at": "1969-12-31T23:59:59.999Z"}),
    );
    exchange(Case {
        format: Format::Avro,
        orders: [full, bare],
        key_schema: "key.avsc",
        by_files: "schema: whole-order.avsc, keySchema: key.avsc",
        by_subjects: "",
    });
}

#[test]
fn protobuf_goes_both_ways() {
    exchange(protobuf_case());
}

fn protobuf_case() -> Case {
    let full = (
        json!({"number": "9007199254740993", "note": "Blé 🚚", "address": {"city": "Breda", "country": "NL"},
            "weights": [0.1, -2.5], "stock": {"nails": -3}, "seal": "AP8Q", "placed_at": "2031-04-08T10:20:30.123Z",
            "is_gift": true, "card": "debit"}),
        json!({"number": 9007199254740993_i64, "note": "Blé 🚚", "address": {"city": "Breda", "country": "NL"},
            "weights": [0.1, -2.5], "stock": {"nails": -3}, "seal": "AP8Q", "placed_at": "2031-04-08T10:20:30.123Z",
            "is_gift": true, "card": "debit"}),
    );
    let bare = (
        json!({"address": {}, "cash": 0}),
        json!({"number": 0, "address": {"city": "", "country": "BE"}, "weights": [], "stock": {}, "seal": "",
            "is_gift": false, "cash": 0}),
    );
    Case {
        format: Format::Protobuf,
        orders: [full, bare],
        key_schema: "order.proto",
        by_files: "schema: order.proto, message: shop.Order, keySchema: order.proto, keyMessage: shop.Key",
        by_subjects: "message: shop.Order, keyMessage: shop.Key",
    }
}

#[test]
fn json_schema_goes_both_ways() {
    let full = json!({"number": 9007199254740993_i64, "note": "Blé 🚚", "address": {"city": "Ghent", "country": "BE"},
        "weights": [0.1, -2.5]});
    let bare = json!({"number": 0, "note": null, "address": {"city": "", "country": "NL"}});
    exchange(Case {
        format: Format::JsonSchema,
        orders: [(full.clone(), full), (bare.clone(), bare)],
        key_schema: "key.json",
        by_files: "schema: order.json, keySchema: key.json",
        by_subjects: "",
    });
}

/// Python registers a Protobuf schema as a descriptor, and asks for weir's text in that form.
#[test]
fn confluent_s_serializers_work_with_the_registry_of_weir_dev() {
    let idle = Rig::embedded();
    let free_ports = ["--port", "0", "--registry-port", "0", "--console-port", "0"];
    let dev = Host::start(idle.stream("").command(&["dev", "apps"]).args(free_ports));
    let notice = dev.says(&["embedded schema registry"]);
    let registry = Registry::at(notice.split([' ', ',']).find(|word| word.starts_with("http://")).unwrap());
    exchange_through(Rig::real().configure(&registry.config()).topics(&["in", "out"], 1), &registry, protobuf_case());
}

fn exchange(case: Case) {
    let (rig, registry) = rig(1);
    exchange_through(&rig, &registry, case);
}

/// Python writes to `in`. weir writes that to `seen` as JSON, to `out` by files, and to `latest` by its subjects.
fn exchange_through(rig: &Rig, registry: &Registry, case: Case) {
    let peer = Peer(rig, registry);
    rig.topics(&["seen", "latest"], 1);

    let key = datum(&schemas().join(case.key_schema), "shop.Key", json!({"till": "west", "serial": 7}));
    let order_file = schemas().join(case.format.file("order"));
    let mut values = case.orders.clone().map(|(native, _)| datum(&order_file, "shop.Order", native)).to_vec();
    values.push(Value::Null);
    let records =
        |in_header| values.iter().map(|value| json!({"key": key, "value": value, "idInHeader": in_header})).collect();
    let inputs: Vec<Value> = [false, true].map::<_, Vec<_>>(records).concat();
    peer.produce("in", &inputs);
    // This registers that topic's subjects.
    peer.produce("latest", &inputs[..1]);
    assert_eq!(rig.read("in")[3].headers.len(), 2, "the ids are not in headers");

    let host = start_copying(rig, &case);

    let seen = rig.records("seen", inputs.len());
    let [(_, full), (_, bare)] = &case.orders;
    for (record, expected) in seen.iter().zip([full, bare, &Value::Null].into_iter().cycle()) {
        assert_eq!(&record.json(), expected);
        assert_eq!(record.key.as_deref(), Some(&br#"{"serial":7,"till":"west"}"#[..]));
        assert_eq!(record.headers, []);
    }

    let by_files = peer.consume("out", inputs.len());
    let mut by_subjects = peer.consume("latest", 1 + inputs.len());
    let own = by_subjects.remove(0);
    for (topic, outputs) in [("out", &by_files), ("latest", &by_subjects)] {
        for (output, input) in outputs.iter().zip(&inputs) {
            assert_eq!(output["key"]["data"], input["key"]["data"], "{topic}");
            assert_eq!(output["value"]["data"], input["value"]["data"], "{topic}");
            assert_eq!(output["value"].is_null(), input["value"].is_null(), "{topic}");
        }
        assert_eq!(outputs[0]["value"]["id"], registry.latest(&subject(rig, topic))["id"]);
        assert_eq!(outputs[0]["key"]["id"], registry.latest(&format!("{}-key", rig.name(topic)))["id"]);
    }
    assert_eq!(by_subjects[0], own);
    assert_eq!(rig.read(DEAD_LETTERS), []);
    host.stop();
}

fn start_copying(rig: &Rig, case: &Case) -> Host {
    for folder in ["", "shop"] {
        for entry in fs::read_dir(schemas().join(folder)).unwrap().map(Result::unwrap) {
            if let Ok(content) = fs::read(entry.path()) {
                rig.write(&format!("apps/app/./{folder}/{}", entry.file_name().display()), content);
            }
        }
    }
    // An Avro file must be self-contained.
    let address = read_schema("shop.Address.avsc").replace("\"shop.Country\"", &read_schema("shop.Country.avsc"));
    rig.write("apps/app/whole-order.avsc", read_schema("order.avsc").replace("\"shop.Address\"", &address));

    let Case { format, by_files, by_subjects, .. } = case;
    let formats = format!("format: {0}, keyFormat: {0}", format.name());
    let manifest = format!(
        "topics:
           in@: {{ {formats} }}
           out@: {{ {formats}, {by_files} }}
           latest@: {{ {formats}, {by_subjects} }}
           seen@: {{ format: json }}
         parts:
           - {{ type: stream, name: seen, fromTopic: in@, toTopic: seen@, jq: . }}
           - {{ type: stream, name: by-files, fromStream: seen, toTopic: out@ }}
           - {{ type: stream, name: by-subjects, fromTopic: in@, toTopic: latest@ }}"
    );
    rig.application("app", &manifest).run()
}

#[test]
fn a_key_under_two_schema_ids_reaches_one_state() {
    const USERS: usize = 20;

    let (rig, registry) = rig(4);
    // The second schema has the same fields in another order, so the bytes after the id differ too.
    let orders_of_fields = [["shop", "till"], ["till", "shop"]];
    let key_files = orders_of_fields.map(|strings| Format::Avro.write(&rig, &strings.join("-"), &strings));
    let fields = [json!({"name": "user", "type": "string"}), json!({"name": "amount", "type": "int"})];
    rig.write("visit.avsc", json!({"type": "record", "name": "Visit", "fields": fields}).to_string());
    let visit = |key_file, user: usize| {
        let key = datum(key_file, MESSAGE, json!({"shop": "a", "till": "b", "n": user}));
        json!({"key": key, "value": datum(&rig.path("visit.avsc"), "", json!({"user": user.to_string(), "amount": 1}))})
    };
    let visits: Vec<_> = key_files.iter().flat_map(|file| (0..USERS).map(move |user| visit(file, user))).collect();
    Peer(&rig, &registry).produce("in", &visits);

    let mut partitions = BTreeMap::<_, Vec<_>>::new();
    for record in rig.read("in") {
        partitions.entry(record.value).or_default().push(record.partition);
    }
    assert!(partitions.values().any(|pair| pair[0] != pair[1]), "the producer has parted no key");

    let manifest = "topics: { in@: { format: avro, keyFormat: avro } }
        parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@, stateful: true, component: keeper.wasm }]";
    let host = rig.application("app", manifest).run();
    let mut sums = BTreeMap::<_, Vec<_>>::new();
    for record in rig.records("out", 2 * USERS) {
        sums.entry(record.key.clone()).or_default().push(record.json()["sum"].as_u64().unwrap());
    }
    assert_eq!(Vec::from_iter(sums.into_values()), [[1, 2]; USERS]);
    host.stop();
}
