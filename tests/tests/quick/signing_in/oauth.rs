//! Tokens from an OAuth server and from a file.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use weir_tests::issuer::{CLIENT_SECRET, Issuer, basic_credentials, subject_of};
use weir_tests::stub::Stub;
use weir_tests::*;

use super::doorman::Doorman;
use super::jaas;

const HOUR: Duration = Duration::from_secs(3600);

fn oauth(entries: &str) -> Doorman {
    Doorman::new(&format!("sasl.mechanism = OAUTHBEARER\n{entries}"))
}

fn client_of(url: &str, secret: &str) -> String {
    format!("sasl.oauthbearer {{ token.endpoint.url = \"{url}\", client.id = ann, client.secret = \"{secret}\" }}")
}

#[test]
fn the_names_of_java_librdkafka_and_strimzi_give_one_request_and_the_same_login() {
    let module = |options: String| jaas("OAuthBearerLoginModule", &options);
    let endpoint = "sasl.oauthbearer.token.endpoint.url = \"URL\"";
    let extensions = "extension_identityPoolId='pool-1' extension_logicalCluster=lkc-1";
    let older_java = format!(
        "{endpoint}\nsasl.login.callback.handler.class = a.b.OAuthBearerLoginCallbackHandler\n{}",
        module(format!("clientId='ann' clientSecret='{CLIENT_SECRET}' scope='api://a b' {extensions}"))
    );
    let newer_java = format!(
        "{endpoint}\nsasl.oauthbearer {{ scope = \"api://a b\", jwt.retriever.class = a.ClientCredentialsJwtRetriever\n\
         client.credentials.client {{ id = ann, secret = \"{CLIENT_SECRET}\\n\" }} }}\n{}",
        module(extensions.into())
    );
    let librdkafka = format!(
        "{}\nsasl.oauthbearer {{ method = oidc, scope = \"api://a b\"\n\
         extensions = \"identityPoolId=pool-1,logicalCluster=lkc-1\" }}",
        client_of("URL", CLIENT_SECRET)
    );
    let strimzi = format!(
        "sasl.login.callback.handler.class = io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler\n{}",
        module(format!(
            "oauth.token.endpoint.uri='URL' oauth.client.id=ann oauth.client.secret='{CLIENT_SECRET}' \
             oauth.scope='api://a b' oauth.audience=kafka {}",
            extensions.replace("extension_", "oauth.sasl.extension.")
        ))
    );

    for (entries, more) in [(older_java, ""), (newer_java, ""), (librdkafka, ""), (strimzi, "&audience=kafka")] {
        let issuer = Issuer::start(HOUR);
        let doorman = oauth(&entries.replace("URL", &format!("{}/token", issuer.server.url)));
        let login = doorman.login_of(&mut doorman.status());
        assert_eq!(subject_of(&login.token), "ann");
        assert_eq!(login.extensions, ["identityPoolId=pool-1", "logicalCluster=lkc-1"]);

        let [request] = &issuer.server.requests()[..] else { panic!("{entries}") };
        assert_eq!(request.uri, "/token");
        assert_eq!(request.header("content-type"), "application/x-www-form-urlencoded");
        assert_eq!(request.body, format!("grant_type=client_credentials&scope=api%3A%2F%2Fa%20b{more}"));
    }
}

#[test]
fn a_command_outlasts_a_short_outage_and_encodes_its_secret_if_it_is_told_to() {
    let asked = AtomicUsize::new(0);
    let server = Stub::start(move |_| match asked.fetch_add(1, SeqCst) {
        0 => (503, String::new()),
        _ => (200, json!({"access_token": "opaque-token"}).to_string()),
    });
    let doorman = oauth(&format!("{}\nsasl.oauthbearer.header.urlencode = true", client_of(&server.url, "s3cret/+")));
    assert_eq!(doorman.login_of(&mut doorman.status()).token, "opaque-token");
    assert_eq!(basic_credentials(&server.first_request()), ("ann".into(), "s3cret%2F%2B".into()));
}

#[test]
fn a_token_file_is_read_however_it_was_saved() {
    let utf16: Vec<_> = "\u{feff}token-1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [&b"token-1\n"[..], b"\xef\xbb\xbftoken-1\r\n", &utf16] {
        let doorman = oauth(&jaas("OAuthBearerLoginModule", "oauth.access.token.location=token"));
        doorman.rig.write("token", content);
        assert_eq!(doorman.login_of(&mut doorman.status()).token, "token-1");
    }
}

#[test]
fn a_command_that_gets_no_token_says_why_and_quotes_no_secret() {
    let issuer = Issuer::start(HOUR);
    let page = Stub::start(|_| (200, "<p>s3cret</p>".into()));
    let spaced = Stub::start(|_| (200, json!({"access_token": "s3cret s3cret"}).to_string()));
    let closing = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let closing_url = format!("http://{}/s3cret?s3cret", closing.local_addr().unwrap());
    std::thread::spawn(move || closing.incoming().for_each(drop));
    let file = |name| jaas("OAuthBearerLoginModule", &format!("oauth.access.token.location={name}"));

    let cases = [
        (client_of(&issuer.server.url, "s3cret-wrong"), "401 Unauthorized: invalid_client: neither *** nor Basic ***"),
        (client_of(&page.url, CLIENT_SECRET), "gives no usable `access_token`: its answer has none"),
        (client_of(&spaced.url, CLIENT_SECRET), "not one word of printable ASCII"),
        (client_of(&closing_url, CLIENT_SECRET), "does not answer"),
        (file("absent"), "the token file absent: No such file"),
        (file("expired"), "the token file expired: it has expired"),
        (file("huge"), "the token file huge: it is larger than"),
    ];
    std::thread::scope(|scope| {
        for (entries, cause) in &cases {
            scope.spawn(|| {
                let doorman = oauth(entries);
                doorman.rig.write("expired", issuer.token("ann", Duration::ZERO));
                doorman.rig.write("huge", "s3cret".repeat(50_000));
                let error = Finished::of(&mut doorman.status(), b"").failed(1, &[]).err;
                assert_has(error.lines().last().unwrap(), &["weir: there is no token to sign in to Kafka with", cause]);
                assert!(!error.contains("s3cret") && !error.contains(issuer::TOKEN_START), "{error}");
            });
        }
    });
}

#[test]
fn an_application_that_gets_no_token_waits_and_says_why_everywhere_without_the_secret() {
    let issuer = Issuer::start(HOUR);
    let options = "clientId=ann clientSecret=s3cret-wrong";
    let doorman = oauth(&format!(
        "sasl.oauthbearer.token.endpoint.url = \"{}\"\ndebug = \"conf,security\"\n{}",
        issuer.server.url,
        jaas("OAuthBearerLoginModule", options)
    ));
    doorman.rig.application("app", "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@ }]");
    let checked = doorman.rig.weir(&["check", "apps"]).succeeded();
    assert!(issuer.server.requests().is_empty());

    let host = doorman.rig.run();
    host.reaches("app", "waiting").says(&["WARNING", "cannot get a token for Kafka", "invalid_client"]);
    let pages = ["/api/overview", "/api/logs"].map(|path| get(&host.url(path)).1);
    for page in &pages {
        assert_has(page, &["no token", "invalid_client"]);
    }
    for text in pages.into_iter().chain([checked.out, checked.err, host.log()]) {
        assert!(!text.contains("s3cret"), "{text}");
    }
}
