//! Stores as `keytool` and `openssl` make them, for Kafka, the schema registry and the token endpoint.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use weir_tests::issuer::{CLIENT_SECRET, Issuer};
use weir_tests::nodes::Node;
use weir_tests::stub::Stub;
use weir_tests::*;

/// The servers trust only `ca`, so a client must send `middle` with its own certificate.
/// Every trust store has `stranger` before `ca`.
const RECIPE: &str = r#"
new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
leaf="-addext basicConstraints=CA:FALSE"
$new -subj /CN=ca -keyout ca.key -out ca.crt
$new -subj /CN=stranger -keyout stranger.key -out stranger.crt
$new -subj /CN=middle -keyout middle.key -out middle.crt -CA ca.crt -CAkey ca.key
$new -subj /CN=client -keyout client.key -out client.crt -CA middle.crt -CAkey middle.key $leaf
$new -subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key $leaf -addext subjectAltName=IP:127.0.0.1
cat server.key server.crt >server.pem
cat stranger.crt ca.crt >trust.pem
cat client.crt middle.crt >chain.crt
openssl pkcs8 -topk8 -in client.key -passout pass:s3cret-key | cat - chain.crt >client.pem

export="openssl pkcs12 -export -passout pass:s3cret-store"
$export -in chain.crt -inkey client.key -name client -out client.p12
$export -in chain.crt -inkey client.key -legacy -out client-legacy.p12
$export -in trust.pem -nokeys -out trust-openssl.p12

keytool="keytool -J-XX:TieredStopAtLevel=1 -noprompt"
for name in stranger ca; do
  $keytool -importcert -alias $name -file $name.crt -storepass s3cret-störe -keystore trust.jks -storetype JKS
  $keytool -importcert -alias $name -file $name.crt -storepass s3cret-store -keystore trust-p12.jks -storetype PKCS12
done
copy="$keytool -importkeystore -srckeystore client.p12 -srcstorepass s3cret-store -srcalias client -deststorepass s3cret-store"
$copy -destkeystore client.jks -deststoretype JKS -destkeypass s3cret-key
$copy -destkeystore client-keytool.p12 -deststoretype PKCS12
$keytool -importcert -alias stranger -file stranger.crt -storepass s3cret-store -keystore client-keytool.p12
head -c 200 client.jks >cut.jks
head -c 200 client.p12 >cut.p12
"#;

/// The tests share the files, since each run of `keytool` takes a second.
static FOLDER: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
    let folder = target().join("tmp/stores");
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    let mut bash = Command::new("bash");
    Finished::of(bash.args(["-ec", RECIPE]).env("LC_ALL", "C.UTF-8").current_dir(&folder), b"").succeeded();
    folder
});

/// Pairs of a trust store and a key store, as entries under `ssl`.
const GOOD: [(&str, &str); 5] = [
    (
        "truststore { type = JKS, location = @trust.jks@, password = s3cret-störe }",
        "keystore { type = JKS, location = @client.jks@, password = s3cret-store }, key.password = s3cret-key",
    ),
    ("truststore.location = @trust.jks@", "keystore { location = @client.p12@, password = s3cret-store }"),
    (
        "truststore { type = JKS, location = @trust-p12.jks@, password = s3cret-store }",
        "keystore { type = PKCS12, location = @client-keytool.p12@, password = s3cret-store }",
    ),
    (
        "truststore { type = PKCS12, location = @trust-openssl.p12@, password = s3cret-store }",
        "keystore { location = @client-legacy.p12@, password = s3cret-store }",
    ),
    ("truststore.location = @trust.pem@", "keystore.location = @client.pem@, key.password = s3cret-key"),
];

/// Turns each `@name@` into the quoted path of that file.
fn with_paths(entries: &str) -> String {
    let quoted =
        |(index, piece)| if index % 2 == 1 { format!("{:?}", FOLDER.join(piece)) } else { String::from(piece) };
    entries.split('@').enumerate().map(quoted).collect()
}

/// A server with the certificate for 127.0.0.1, which wants one from its client.
#[expect(deprecated, reason = "the default provider is the one that the host has")]
fn mutual_tls(folder: &Path) -> rustls::ServerConfig {
    let certificate = |name| CertificateDer::from_pem_file(folder.join(name)).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    // Making a client installs the default provider.
    http();
    let verifier = rustls::server::WebPkiClientVerifier::builder(Arc::new(roots)).build().unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    let builder = rustls::ServerConfig::builder().with_client_cert_verifier(verifier);
    builder.with_single_cert(vec![certificate("server.crt")], key).unwrap()
}

#[test]
fn kafka_is_reached_with_every_kind_of_store() {
    let folder = FOLDER.display();
    let settings = format!(
        "ssl.keystore.type=PEM\nssl.keystore.location={folder}/server.pem\n\
         ssl.truststore.type=PEM\nssl.truststore.location={folder}/ca.crt\nssl.client.auth=required"
    );
    let (broker, addresses) = Node::alone(&[("MUTUAL", "SSL")], &[settings], "");
    let secured = |trust: &str, key: &str| {
        let rig = Rig::on(&broker.address);
        rig.configure(&with_paths(&format!(
            "logLevel = FINEST\nkafka {{ bootstrap.servers = \"{}\", debug = \"conf,security\"\n\
             security.protocol = SSL, ssl {{ {trust}, {key} }} }}",
            addresses[0]
        )));
        rig.stream("").send("in", [json!({})]);
        rig
    };

    for (trust, key) in GOOD {
        let rig = secured(trust, key);
        let host = rig.run();
        rig.records("out", 1);
        let log = host.stop();
        assert!(!log.contains("s3cret") && !log.contains("PRIVATE KEY"), "{trust}");
    }
    let distrustful = secured("truststore.location = @stranger.crt@", GOOD[0].1);
    distrustful.weir(&["status"]).failed(1, &["certificate verify failed"]);
}

#[test]
fn a_store_that_does_not_open_is_refused_at_the_line_at_fault() {
    for (sound, at_fault, problem) in [
        ("truststore.location = @trust.jks@", "truststore.password = s3cret-no", "it is not the password of"),
        ("truststore.location = @trust-p12.jks@", "truststore.password = s3cret-no", "it is not the password of"),
        ("keystore.location = @client-legacy.p12@", "keystore.password = s3cret-no", "it is not the password of"),
        ("keystore.location = @client.jks@", "keystore.password = s3cret-store", "not the password of the key in"),
        ("keystore.location = @client.pem@", "key.password = s3cret-no", "not the password of the key in"),
        ("", "truststore.location = @trust-p12.jks@", "trust-p12.jks needs a password"),
        ("", "truststore.location = absent.jks", "cannot read absent.jks: No such file"),
        ("", "truststore.location = @client.key@", "client.key has no certificate"),
        ("", "keystore.location = @trust.jks@", "trust.jks has no private key"),
        ("", "keystore.location = @client.key@", "client.key has no certificate for its key"),
        ("", "keystore.location = @cut.jks@", "cut.jks is damaged"),
        ("", "keystore.location = @cut.p12@", "cut.p12 is damaged"),
    ] {
        for prefix in ["ssl", "schema.registry.ssl"] {
            let rig = Rig::embedded();
            let start = "security.protocol = SSL, schema.registry.url = \"https://127.0.0.1:1\"";
            rig.configure(&with_paths(&format!("kafka {{ {start}, {prefix} {{ {sound}\n{at_fault} }} }}")));
            let entry = format!("application.conf:8: `kafka.{prefix}.{}`", at_fault.split(' ').next().unwrap());
            let error = rig.weir(&["check", "apps"]).failed(2, &[&entry, problem]).err;
            assert!(!error.contains("s3cret"), "{error}");
        }
    }
}

/// A host whose application needs a schema, with these entries under `kafka.schema.registry`.
fn registry_client(entries: &str) -> (Rig, Host) {
    let rig = Rig::embedded();
    rig.configure(&with_paths(&format!("kafka.schema.registry {{ {entries} }}"))).topics(&["in", "out"], 1);
    rig.application(
        "app",
        "topics: { out@: { format: avro } }\nparts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@ }]",
    );
    let host = rig.send("in", [json!({})]).run();
    (rig, host)
}

#[test]
fn the_registry_is_reached_with_every_kind_of_store_and_only_if_it_is_trusted() {
    let registry = Stub::start(|_| (503, json!({"message": "reached"}).to_string()));
    let url = registry.secure(mutual_tls(&FOLDER));
    let says = |url: &str, ssl: &str, outcome: &str| {
        let (_rig, host) = registry_client(&format!("url = \"{url}\", ssl {{ {ssl} }}"));
        until(|| get(&host.url("/api/overview")).1, |overview| overview.contains(outcome));
    };
    let (trust, key) = GOOD[0];
    let by_name = url.replace("127.0.0.1", "localhost");
    says(&url, &format!("truststore.location = @stranger.crt@, {key}"), "UnknownIssuer");
    says(&by_name, &format!("{trust}, {key}"), "not valid for name");
    says(&url, trust, "does not answer");
    assert!(registry.requests().is_empty());

    let [authority, chain, own_key] = ["ca.crt", "chain.crt", "client.key"]
        .map(|name| std::fs::read_to_string(FOLDER.join(name)).unwrap().replace('\n', " "));
    let inline = format!(
        "truststore.certificates = {authority:?}, keystore {{ certificate.chain = {chain:?}, key = {own_key:?} }}"
    );
    let apart = "ca.location = @ca.crt@, certificate.location = @chain.crt@, key.location = @client.key@".into();
    for ssl in GOOD.map(|(trust, key)| format!("{trust}, {key}")).into_iter().chain([inline, apart]) {
        says(&url, &ssl, "reached");
    }
    says(&by_name, &format!("{trust}, {key}, endpoint.identification.algorithm = \"\""), "reached");
}

#[test]
fn the_token_endpoint_is_reached_with_the_stores_in_the_jaas_string() {
    let issuer = Issuer::start(Duration::from_secs(3600));
    let url = issuer.server.secure(mutual_tls(&FOLDER));
    let start = |trust_store: &str| {
        let rig = Rig::embedded();
        rig.configure(&with_paths(&format!(
            "kafka {{ security.protocol = SASL_PLAINTEXT, sasl.mechanism = OAUTHBEARER\n\
             sasl.oauthbearer.token.endpoint.url = \"{url}\"\n\
             sasl.jaas.config = \"\"\"a.OAuthBearerLoginModule required clientId=ann clientSecret={CLIENT_SECRET}
               ssl.truststore.location=@{trust_store}@
               ssl.keystore.location=@client.p12@ ssl.keystore.password=s3cret-store;\"\"\" }}"
        )));
        (Host::start(&mut rig.command(&["status"])), rig)
    };
    start("stranger.crt").0.says(&["cannot get a token", "UnknownIssuer"]);
    assert_eq!(issuer.requests_of("ann"), 0);

    let _client = start("trust.jks");
    until_equal(|| issuer.requests_of("ann"), 1);
}
