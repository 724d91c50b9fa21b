//! Tests of the settings for signing in. `tests/` shows what is sent for those that are taken.

use super::tests::load;
use super::*;

const SASL: &str = "security.protocol = SASL_SSL, sasl.mechanism = OAUTHBEARER";
const SERVER: &str = r#"sasl.oauthbearer.token.endpoint.url = "https://idp.example/token""#;
const FILE: &str = r#"sasl.oauthbearer.token.endpoint.url = "file:///run/token""#;

fn jaas(module: &str, options: &str) -> String {
    format!("sasl.jaas.config = \"\"\"a.{module} required {options};\"\"\"")
}

#[test]
fn a_login_that_cannot_work_is_refused_at_its_line() {
    let oauth = |options| jaas("OAuthBearerLoginModule", options);
    let msk = |options| jaas("IAMLoginModule", options);
    let with_file = format!("{SASL}, {FILE}");
    let with_id = format!("{SASL}, sasl.oauthbearer.client.id = a");
    for (sound, at_fault, advice) in [
        (
            "security.protocol = SASL_SSL",
            "sasl.mechanism = OAUTHBEARER",
            "needs `kafka.sasl.oauthbearer.token.endpoint",
        ),
        (SASL, SERVER, "needs `kafka.sasl.oauthbearer.client.id`, or the JAAS option clientId"),
        (&with_id, SERVER, "needs `kafka.sasl.oauthbearer.client.secret`"),
        (SASL, "sasl.oauthbearer.token.endpoint.url = idp.example", "expected an https://, http:// or file:/// URL"),
        (SASL, "sasl.login.callback.handler.class = a.Mine", "weir runs no Java"),
        (SASL, "sasl.oauthbearer.grant.type = jwt-bearer", "weir has only client_credentials"),
        (SASL, "sasl.oauthbearer.assertion.file = a", "with a client's id and secret, or from a file"),
        (SASL, "consumer.sasl.oauthbearer.scope = a", "write `kafka.sasl.oauthbearer.scope`"),
        (&with_file, "sasl.oauthbearer.extensions = a", "expected name=value"),
        (&with_file, &oauth("extension_a1=b"), "`extension_a1` in `kafka.sasl.jaas.config`: an extension's name"),
        (&with_file, &oauth("extension_a=é"), "printable ASCII"),
        ("security.protocol = SASL_SSL", &oauth(""), "needs `kafka.sasl.mechanism`"),
        (SASL, &msk("awsRoleArn=r awsRoleAccessKeyId=a"), "go together"),
        (SASL, &msk("awsRoleAccessKeyId=a awsRoleSecretAccessKey=b"), "only for assuming awsRoleArn"),
        ("", "basic.auth.user.info = ann", "expected user:password"),
        ("", "basic.auth.credentials.source = USER_INFO", "needs `kafka.basic.auth.user.info`"),
        ("", "schema.registry.basic.auth.credentials.source = SASL_INHERIT", "a user and a password"),
        ("", "bearer.auth.credentials.source = CUSTOM", "expected one of STATIC_TOKEN"),
        ("", "bearer.auth.credentials.source = STATIC_TOKEN", "needs `kafka.bearer.auth.token`"),
        ("", "bearer.auth.credentials.source = OAUTHBEARER", "needs `kafka.bearer.auth.issuer.endpoint.url`"),
        ("", "bearer.auth.credentials.source = SASL_OAUTHBEARER_INHERIT", "a login to Kafka with OAUTHBEARER"),
        ("basic.auth.user.info = \"a:b\"", "bearer.auth.token = t", "only one kind of login"),
        ("", "schema.registry.ssl.truststore.type = JCEKS", "use JKS, PKCS12 or PEM"),
        ("", "schema.registry.ssl.certificate.location = a.crt", "needs its key too"),
    ] {
        let error = load(&format!("kafka {{ {sound}\n{at_fault} }}"), &[]).err().expect(at_fault);
        assert!(error.starts_with("2: ") && error.contains(advice), "{at_fault}: {error}");
    }
}

#[test]
fn a_setting_of_a_login_that_does_nothing_gets_a_warning() {
    let with_file = format!("{SASL}, {FILE}");
    for (sound, unused, warning) in [
        (&*with_file, "sasl.login.refresh.window.factor = 0.8", "half of its life"),
        (&with_file, &jaas("OAuthBearerLoginModule", "clientid=a"), "`clientid` in `kafka.sasl.jaas.config` has no"),
        ("security.protocol = SASL_SSL, sasl.mechanism = PLAIN", SERVER, "the mechanism takes no token"),
        ("", "bearer.auth.cache.expiry.buffer.seconds = 1", "half of its life"),
    ] {
        let warnings = load(&format!("kafka {{ {sound}\n{unused} }}"), &[]).unwrap().warnings;
        assert!(matches!(&warnings[..], [only] if only.at.line == 2 && only.message.contains(warning)), "{warnings:?}");
    }
}

#[test]
fn tokens_and_stores_are_used_only_under_a_protocol_that_has_them() {
    for (protocol, uses_token, uses_store) in
        [("PLAINTEXT", false, false), ("SSL", false, true), ("SASL_PLAINTEXT", true, false), ("sasl_ssl", true, true)]
    {
        let text = format!("kafka {{ {SASL}, {FILE}, ssl.keystore.location = a, security.protocol = {protocol} }}");
        let kafka = load(&text, &[]).unwrap().kafka;
        assert_eq!(kafka.token_login_in_use().is_some(), uses_token, "{protocol}");
        assert_eq!(kafka.stores_of(Clients::All).key_store.is_some(), uses_store, "{protocol}");
    }
}

#[test]
fn consumers_and_producers_may_have_stores_of_their_own() {
    let text = "kafka { security.protocol = SSL, ssl.keystore { location = all, password = pw }
        consumer.ssl.keystore.location = own }";
    let kafka = load(text, &[]).unwrap().kafka;
    for (clients, location) in [(Clients::All, "all"), (Clients::Consumers, "own"), (Clients::Producers, "all")] {
        let store = kafka.stores_of(clients).key_store.as_ref().unwrap();
        assert_eq!([&store.setting().value, &store.password().unwrap().value], [location, "pw"]);
    }
}

#[test]
fn every_secret_of_a_login_is_masked_by_itself_and_left_out_of_the_description() {
    let options = "clientId=ann clientSecret='s3cret-1' oauth.client.secret=s3cret-2 ssl.truststore.password=s3cret-3";
    let role = "awsRoleArn=r awsRoleAccessKeyId=a awsRoleSecretAccessKey=s3cret-1 awsRoleSessionToken=s3cret-2";
    let variables = [("AWS_SECRET_ACCESS_KEY", "s3cret-4"), ("AWS_SESSION_TOKEN", "s3cret-5")];
    for (entries, count) in [
        (format!("{SASL}, {SERVER}, {}", jaas("OAuthBearerLoginModule", options)), 3),
        (format!("{SASL}, {}", jaas("IAMLoginModule", role)), 2),
        (format!("{SASL}, {SERVER}, sasl.oauthbearer.client {{ id = a, secret = \"s3cret-1\\n\" }}"), 1),
        (
            format!(
                "{SASL}, sasl.oauthbearer.client {{ id = a, secret = b }}, {}",
                SERVER.replace("/token", "?s3cret-")
            ),
            0,
        ),
        ("schema.registry { basic.auth.user.info = \"ann:s3cret-1\", ssl.key.password = s3cret-2 }".into(), 2),
        ("bearer.auth { token = s3cret-1, client.secret = s3cret-2 }".into(), 2),
        (r#"schema.registry.url = "http://a:s3cret-1@h, http://a:s3cret-2@i""#.into(), 2),
        (r#"schema.registry.url = ["http://a:s3cret-1@h", "http://a:s3cret-2@i"]"#.into(), 2),
    ] {
        let config = load(&format!("kafka {{ {entries} }}"), &variables).unwrap();
        for number in (1..=count).chain([4, 5]) {
            assert_eq!(config.secrets.mask(&format!("<s3cret-{number}>")), "<***>", "{entries}");
        }
        assert!(!config.secrets.mask(&config.describe().to_string()).contains("s3cret"), "{entries}");
    }
}
