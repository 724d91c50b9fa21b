//! Teams that do not trust each other, in one cluster.

mod access;
mod budgets;
mod control_topic;
mod cost;
mod inspection;
mod moving;
mod reloading;

use weir_tests::*;

const PUPPET: &str = "component: puppet.wasm";
const TWO_TEAMS: &str = "teams { payments {}, search {} }";

/// A rig whose hosts have the teams `payments` and `search`, and these further entries.
fn two_teams(entries: &str) -> Rig {
    let rig = Rig::real();
    rig.configure(TWO_TEAMS).configure("backgroundInterval = 500ms").configure(entries);
    rig
}

/// Starts a host that follows deployments, and waits until it is ready.
fn start_host(rig: &Rig) -> Host {
    let host = Host::start(&mut rig.command(&["run"]));
    until_equal(|| get(&host.url("/readyz")).0, 200);
    host
}

/// Writes an application with one stream `p` from `<name>-in` to `<name>-out`, and creates those topics.
fn write_stream(rig: &Rig, name: &str, fields: &str) {
    let (input, output) = (format!("{name}-in"), format!("{name}-out"));
    if rig.kafka.partitions(&rig.name(&input)) == 0 {
        rig.topics(&[&input, &output], 2);
    }
    let part = format!("type: stream, name: p, fromTopic: {input}@, toTopic: {output}@, {fields}");
    rig.application(name, &format!("parts: [{{ {part} }}]"));
}

/// Writes a stream as [`write_stream`] does, which puts a `config:` parameter in the field `mark` of each output.
fn write_marking_stream(rig: &Rig, name: &str, parameter: &str) {
    write_stream(rig, name, &format!("{PUPPET}, settings: {{ mark: '${{MARK}}' }}"));
    let path = format!("apps/{name}/application.yaml");
    let manifest = std::fs::read_to_string(rig.path(&path)).unwrap();
    rig.write(&path, format!("{manifest}parameters: {{ MARK: 'config:{parameter}' }}"));
}

/// Deploys an application for the team that its name begins with.
fn deploy(rig: &Rig, name: &str) -> Finished {
    let team = name.split('-').next().unwrap();
    rig.weir(&["deploy", "--team", team, &format!("apps/{name}")])
}

#[track_caller]
fn deploy_stream(rig: &Rig, name: &str, fields: &str) {
    write_stream(rig, name, fields);
    deploy(rig, name).succeeded();
}

/// Sends a message through the stream of [`write_stream`], and returns what comes out.
#[track_caller]
fn pass_through(rig: &Rig, name: &str) -> Value {
    let id = uuid();
    rig.send(&format!("{name}-in"), [json!({"_id": id, "_corr": id})]);
    let find = || rig.read(&format!("{name}-out")).iter().map(Record::json).find(|output| output["_id"] == id);
    until(find, Option::is_some).unwrap()
}

/// An application's entry in `weir status --json`, or null.
fn status_of(rig: &Rig, name: &str) -> Value {
    let status = rig.status();
    status["applications"].as_array().unwrap().iter().find(|entry| entry["name"] == name).cloned().unwrap_or_default()
}

/// The status and the body of a request with a token.
fn get_with(token: &str, host: &Host, path: &str) -> (u16, String) {
    let response = http().get(host.url(path)).bearer_auth(token).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

/// Has the host read its config again, and waits until it has.
fn reload(host: &Host) {
    let reloads = || host.log().matches("has reread its config").count();
    let before = reloads();
    host.signal(libc::SIGHUP);
    until(reloads, |&count| count > before);
}
