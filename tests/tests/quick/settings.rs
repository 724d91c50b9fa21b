//! Config entries that are refused, or taken in another spelling.

use weir_tests::collector::Collector;
use weir_tests::*;

#[test]
fn a_near_miss_of_an_entry_and_a_limit_that_cannot_hold_are_refused() {
    for (entry, cause) in [
        ("enviroment = prod", "did you mean `environment`"),
        ("traceRedcat = [card]", "did you mean `traceRedact`"),
        ("limits.messageSize = 901MiB", "at most 900MiB"),
        ("applications.app.limits.messageSize = 1GiB", "at most 900MiB"),
    ] {
        let rig = Rig::embedded();
        rig.stream("").configure(entry).weir(&["check", "apps"]).failed(2, &["conf/application.conf:7", cause]);
    }
}

#[test]
fn a_certificate_or_a_key_that_cannot_be_opened_is_named() {
    for setting in ["ssl.ca.location", "ssl.certificate.location", "producer.ssl.key.location", "ssl.keystore.location"]
    {
        let rig = Rig::embedded();
        rig.stream("").configure(&format!("kafka {{ security.protocol = SSL, {setting} = missing.pem }}"));
        rig.configure("kafka.ssl.keystore.password = long-enough");
        rig.weir(&["check", "apps"]).failed(2, &["cannot read missing.pem", "No such file"]);
    }
}

#[test]
fn opentelemetry_s_variables_work_in_any_case_and_a_bad_one_gets_a_warning() {
    let rig = Rig::embedded();
    let collector = Collector::start();
    let host = Host::start(rig.stream("").command(&["run", "apps"]).envs([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "GRPC"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "GZIP"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "soon"),
    ]));
    host.says(&["WARNING", "OTEL_METRIC_EXPORT_INTERVAL", "so it is ignored"]);
    until(|| collector.received().logs.len(), |&count| count > 0);
    let headers = collector.received().requests[0].headers.clone();
    assert_eq!([&headers["content-type"], &headers["grpc-encoding"]], ["application/grpc", "gzip"]);
    assert!(!host.stop().contains("cannot export"));
}
