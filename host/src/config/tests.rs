//! Tests of the config as a whole, and the helper with which other tests load one.

use super::*;

pub fn load(text: &str, variables: &[(&str, &str)]) -> std::result::Result<Config, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Config::load_with(Some(file.path()), &variables).map_err(|error| format!("{}: {}", error.at.line, error.message))
}

#[test]
fn a_bad_value_is_quoted_with_its_line_and_what_would_work() {
    for (text, error) in [
        ("\ntraceSamplePercentage = 0", "2: `traceSamplePercentage`: expected a whole number from 1 to 100, found 0"),
        ("serialisation = cbor", "1: `serialisation`: expected one of json, cbor-gzip, found \"cbor\""),
        ("shutdownGrace = soon", "1: `shutdownGrace`: expected a duration such as 500ms, 5s or 2h, found \"soon\""),
        ("applications.a.limits.memory = -1", "1: `memory`: expected a size such as 64KiB or 16MiB, found -1"),
        ("limits.messageSize = 901MiB", "1: `messageSize` may be at most 900MiB, as Kafka's clients go no further"),
    ] {
        assert_eq!(load(text, &[]).err().unwrap(), error);
    }
}

#[test]
fn a_list_of_brokers_that_names_none_is_refused() {
    for brokers in [r#""""#, r#"" , ""#, "[]"] {
        let error = load(&format!("\nkafka.bootstrap.servers = {brokers}"), &[]).err().expect(brokers);
        assert!(error.starts_with("2: ") && error.contains("it names no broker"), "{error}");
    }
}

#[test]
fn an_application_reads_its_own_values_and_then_the_shared_ones() {
    let config = load("shared { a = 1, b = 2 }\napplications.mine.a = 3\napplications.other.c = 4", &[]).unwrap();
    let read = |path| config.parameter("mine", path).map(|node| node.text().unwrap());
    assert_eq!([read("a"), read("b"), read("c"), read("other.c")], [Some("3"), Some("2"), None, None]);
}

#[test]
fn the_description_hides_secrets() {
    let text = "kafka.security.protocol = PLAINTEXT\nkafka.sasl.password = pw\nshared.x = s\nmongodb.uri = \"mongodb://u:hunter2@h\"\notlp.headers.a = b";
    let config = load(text, &[]).unwrap();
    let shown = config.describe();
    assert_eq!([&shown["kafka.sasl.password"], &shown["shared.x"], &shown["otlp.headers.a"]], [MASK; 3]);
    assert!(!config.secrets.mask(&shown.to_string()).contains("hunter2"));
}

#[test]
fn the_description_names_a_collector_by_its_origin() {
    let shown = load("mine = k-1234\notlp.http = \"http://u:p@h:1/t-1234?key=\"${mine}", &[]).unwrap().describe();
    assert_eq!([&shown["mine"], &shown["otlp.http"]], [MASK, "http://h:1"]);
}
