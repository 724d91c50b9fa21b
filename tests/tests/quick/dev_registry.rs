//! The schema registry that `weir dev` embeds.

use weir_tests::*;

/// A running `weir dev`, on free ports, that can find no other program.
pub struct Dev {
    pub host: Host,
    pub broker: String,
    /// What it tells people to give `weir produce`.
    pub flags: String,
    pub rig: Rig,
}

impl Dev {
    pub fn start(arguments: &[&str]) -> Self {
        let rig = Rig::embedded();
        rig.write("conf/application.conf", format!("dataDirectory = {:?}\n", target().join("tmp/data")));
        let mut command = rig.command(&["dev", "--port", "0", "--registry-port", "0", "--console-port", "0"]);
        let host = Host::start(command.args(arguments).env("PATH", rig.path("apps")));

        let notice = host.says(&["weir produce"]);
        let flags = notice.split_once("weir produce ").unwrap().1.split_once(" TOPIC").unwrap().0.to_owned();
        let broker = flags.split(' ').nth(1).unwrap().to_owned();
        Self { host, broker, flags, rig }
    }

    /// With an application that has nothing to do, whose folder lasts as long as the second result.
    fn idle(arguments: &[&str]) -> (Self, Rig) {
        let applications = Rig::embedded();
        let folder = applications.stream("").path("apps");
        (Self::start(&[&[folder.to_str().unwrap()], arguments].concat()), applications)
    }

    /// A GET, or with a body a POST. Returns the status and the answer.
    fn call(&self, path: &str, body: Option<&Value>) -> (u16, Value) {
        let url = format!("{}{path}", self.flags.split_once("--registry ").unwrap().1);
        let request = body.map_or_else(|| http().get(&url), |body| http().post(&url).body(body.to_string()));
        let response = request.send().unwrap();
        (response.status().as_u16(), serde_json::from_str(&response.text().unwrap()).unwrap())
    }

    #[track_caller]
    fn ask(&self, path: &str, body: Option<&Value>) -> Value {
        let (status, answer) = self.call(path, body);
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }
}

fn versions_of(subject: &Value) -> String {
    format!("/subjects/{}/versions", subject.as_str().unwrap().replace('/', "%2F"))
}

#[test]
fn every_recorded_schema_is_taken_and_found_again_in_each_way() {
    let (dev, _applications) = Dev::idle(&[]);
    let vectors = Registry::start().load_vectors();
    for schema in vectors["schemas"].as_array().unwrap() {
        let versions = versions_of(&schema["subject"]);
        assert_eq!(dev.ask(&versions, Some(schema))["id"], schema["id"]);

        let latest = dev.ask(&format!("{versions}/latest"), None);
        for name in ["id", "guid", "subject", "version", "schemaType"] {
            assert_eq!(latest[name], schema[name]);
        }
        assert_eq!(latest.get("references").unwrap_or(&json!([])), &schema["references"]);
        assert_eq!(dev.ask(&format!("{versions}/{}?deleted=true", schema["version"]), None), latest);
        assert_eq!(dev.ask(versions.trim_end_matches("/versions"), Some(schema)), latest);

        let by_id = dev.ask(&format!("/schemas/ids/{}", schema["id"]), None);
        assert_eq!(by_id["schema"], latest["schema"]);
        assert_eq!(dev.ask(&format!("/schemas/guids/{}", schema["guid"].as_str().unwrap()), None), by_id);
    }
}

#[test]
fn a_schema_has_one_id_in_all_subjects_and_any_change_is_a_new_version() {
    let (dev, _applications) = Dev::idle(&[]);
    let register = |subject, text| {
        let answer = dev.ask(&versions_of(&json!(subject)), Some(&json!({"schema": text})));
        json!([answer["id"], answer["version"]])
    };
    assert_eq!(register("a", r#"{"type":"int"}"#), json!([1, 1]));
    assert_eq!(register("a", r#"{"type":"string"}"#), json!([2, 2]));
    assert_eq!(register("a", r#"{ "type": "int" }"#), json!([1, 1]));
    assert_eq!(register("b/c", r#"{"type":"string"}"#), json!([2, 1]));

    assert_eq!(dev.ask("/subjects", None), json!(["a", "b/c"]));
    assert_eq!(dev.ask("/subjects/a/versions", None), json!([1, 2]));
    assert_eq!(dev.ask("/subjects/a/versions/1/schema", None), json!({"type": "int"}));
    assert_eq!(dev.ask("/schemas/ids/2/schema", None), json!({"type": "string"}));
    assert_eq!(field(dev.ask("/schemas/ids/2/versions", None).as_array().unwrap(), "subject"), json!(["a", "b/c"]));
}

#[test]
fn errors_have_confluent_s_codes_and_leave_nothing_behind() {
    let (dev, _applications) = Dev::idle(&[]);
    dev.ask("/subjects/a/versions", Some(&json!({"schema": "\"int\""})));

    let lost = json!([{"name": "T", "subject": "a", "version": 2}]);
    for (path, body, status, code) in [
        ("/subjects/b/versions/latest", None, 404, 40401),
        ("/subjects/a/versions/2", None, 404, 40402),
        ("/subjects/a/versions/0", None, 422, 42202),
        ("/schemas/ids/2", None, 404, 40403),
        ("/schemas/ids/4294967295", None, 404, 40403),
        ("/schemas/guids/6513270e-269e-4d37-b2a7-4de452e6b438", None, 404, 40403),
        ("/subjects/a", Some(json!({"schema": "\"long\""})), 404, 40403),
        ("/subjects/b", Some(json!({"schema": "\"int\""})), 404, 40401),
        ("/subjects/b/versions", Some(json!({"schema": "\"Unknown\""})), 422, 42201),
        ("/subjects/b/versions", Some(json!({"schema": "message {", "schemaType": "PROTOBUF"})), 422, 42201),
        ("/subjects/b/versions", Some(json!({"schema": "{\"type\": 1}", "schemaType": "JSON"})), 422, 42201),
        ("/subjects/b/versions", Some(json!({"schema": "\"int\"", "references": lost})), 422, 42201),
        ("/subjects/b/versions", Some(json!({"schema": "\"long\"", "id": 1})), 422, 42205),
        ("/subjects/b/versions", Some(json!({"type": "int"})), 400, 400),
        ("/exporters", None, 404, 404),
    ] {
        let (answered_status, answer) = dev.call(path, body.as_ref());
        assert_eq!((answered_status, &answer["error_code"]), (status, &json!(code)), "{path} {body:?}: {answer}");
    }
    assert_eq!(dev.ask("/subjects", None), json!(["a"]));
}

#[test]
fn a_full_registry_refuses_new_schemas_and_still_gives_the_old() {
    let (dev, _applications) = Dev::idle(&[]);
    let register = |serial: usize| {
        let schema = json!({"type": "int", "doc": "x".repeat(1 << 20), "serial": serial});
        dev.call("/subjects/a/versions", Some(&json!({"schema": schema.to_string()})))
    };
    assert!((0..32).all(|serial| register(serial).0 == 200));
    assert_eq!(register(32).1["error_code"], 42205);
    assert_eq!(register(0).1["id"], 1);
}

#[test]
fn a_registry_that_is_named_takes_the_embedded_one_s_place() {
    let (registry, applications) = (Registry::start(), Rig::embedded());
    applications.write("apps/app/int.avsc", "\"int\"");
    let manifest = "topics: { out: { format: avro, schema: int.avsc } }
        parts: [{ type: stream, name: p, fromTopic: in, toTopic: out }]";
    let folder = applications.application("app", manifest).path("apps");

    let dev = Dev::start(&[folder.to_str().unwrap(), "--registry", &registry.url]);
    until_equal(|| registry.subjects(), ["out-value"]);
    assert!(!dev.host.stop().contains("embedded schema registry"));
}
