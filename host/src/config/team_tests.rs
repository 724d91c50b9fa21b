//! Tests of `teams`, of the budgets, and of what an application's own entries may be.

use super::tests::load;
use super::{Clients, Config, Credentials};

const SASL: &str = "kafka { security.protocol = SASL_SSL, sasl.mechanism = PLAIN }\n";
const HOST_LOGIN: &str = "kafka.sasl { username = host, password = hosts-secret }\n";
const TEAM_LOGIN: &str = "teams.a.kafka.sasl { username = team-a, password = secret-of-a }\n";
const NO_CREDENTIALS: &str = "has no credentials of its own";

#[track_caller]
fn assert_refused(text: &str, piece: &str) {
    let error = load(text, &[]).err().unwrap_or_else(|| panic!("it is accepted: {text}"));
    assert!(error.contains(piece), "{text}\ngives {error}");
}

#[test]
fn a_team_has_its_own_name_those_after_it_and_those_that_it_lists() {
    let teams = load("teams { pay { applications = [old] }, payments {} }", &[]).unwrap().teams;
    for (application, team) in [
        ("pay", Some("pay")),
        ("pay-out", Some("pay")),
        ("old", Some("pay")),
        ("payments-x", Some("payments")),
        ("old-x", None),
        ("payroll", None),
        ("pay_x", None),
    ] {
        assert_eq!(teams.team_of(application), team, "{application}");
    }
}

#[test]
fn names_and_tokens_that_overlap_are_refused() {
    for text in [
        "teams { a {}, a-b {} }",
        "teams { a-b {}, a {} }",
        "teams { a {}, a_b {} }",
        "teams { a {}, b.applications = [a-x] }",
        "teams { a.applications = [b], b {} }",
        "teams { a.applications = [x], b.applications = [x] }",
        "teams.team {}",
        "teams.traces {}",
        "teams.a.applications = [traces]",
    ] {
        assert_refused(text, "overlap");
    }
    assert_refused("teams { \"a.b\" {} }", "is not a name");
    assert_refused("teams { a.token = 0123456789abcdef, b.token = 0123456789abcdef }", "the same token");
    assert_refused("teams.a.token = 0123456789abcdef\nadmin.token = 0123456789abcdef", "`admin.token`");
    assert_refused("teams.a.limit.cpu = 1", "did you mean `limits`");
    assert_refused("teams.a.limits.kafkaBuffers = 1MiB", "unknown field `kafkaBuffers`");
}

#[test]
fn a_team_never_signs_in_as_the_host_unless_it_is_trusted() {
    let certificate = "kafka { security.protocol = SSL, ssl.keystore { type = PEM, location = host.pem } }\n";
    let msk = "kafka { security.protocol = SASL_SSL, sasl.mechanism = AWS_MSK_IAM }\n";
    let iam = |options: &str| format!("teams.a.kafka.sasl.jaas.config = \"IAMLoginModule required {options};\"");
    for text in [
        format!("{SASL}{HOST_LOGIN}teams.a {{}}"),
        format!("{SASL}{HOST_LOGIN}teams.a.kafka.linger.ms = 5"),
        format!("{SASL}{HOST_LOGIN}teams.a.kafka = ${{kafka}}"),
        format!("{SASL}{HOST_LOGIN}{TEAM_LOGIN}teams.a.kafka.consumer.security.protocol = PLAINTEXT"),
        format!("{certificate}teams.a {{}}"),
        format!("{certificate}{TEAM_LOGIN}"),
        format!("{msk}{}", iam("")),
    ] {
        assert_refused(&text, NO_CREDENTIALS);
    }
    for text in [
        "teams.a {}".to_owned(),
        "kafka.security.protocol = SSL\nteams.a {}".to_owned(),
        format!("{SASL}{HOST_LOGIN}teams.a.trusted = true"),
        format!("{certificate}teams.a.kafka.ssl.keystore {{ type = PEM, location = team.pem }}"),
        format!("{msk}{}", iam("awsRoleArn=\\\"arn:aws:iam::1:role/a\\\"")),
    ] {
        assert_eq!(load(&text, &[]).err(), None, "{text}");
    }
}

#[test]
fn a_teams_kafka_lies_over_the_hosts_and_replaces_all_its_credentials() {
    let for_consumers = "kafka.consumer.sasl { username = hosts-reader, password = readers-secret }\n";
    let certificate = "kafka.ssl.keystore { type = JKS, location = host.jks, password = store-secret }\n";
    let tuning = "kafka { linger.ms = 5, num.stream.threads = 2 }\nteams.a.kafka.linger.ms = 9";
    let config = load(&format!("{SASL}{HOST_LOGIN}{for_consumers}{certificate}{TEAM_LOGIN}{tuning}"), &[]).unwrap();

    let (kafka, _) = config.clients_for("a-x");
    assert_eq!([&kafka.common["sasl.username"], &kafka.common["linger.ms"]], ["team-a", "9"]);
    assert!(kafka.consumer.is_empty() && kafka.threads == 2);
    assert!(kafka.stores_of(Clients::All).key_store.is_some());
    assert_eq!(config.clients_for("b").0.common["sasl.username"], "host");
    assert_eq!(config.secrets.mask("secret-of-a"), "***");
}

#[test]
fn a_team_does_not_get_the_hosts_user_of_the_registry() {
    let user = |registry: &str, team: &str| {
        let config = load(&format!("{SASL}{HOST_LOGIN}{TEAM_LOGIN}kafka {{ {registry} }}\nteams.a {{ {team} }}"), &[]);
        match config.unwrap().clients_for("a").1.auth.credentials.clone() {
            Some(Credentials::Basic { user, .. }) => user,
            other => other.map_or("nobody", |_| "a token").to_owned(),
        }
    };
    let url = "schema.registry.url = \"http://127.0.0.1:1\"";
    let basic = format!("{url}, basic.auth {{ credentials.source = USER_INFO, user.info = \"host:secret\" }}");

    assert_eq!(user(&basic, ""), "nobody");
    assert_eq!(user("schema.registry.url = \"http://host:secret@127.0.0.1:1\"", ""), "nobody");
    assert_eq!(user(&format!("{url}, bearer.auth.token = hosts-token"), ""), "nobody");
    assert_eq!(user(&basic, "trusted = true"), "host");
    assert_eq!(user(&basic, "kafka.basic.auth.user.info = \"own:secret\""), "own");
    assert_eq!(user(&format!("{url}, basic.auth.credentials.source = SASL_INHERIT"), ""), "team-a");
}

#[test]
fn a_parameter_comes_from_the_application_its_team_or_the_host_and_never_from_another_team() {
    let text = "shared { x = host, y = host, z = host }\napplications.a-1.x = own\n\
                teams.a.shared { x = team, y = team }\nteams.b.shared.secret = of-b";
    let config = load(text, &[]).unwrap();
    let read = |application, path| config.parameter(application, path).map(|node| node.text().unwrap());

    assert_eq!(["x", "y", "z"].map(|path| read("a-1", path)), [Some("own"), Some("team"), Some("host")]);
    for (application, path) in
        [("a-1", "secret"), ("a", "teams.b.shared.secret"), ("teams", "b.shared.secret"), ("bb", "secret")]
    {
        assert_eq!(read(application, path), None);
    }
    assert_eq!(config.describe()["teams.b.shared.secret"], "***");
}

#[test]
fn the_defaults_follow_the_hosts_memory_and_a_team_can_have_other_limits() {
    let text = "limits { hostMemory = 512MiB, memory = 32MiB }\nteams.a.limits { memory = 8MiB, cpu = 0.5 }\n\
                applications.a-big.limits.memory = 64MiB";
    let config = load(text, &[]).unwrap();
    assert_eq!((config.budgets.total_memory, config.limits.kafka_buffers), (Some(256 << 20), 64 << 20));
    assert_eq!(["b", "a", "a-big"].map(|name| config.limits_of(name).unwrap().memory >> 20), [32, 8, 64]);
    assert_eq!(config.teams.get("a").unwrap().budgets.cpu, Some(0.5));

    for value in ["0", "-1", "NaN", "two"] {
        assert_refused(&format!("limits.cpu = {value}"), "a number of cores");
    }
}

#[test]
fn an_entry_of_the_host_is_refused_under_an_application() {
    for entry in
        ["logLevel = FINE", "kafka.linger.ms = 5", "otlp.http = x", "admin.token = x", "traceSamplePercent = 5"]
    {
        assert_refused(&format!("applications.a.{entry}"), "has no effect on one application");
    }
    assert_refused("applications.a.traceSamplePercentage = 0", "from 1 to 100");

    let config = load("applications.a { traceSamplePercentage = 7, environment = x, admin.mail = y }", &[]).unwrap();
    assert_eq!(config.traces.percentage_by_application["a"], 7);
}

#[test]
fn a_reload_changes_teams_and_keeps_the_cluster() {
    let config = |text: &str| -> Config { load(text, &[]).unwrap() };
    let mut running = config("namespace = one");
    running.set_brokers("from-a-flag:1");

    let reloaded = running.updated_from(config("namespace = two\nlimits.cpu = 3\nteams.a {}"));
    assert_eq!((reloaded.namespace.as_str(), &reloaded.instance), ("one", &running.instance));
    assert_eq!(reloaded.budgets.cpu, Some(3.0));
    assert_eq!(["a", "b"].map(|name| reloaded.clients_for(name).0.brokers()), ["from-a-flag:1"; 2]);
}
