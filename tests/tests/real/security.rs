//! TLS, SASL and ACLs, from configs as the Java client takes them.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use weir_tests::collector::Collector;
use weir_tests::load::numbered;
use weir_tests::nodes::Node;
use weir_tests::*;

fn jaas(module: &str, password: &str) -> String {
    format!(
        "sasl.jaas.config = \"org.apache.kafka.common.security.{module} required username=\\\"team\\\" password=\\\"{password}\\\";\""
    )
}

/// The listeners of [`secured_broker`], in the order of their addresses.
#[derive(Clone, Copy)]
enum Listener {
    Tls,
    MutualTls,
    Sasl,
}

/// Starts a broker with the certificates in `folder`, and returns it with the addresses of its secured listeners.
fn secured_broker(folder: &Path) -> (Node, Vec<String>) {
    let folder = folder.display();
    let scram = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;";
    let settings = format!(
        "ssl.keystore.type=PEM\nssl.keystore.location={folder}/own.pem\nssl.truststore.type=PEM\nssl.truststore.location={folder}/ca.crt\n\
         listener.name.mutual.ssl.client.auth=required\nsasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512\n\
         listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_team=\"secret-plain\";\n\
         listener.name.sasl.scram-sha-256.{scram}\nlistener.name.sasl.scram-sha-512.{scram}\n\
         authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\nsuper.users=User:ANONYMOUS;User:CN=own;User:team"
    );
    let users = [
        "256=[name=team,password=secret-scram]",
        "512=[name=team,password=secret-scram]",
        "512=[name=host,password=secret-scram]",
        "512=[name=viewer,password=secret-scram]",
    ];
    Node::alone(
        &[("TLS", "SSL"), ("MUTUAL", "SSL"), ("SASL", "SASL_SSL")],
        &[settings],
        &users.map(|user| format!("--add-scram SCRAM-SHA-{user}")).join(" "),
    )
}

fn authorities_come_from_the_config_the_environment_or_the_system(broker: &Node, addresses: &[String], folder: &Path) {
    let consume = |listener: Listener, more: &str, trusted: Option<&str>| {
        let rig = Rig::on(&broker.address);
        rig.topics(&["in"], 1).configure(&format!(
            "kafka {{\nbootstrap.servers = \"{}\"\nsecurity.protocol = SSL\n{more}\n}}",
            addresses[listener as usize]
        ));
        let mut command = rig.command(&["consume", &rig.name("in")]);
        command.env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
        Finished::of(command.envs(trusted.map(|file| ("SSL_CERT_FILE", folder.join(file)))), b"")
    };
    let [authority, certificate, key] = ["ca.crt", "own.crt", "own.key"]
        .map(|name| std::fs::read_to_string(folder.join(name)).unwrap().replace('\n', " "));
    let inline = format!(
        "ssl.truststore.certificates = {authority:?}\nssl.keystore {{ certificate.chain = {certificate:?}, key = {key:?} }}"
    );
    consume(Listener::MutualTls, &inline, None).succeeded();
    consume(Listener::Tls, "", Some("ca.crt")).succeeded();
}

#[test]
fn the_systems_authorities_are_trusted_if_none_are_named() {
    let rig = Rig::real();
    rig.configure("logLevel = FINEST\nkafka { security.protocol = SSL, debug = security }");
    let host = Host::start(rig.command(&["run"]).env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR"));
    // No broker here has a certificate from one of them, so librdkafka's word must do.
    host.says(&["Setting default CA certificate location", "\"/etc/"]);
}

#[test]
fn kafka_is_reached_over_tls_mutual_tls_and_sasl_and_the_listed_acls_are_enough() {
    let certificates = certificates();
    let (broker, addresses) = secured_broker(certificates.path());
    let folder = certificates.path().display();
    let secured = |listener: Listener, protocol: &str, more: &str| {
        let rig = Rig::on(&broker.address);
        rig.configure(&format!(
            "logLevel = FINEST\nkafka {{\nbootstrap.servers = \"{}\"\nsecurity.protocol = {protocol}\nssl.truststore.type = PEM\nssl.truststore.location = \"{folder}/ca.crt\"\n{more}\n}}",
            addresses[listener as usize]
        ));
        rig.stream("component: keeper.wasm, stateful: true").send("in", [json!({"user": "u", "amount": 1})]);
        rig
    };
    let scram =
        |bits, password| format!("sasl.mechanism = SCRAM-SHA-{bits}\n{}", jaas("scram.ScramLoginModule", password));
    let good = [
        secured(Listener::Tls, "SSL", ""),
        secured(
            Listener::MutualTls,
            "SSL",
            &format!("ssl.keystore {{ type = PKCS12, location = \"{folder}/own.p12\", password = secret-store }}"),
        ),
        secured(Listener::MutualTls, "SSL", &format!("ssl.keystore {{ type = PEM, location = \"{folder}/own.pem\" }}")),
        secured(
            Listener::Sasl,
            "SASL_SSL",
            &format!("sasl.mechanism = PLAIN\n{}", jaas("plain.PlainLoginModule", "secret-plain")),
        ),
        secured(Listener::Sasl, "SASL_SSL", &scram(256, "secret-scram")),
    ];
    for rig in &good {
        let host = rig.run();
        rig.records("out", 1);
        assert!(!host.stop().contains("secret-"));
    }
    for (rig, cause) in [
        (
            secured(Listener::Tls, "SSL", &format!("ssl.truststore.location = \"{folder}/stranger.crt\"")),
            "certificate verify failed",
        ),
        (secured(Listener::Sasl, "SASL_SSL", &scram(512, "secret-wrong")), "uthentication"),
    ] {
        assert!(!rig.weir(&["status"]).failed(1, &["Kafka does not answer", cause]).err.contains("secret-"));
    }
    secured(Listener::MutualTls, "SSL", "ssl.keystore.location = absent.p12")
        .weir(&["check", "apps"])
        .failed(2, &["application.conf", "absent.p12"]);

    authorities_come_from_the_config_the_environment_or_the_system(&broker, &addresses, certificates.path());

    let rig = secured(Listener::Sasl, "SASL_SSL", &scram(512, "secret-scram").replace("team", "host"));
    rig.kafka.create(&[rig.name("large"), rig.name("copy")], 1, &[("max.message.bytes", "8000000")]);
    rig.kafka.create(&[rig.name("compacted")], 1, &[("cleanup.policy", "compact")]);
    rig.trace().application(
        "copier",
        "parts:
          - { type: stream, name: roomy, fromTopic: large@, toTopic: copy@ }
          - { type: stream, name: strict, fromTopic: large@, toTopic: compacted@ }",
    );
    rig.topics(&["sums"], 1).application(
        "untrimmed",
        "guarantee: at-least-once
         parts: [{ type: stream, name: p, fromTopic: in@, toTopic: sums@, keyBy: $n }]",
    );
    let untrimmed = rig.name("weir.untrimmed.p.repartition");
    for row in rig.weir(&["check", "--topics", "apps"]).succeeded().out.lines() {
        let cells: Vec<_> = row.split_whitespace().collect();
        let operations = if cells[1] == untrimmed { cells[2].replace(",delete", "") } else { cells[2].into() };
        rig.kafka.allow("host", cells[0], cells[1], &operations);
    }
    let host = Host::start(&mut rig.command(&["run"]));
    until_equal(|| get(&host.url("/readyz")).0, 200);
    rig.weir(&["deploy", "apps"]).succeeded();
    rig.send("in", [numbered(0)]).records("weir.app.dead-letters", 1);
    rig.weir(&["replay", "app"]).succeeded();
    until(
        || rig.status(),
        |status| status["applications"][0]["lag"] == 0 && status["applications"][0]["state"] == "running",
    );
    rig.records("out", 1);

    // This user may not see the topics' settings, so the broker judges each record.
    let large = Record::of(json!({"padding": "x".repeat(2_000_000)}).to_string());
    let keyless = Record { key: None, ..Record::of("{}") };
    rig.send("large", [Record::of("{}"), keyless.clone(), keyless.clone(), large.clone()]);
    host.counted("copier", &[("roomy.in", 4), ("roomy.out", 4), ("strict.in", 4), ("strict.out", 1)]);
    assert!(rig.read("copy").iter().any(|record| record.value == large.value));
    assert!(rig.read("weir.copier.dead-letters").iter().any(|letter| letter.value == large.value));

    host.says(&["WARNING", &untrimmed, "uthorization failed"]);
    let failed_trims = |name: &str| {
        host.metric("weir_housekeeping_failures_total", &["task=\"trim\"", &format!("application=\"{name}\"")])
    };
    until(|| failed_trims("untrimmed"), |&count| count > 0);
    assert_eq!(failed_trims("app"), 0);

    rig.kafka.allow("viewer", "topic", &rig.name("weir.control"), "read");
    rig.kafka.allow("viewer", "group", &rig.name("weir.reader"), "read");
    rig.configure(&format!("kafka {{ {} }}", scram(512, "secret-scram").replace("team", "viewer")));
    rig.weir(&["delete", "app"]).failed(1, &["uthorization failed"]);
    assert_eq!(rig.status()["applications"][0]["state"], "running");
}

#[test]
#[expect(deprecated, reason = "the default provider is the one that the host has")]
fn otlp_goes_over_mutual_tls_with_headers_in_both_protocols() {
    let folder = certificates();
    let collector = Collector::start();
    let certificate = |name| CertificateDer::from_pem_file(folder.path().join(name)).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    // Making a client installs the default provider.
    http();
    let verifier = rustls::server::WebPkiClientVerifier::builder(Arc::new(roots)).build().unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.path().join("own.key")).unwrap();
    let config = rustls::ServerConfig::builder()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![certificate("own.crt")], key)
        .unwrap();
    let url = collector.secure(config);

    let rig = Rig::real();
    let folder = folder.path().display();
    rig.trace().stream("").send("in", [json!({"_corr": uuid()})]).configure(&format!(
        "otlp {{ grpc = \"{url}\", http = \"{url}\", headers.authorization = \"Bearer secret-token\", metricsInterval = 200ms\n\
         certificate = \"{folder}/stranger.crt\", clientCertificate = \"{folder}/own.crt\", clientKey = \"{folder}/own.key\" }}"
    ));
    let host = rig.run();
    for signal in ["spans", "metrics"] {
        host.says(&[&format!("cannot export {signal}"), "certificate"]);
    }
    assert!(!host.stop().contains("secret-") && collector.received().requests.is_empty());

    let _host = rig.configure(&format!("otlp.certificate = \"{folder}/ca.crt\"")).run();
    until_equal(|| collector.received().spans.len(), 2);
    until(|| collector.metric("json_streams.messages", "part"), |counts| counts["spans.out"] == 2);
    assert!(
        collector.received().requests.iter().all(|request| request.headers["authorization"] == "Bearer secret-token")
    );
}
