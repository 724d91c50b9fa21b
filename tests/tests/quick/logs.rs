//! Loggers, levels and secrets.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use weir_tests::collector::Collector;
use weir_tests::*;

#[test]
fn levels_are_inherited_along_the_dots_and_reread_on_sighup() {
    let rig = Rig::embedded();
    rig.configure("log.net.pincette.json.streams = WARNING\nlog.net.pincette { json.streams { leader = finest, keepalive = TRACE, build = ALL } }");
    let host = Host::start(
        rig.configure("backgroundInterval = 200ms\nadmin.listen = off")
            .stream("component: puppet.wasm")
            .command(&["run", "apps"])
            .env("INSTANCE", "one"),
    );
    rig.send("in", [json!({"do": [["log-fine", "first"], ["print", "printed"]]})]).records("out", 1);
    host.says(&["INFO    app [p]: printed"]);
    host.says(&["FINEST  net.pincette.json.streams.keepalive: one is alive"]);
    host.says(&["FINEST  net.pincette.json.streams.leader: app runs on 1 instances"]);
    host.says(&["FINEST  net.pincette.json.streams.build: app: {\"application\":\"app\""]);
    assert!(!host.log().contains("net.pincette.json.streams: "), "{}", host.log());

    rig.configure("log.app = DEBUG\nlog.net.pincette.json.streams = INFO");
    host.signal(libc::SIGHUP);
    host.says(&["has reread"]);
    rig.send("in", [json!({"do": [["log-fine", "second"]]})]);
    host.says(&["FINE    app [p]: second"]);
    rig.configure("log.app = LOUD");
    host.signal(libc::SIGHUP);
    host.says(&["keeps its config", "LOUD"]);
    assert!(!host.stop().contains("first"));
}

#[test]
fn a_flood_of_logs_is_dropped_and_counted_and_a_long_record_is_cut() {
    let rig = Rig::embedded();
    rig.configure("limits { logRate = 50, logRecord = 100 }").stream("component: puppet.wasm");
    let host = rig.send("in", [json!({"do": [["log", "x".repeat(5000)], ["flood", "logs", 5000]]})]).run();
    host.counted("app", &[("p.in", 1), ("p.out", 1)]);
    let dropped = host.metric("weir_telemetry_dropped_total", &["signal=\"logs\"", "reason=\"rate\""]) as usize;
    let log = host.stop();
    assert!(dropped > 4000 && dropped + log.matches("[p]: flood").count() == 5000, "{dropped}");
    assert_has(&log, &["x… (5000 bytes in all)", "limits.logRate"]);
}

#[test]
fn no_secret_shows_in_any_output() {
    let rig = Rig::embedded();
    let collector = Collector::start();
    let url = collector.url.replace("//", "//user:secret-in-url@");
    rig.trace().topics(&["in"], 1).configure(&format!(r#"
        logLevel = FINEST
        logFormat = json
        admin.listen = off
        otlp {{ http = "{url}", headers.authorization = "secret-header" }}
        kafka.security.protocol = PLAINTEXT
        kafka.sasl.jaas.config = "org.apache.kafka.common.security.plain.PlainLoginModule required username='u' password='secret-jaas';"
        kafka.ssl.key.password = secret-key
        applications.app.key = "secret-\"parameter\""
    "#));
    rig.application("app", "parameters: { KEY: 'config:key' }\nonError: stop\nparts: [{ type: stream, name: p, fromTopic: in@, component: puppet.wasm, settings: { mark: '${KEY}', reject: '${KEY}' } }]");
    let host = rig.send("in", [json!({"_corr": uuid()})]).run();
    host.says(&["app stops", "***"]);
    let status = until(|| rig.weir(&["status"]).out, |status| status.contains("stopped"));
    let log = host.stop();
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["level"].is_string()));
    let exported = json!(collector.received().logs).to_string();
    assert_has(&exported, &["kafka.sasl.jaas.config", "app stops"]);
    for output in [log, status, exported] {
        assert!(!output.contains("secret-") && output.contains("***"), "{output}");
    }
}

#[test]
fn a_number_from_the_config_stays_whole_inside_other_numbers_and_ids() {
    let rig = Rig::embedded();
    rig.trace().configure("shared { max = 2500, word = s3cret }").topics(&["in"], 1);
    rig.application("app", "parameters: { MAX: 'config:max', WORD: 'config:word' }\nparts: [{ type: stream, name: p, fromTopic: in@, component: puppet.wasm }]");
    let traced = json!({"_corr": uuid(), "do": [["trace", "a", {"qty": 125000, "id": "o-2500", "max": 2500}]]});
    let failing = json!({"do": [["fail", "cannot ship 125000 of o-2500, only 2500, to as3cretb"]]});
    let host = rig.send("in", [traced, failing]).run();
    let masked = "cannot ship 125000 of o-2500, only ***, to a***b";
    assert_has(&rig.records("weir.app.dead-letters", 1)[0].header("weir.error"), &[masked]);
    host.says(&["WARNING", masked]);
    assert_eq!(rig.values("traces", 3)[1]["payload"], json!({"qty": 125000, "id": "o-2500", "max": "***"}));
}

/// How many long lines the application `chatty` logs.
const NOISE_LINES: usize = 1000;

/// A host whose standard error is a pipe that the test reads when it likes. It is killed when dropped.
struct UnreadHost {
    child: Child,
    metrics_url: String,
}

impl UnreadHost {
    /// `chatty` logs far more than a pipe and the queue hold, and `calm` has one warning to write.
    fn start(rig: &Rig) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        rig.configure(&format!("admin.listen = \"{address}\"\nlimits.logRate = 1000000"));
        rig.topics(&["noise", "noise-out", "in", "out"], 1);
        let fields = format!("component: puppet.wasm, settings: {{ padding: {} }}", "x".repeat(15_000));
        rig.application(
            "chatty",
            &format!("parts: [{{ type: stream, name: p, fromTopic: noise@, toTopic: noise-out@, {fields} }}]"),
        );
        rig.application("calm", "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@ }]");
        let child = rig.command(&["run", "apps"]).stderr(Stdio::piped()).spawn().unwrap();
        let host = Self { child, metrics_url: format!("http://{address}/metrics") };
        rig.send("noise", vec![json!({"do": [["log-settings"]]}); NOISE_LINES]).records("noise-out", NOISE_LINES);
        rig.send("in", [Record::of("not JSON"), json!({}).into()]).records("out", 1);
        host
    }

    /// How many lines the host has dropped because standard error was full.
    fn dropped(&self) -> usize {
        let metrics = get(&self.metrics_url).1;
        let line = metrics.lines().find(|line| line.contains("reason=\"stderr-full\"")).unwrap();
        line.rsplit(' ').next().unwrap().parse().unwrap()
    }

    /// Sends SIGTERM, and gives the exit status.
    #[allow(unsafe_code)]
    fn terminate(&mut self) -> Option<i32> {
        // SAFETY: `kill` has no preconditions, and the id is that of a child that has not been waited for.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, libc::SIGTERM) }, 0);
        until(|| self.child.try_wait().unwrap(), Option::is_some).unwrap().code()
    }
}

impl Drop for UnreadHost {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn records_go_on_and_sigterm_ends_cleanly_while_nobody_reads_standard_error() {
    let rig = Rig::embedded();
    let mut host = UnreadHost::start(&rig);
    assert!(host.dropped() > 0);
    assert_eq!(host.terminate(), Some(0));
}

#[test]
fn a_reader_that_comes_back_gets_every_line_that_was_not_counted_as_dropped() {
    let rig = Rig::embedded();
    let mut host = UnreadHost::start(&rig);
    let mut lines = BufReader::new(host.child.stderr.take().unwrap()).lines();
    let dropped = host.dropped();
    let is_noise = |line: &String| line.contains("INFO    chatty [p]");
    // `calm` had a line dropped too, and so may the host itself.
    let read = lines.by_ref().map(Result::unwrap).filter(is_noise).take(NOISE_LINES - dropped).count();
    let rest = std::thread::spawn(move || lines.map(Result::unwrap).collect::<Vec<_>>());
    assert_eq!(host.terminate(), Some(0));
    let rest = rest.join().unwrap();
    let noise = read + rest.iter().filter(|line| is_noise(line)).count();
    assert!(noise < NOISE_LINES && NOISE_LINES < noise + dropped, "{noise} and {dropped}");
    assert_has(&rest.join("\n"), &["lines were dropped, since standard error was not read", "streams: stops"]);
}
