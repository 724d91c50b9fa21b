//! The credentials that the schema registry gets.

use std::time::Duration;

use weir_tests::issuer::{CLIENT_SECRET, Issuer, TOKEN_START, basic_credentials, subject_of};
use weir_tests::stub::{Request, Stub};
use weir_tests::*;

use super::jaas;

/// A registry that refuses every request, and quotes its credentials.
fn careless_registry() -> Stub {
    Stub::start(|request| {
        let message = format!("who is {}?", request.header("authorization"));
        (401, json!({"error_code": 401, "message": message}).to_string())
    })
}

/// A host that needs a schema. `ADDRESS` in the entries under `kafka` is the registry's host and port.
fn start_host(registry: &Stub, entries: &str) -> (Rig, Host) {
    let rig = Rig::embedded();
    let entries = format!("schema.registry.url = \"http://ADDRESS\"\nsecurity.protocol = PLAINTEXT\n{entries}");
    let entries = entries.replace("ADDRESS", registry.url.trim_start_matches("http://"));
    rig.configure(&format!("logLevel = FINEST\nkafka {{\n{entries}\n}}")).topics(&["in", "out"], 1);
    rig.application(
        "app",
        "topics: { out@: { format: avro } }\nparts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@ }]",
    );
    rig.send("in", [json!({})]).write("token", "s3cret-in-file\n");
    let host = rig.run();
    (rig, host)
}

/// The first request that the registry gets. Its refusal must be shown, without the credentials.
#[track_caller]
fn request_with(entries: &str) -> Request {
    let registry = careless_registry();
    let (_rig, host) = start_host(&registry, entries);
    let overview = until(|| get(&host.url("/api/overview")).1, |overview| overview.contains("refuses the credentials"));
    let request = registry.first_request();

    let (scheme, credentials) = request.header("authorization").split_once(' ').unwrap();
    assert_has(&overview, &[&format!("who is {scheme} ***?")]);
    for text in [overview, get(&host.url("/api/logs")).1, host.log()] {
        assert!(!text.contains(credentials) && !text.contains("s3cret"), "{text}");
    }
    request
}

fn bearer(request: &Request) -> &str {
    request.header("authorization").strip_prefix("Bearer ").unwrap()
}

fn cluster_and_pool(request: &Request) -> [&str; 2] {
    [request.header("target-sr-cluster"), request.header("confluent-identity-pool-id")]
}

#[test]
fn a_user_and_a_password_come_from_the_url_an_entry_or_kafkas_login() {
    for entries in [
        "schema.registry.url = \"http://ann:s3cret%3A1@ADDRESS\"",
        "basic.auth { credentials.source = USER_INFO, user.info = \"ann:s3cret:1\" }",
        "basic.auth.user.info = \"bob:other\"\nschema.registry.basic.auth.user.info = \"ann:s3cret:1\"",
        &format!(
            "basic.auth.credentials.source = SASL_INHERIT\n{}",
            jaas("PlainLoginModule", "username=ann password='s3cret:1'")
        ),
    ] {
        assert_eq!(basic_credentials(&request_with(entries)), ("ann".into(), "s3cret:1".into()), "{entries}");
    }
}

#[test]
fn a_token_comes_from_an_entry_or_an_issuer_with_the_two_headers() {
    let fixed = request_with("bearer.auth { credentials.source = STATIC_TOKEN, token = s3cret-token }");
    assert_eq!((bearer(&fixed), cluster_and_pool(&fixed)), ("s3cret-token", ["", ""]));

    let issuer = Issuer::start(Duration::from_secs(3600));
    let issued = request_with(&format!(
        "schema.registry.bearer.auth {{ credentials.source = OAUTHBEARER, issuer.endpoint.url = \"{}\"\n\
         client.id = ann, client.secret = \"{CLIENT_SECRET}\", scope = schemas\n\
         logical.cluster = lsrc-1, identity.pool.id = pool-1 }}",
        issuer.server.url
    ));
    assert_eq!((&*subject_of(bearer(&issued)), cluster_and_pool(&issued)), ("ann", ["lsrc-1", "pool-1"]));
    assert_eq!(issuer.server.first_request().body, "grant_type=client_credentials&scope=schemas");
}

#[test]
fn kafkas_token_login_is_inherited_except_for_what_is_given() {
    let inherit = "sasl.mechanism = OAUTHBEARER\nbearer.auth.credentials.source = SASL_OAUTHBEARER_INHERIT";
    let issuer = Issuer::start(Duration::from_secs(3600));
    let options = format!(
        "clientId=ann clientSecret='{CLIENT_SECRET}' scope=kafka \
         extension_logicalCluster=lkc-1 extension_identityPoolId=pool-1"
    );
    let issued = request_with(&format!(
        "{inherit}\n{}\nsasl.oauthbearer.token.endpoint.url = \"{}\"\n\
         bearer.auth {{ logical.cluster = lsrc-1, scope = schemas }}",
        jaas("OAuthBearerLoginModule", &options),
        issuer.server.url
    ));
    assert_eq!((&*subject_of(bearer(&issued)), cluster_and_pool(&issued)), ("ann", ["lsrc-1", "pool-1"]));
    assert_eq!(issuer.server.first_request().body, "grant_type=client_credentials&scope=schemas");

    let file = jaas("OAuthBearerLoginModule", "oauth.access.token.location=token");
    assert_eq!(bearer(&request_with(&format!("{inherit}\n{file}"))), "s3cret-in-file");
}

#[test]
fn without_a_token_the_application_waits_and_then_each_token_is_renewed() {
    let (issuer, registry) = (Issuer::start(Duration::from_secs(4)), careless_registry());
    issuer.set_down(true);
    let (_rig, host) = start_host(
        &registry,
        &format!(
            "bearer.auth {{ issuer.endpoint.url = \"{}\", client.id = ann, client.secret = \"{CLIENT_SECRET}\" }}",
            issuer.server.url
        ),
    );
    let waiting = until(|| get(&host.url("/api/overview")).1, |overview| overview.contains("HTTP 503"));
    assert_has(&waiting, &["waiting", "the schema registry needs a token, and weir has none"]);
    assert!(registry.requests().is_empty());

    issuer.set_down(false);
    let first = registry.first_request();
    until(|| registry.requests(), |requests| requests.iter().any(|request| bearer(request) != bearer(&first)));
    assert!(!host.log().contains(TOKEN_START));
}
