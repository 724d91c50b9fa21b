//! OAUTHBEARER on a broker that ends each session when its token expires.

use std::os::unix::fs::symlink;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use weir_tests::issuer::{self, CLIENT_SECRET, Issuer, TOKEN_START};
use weir_tests::load::{Load, QUICK_RECOVERY, numbered, occurrences};
use weir_tests::nodes::Node;
use weir_tests::*;

const TOKEN_LIFE: Duration = Duration::from_secs(10);
const COPIER: &str = "guarantee: exactly-once\nparts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@ }]";

/// A broker with a listener that takes the tokens of `issuer`. A test's own clients use its plain one.
struct Cluster {
    issuer: Issuer,
    broker: Node,
    listener: String,
    _keys: tempfile::NamedTempFile,
}

impl Cluster {
    fn start() -> Self {
        let issuer = Issuer::start(TOKEN_LIFE);
        let keys = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&keys, issuer.keys().to_string()).unwrap();

        let (prefix, package) = ("listener.name.oauth.oauthbearer", "org.apache.kafka.common.security.oauthbearer");
        let settings = [
            "listener.name.oauth.sasl.enabled.mechanisms=OAUTHBEARER".into(),
            format!("{prefix}.sasl.jaas.config={package}.OAuthBearerLoginModule required;"),
            format!("{prefix}.sasl.server.callback.handler.class={package}.OAuthBearerValidatorCallbackHandler"),
            // Without this, a session outlives its token.
            format!("{prefix}.connections.max.reauth.ms=3600000"),
            format!("sasl.oauthbearer.jwks.endpoint.url=file:{}", keys.path().display()),
            format!("sasl.oauthbearer.expected.audience={}", issuer::NAME),
            format!("sasl.oauthbearer.expected.issuer={}", issuer::NAME),
            "sasl.oauthbearer.clock.skew.seconds=0".into(),
        ];
        let (broker, mut addresses) = Node::alone(&[("OAUTH", "SASL_PLAINTEXT")], &settings, "");
        Self { issuer, broker, listener: addresses.remove(0), _keys: keys }
    }

    /// Everything that librdkafka says of signing in is logged, so that a token in it would show.
    fn rig(&self) -> Rig {
        let rig = Rig::on(&self.broker.address);
        rig.topics(&["in", "out"], 2).configure(QUICK_RECOVERY).configure(&format!(
            "logLevel = FINEST\nkafka {{ bootstrap.servers = \"{}\", debug = \"security,conf\"\n\
             security.protocol = SASL_PLAINTEXT, sasl.mechanism = OAUTHBEARER }}",
            self.listener
        ));
        rig
    }

    fn rig_of_client(&self, id: &str, issuer: &Issuer) -> Rig {
        let rig = self.rig();
        rig.configure(&format!(
            "kafka.sasl.oauthbearer.token.endpoint.url = \"{}\"\n\
             kafka.sasl.jaas.config = \"a.OAuthBearerLoginModule required clientId={id} clientSecret={CLIENT_SECRET} \
             extension_logicalCluster=one;\"",
            issuer.server.url
        ));
        rig
    }
}

#[track_caller]
fn assert_no_secret(text: &str) {
    let leak = text.lines().find(|line| line.contains(TOKEN_START) || line.contains(CLIENT_SECRET));
    assert_eq!(leak, None);
}

#[track_caller]
fn assert_never_refused(log: &str) {
    let refusal = log.lines().find(|line| line.contains("invalid_token") || line.contains("no token"));
    assert_eq!(refusal, None);
}

#[track_caller]
fn assert_each_once(rig: &Rig, count: usize) {
    let found = until(|| occurrences(rig, "out"), |found| found.len() >= count);
    assert!(found.len() == count && found.values().all(|&times| times == 1), "{found:?}");
}

/// The three go on side by side, since most of their time is spent waiting for tokens to expire.
#[test]
fn hosts_and_commands_stay_signed_in_across_expiries_and_lose_nothing_in_an_outage_of_the_token_endpoint() {
    let cluster = Cluster::start();
    let rig = cluster.rig_of_client("host", &cluster.issuer);
    rig.application("app", COPIER);
    let began = Instant::now();
    let host = rig.run();
    host.reaches("app", "running");
    let load = Load::start(&rig, "in", 100);

    std::thread::scope(|scope| {
        scope.spawn(|| every_command_signs_in(&cluster));
        scope.spawn(|| a_token_file_is_followed_through_swaps(&cluster));
        scope.spawn(|| a_token_of_another_issuer_is_refused(&cluster));
        // By the seventh request, at least two tokens have expired.
        until(|| cluster.issuer.requests_of("host"), |&count| count >= 7);
    });
    assert_never_refused(&host.log());
    // One fetch serves all of the host's clients. A token's life is cut to whole seconds.
    let shortest_interval = (TOKEN_LIFE - Duration::from_secs(2)) / 2;
    assert!(cluster.issuer.requests_of("host") as f64 <= 1.0 + began.elapsed().div_duration_f64(shortest_interval));

    cluster.issuer.set_down(true);
    host.says(&["WARNING", "cannot get a token for Kafka", "HTTP 503"]);
    // It is `stuck` if the token expired during a commit, and `waiting` if not.
    let overview = until(|| get(&host.url("/api/overview")).1, |overview| overview.contains("no token"));
    assert_has(&overview, &["the token endpoint at", "HTTP 503"]);
    let sent = load.end();
    assert!(occurrences(&rig, "out").len() < sent, "the broker has not ended the host's sessions");

    cluster.issuer.set_down(false);
    host.says(&["tokens for Kafka arrive again"]);
    assert_each_once(&rig, sent);
    host.reaches("app", "running");
    assert_no_secret(&get(&host.url("/api/logs")).1);
    assert_no_secret(&host.stop());
}

fn every_command_signs_in(cluster: &Cluster) {
    let rig = cluster.rig_of_client("commands", &cluster.issuer);
    let run = |arguments: &[&str], input: &str| {
        let finished = Finished::of(&mut rig.command(arguments), input.as_bytes()).succeeded();
        assert_no_secret(&finished.err);
        assert_no_secret(&finished.out);
        finished.out
    };
    let deploy = |version: usize, filter: &str| {
        let part = format!("{{ type: stream, name: p, fromTopic: in@, toTopic: out@, jq: '{filter}' }}");
        rig.application("app", &format!("version: \"{version}\"\nguarantee: exactly-once\nparts: [{part}]"));
        run(&["deploy", "apps"], "");
    };
    rig.trace().configure("probation = 0s");
    let host = Host::start(&mut rig.command(&["run"]));
    let follower = Host::start(&mut rig.command(&["consume", "--follow", &rig.name("out")]));
    let followed_since = Instant::now();
    until_equal(|| get(&host.url("/readyz")).0, 200);

    let trace = uuid();
    deploy(1, "error");
    run(&["produce", &rig.name("in")], &json!({"_id": "a", "_corr": trace, "n": 0}).to_string());
    rig.records("weir.app.dead-letters", 1);
    deploy(2, ".");
    run(&["replay", "app"], "");
    rig.records("out", 1);
    assert_has(&run(&["consume", &rig.name("out")], ""), &[&trace]);
    assert_has(&run(&["trace", &trace], ""), &["p.in"]);
    assert_has(&run(&["status"], ""), &["leader", "app"]);
    assert_has(&get(&host.url("/api/dead-letters/app")).1, &[&trace]);

    // A command that runs on renews its token too.
    std::thread::sleep((2 * TOKEN_LIFE).saturating_sub(followed_since.elapsed()));
    rig.send("in", [json!({"_id": "after two expiries"})]);
    follower.says(&["after two expiries"]);
    run(&["rollback", "app"], "");
    run(&["delete", "app"], "");
    for log in [follower.log(), host.stop()] {
        assert_never_refused(&log);
        assert_no_secret(&log);
    }
}

/// Kubernetes writes a new folder, and then swaps the link `..data`, through which the file's own link leads.
fn a_token_file_is_followed_through_swaps(cluster: &Cluster) {
    let rig = cluster.rig();
    let volume = rig.path("volume");
    let project = |round: usize| {
        let folder = volume.join(format!("..{round}"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("token"), cluster.issuer.token("pod", TOKEN_LIFE) + "\n").unwrap();
        symlink(format!("..{round}"), volume.join("..data_tmp")).unwrap();
        std::fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
        if let Some(before) = round.checked_sub(1) {
            std::fs::remove_dir_all(volume.join(format!("..{before}"))).unwrap();
        }
    };
    let url = format!("file://{}", rig.path("volume/token").display());
    rig.configure(&format!("kafka.sasl.oauthbearer.token.endpoint.url = \"{url}\"")).application("app", COPIER);
    project(0);
    symlink("..data/token", rig.path("volume/token")).unwrap();

    let log = std::thread::scope(|scope| {
        // The swaps go on until the host has stopped, however long that takes.
        let (_running, stopped) = mpsc::channel::<()>();
        scope.spawn(move || {
            let is_due = |_: &usize| stopped.recv_timeout(TOKEN_LIFE / 5) == Err(RecvTimeoutError::Timeout);
            (1..).take_while(is_due).for_each(project);
        });

        let host = rig.run();
        std::thread::sleep(TOKEN_LIFE * 5 / 2);
        rig.send("in", (0..10).map(numbered));
        assert_each_once(&rig, 10);
        host.stop()
    });
    assert_never_refused(&log);
    assert_no_secret(&log);
}

fn a_token_of_another_issuer_is_refused(cluster: &Cluster) {
    let stranger = Issuer::start(TOKEN_LIFE);
    let error = cluster.rig_of_client("stranger", &stranger).weir(&["status"]).failed(1, &["invalid_token"]).err;
    assert_no_secret(&error);
}
