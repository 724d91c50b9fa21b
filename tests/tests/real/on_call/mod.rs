//! The commands for whoever is on call.

mod console;
mod dead_letters;
mod diff;
mod diff_parts;
mod history;
mod pause;
mod pipelines;
mod purge;
mod reset;
mod state;
mod teams;

use weir_tests::*;

const HOUR: i64 = 3_600_000;
/// A running sum for each user, from `amounts` to `sums`.
const SUMS: &str =
    "{ type: stream, name: sum, fromTopic: amounts@, toTopic: sums@, stateful: true, component: keeper.wasm }";

/// A rig whose hosts notice soon that another is gone.
fn rig() -> Rig {
    let rig = Rig::real();
    rig.configure("backgroundInterval = 500ms").configure(load::QUICK_RECOVERY);
    rig
}

/// Starts a host that follows deployments, and waits until it is ready.
fn start_host(rig: &Rig) -> Host {
    let host = Host::start(&mut rig.command(&["run"]));
    until_equal(|| get(&host.url("/readyz")).0, 200);
    host
}

/// Runs `weir` with arguments that are separated by spaces.
fn weir(rig: &Rig, line: &str) -> Finished {
    rig.weir(&Vec::from_iter(line.split(' ')))
}

/// Waits until the cluster has `app` in this state, and returns its entry in `weir status --json`.
#[track_caller]
fn await_state(rig: &Rig, state: &str) -> Value {
    until(|| rig.status()["applications"][0].clone(), |application| application["state"] == state)
}

fn amount(user: &str, amount: i64) -> Value {
    json!({"_id": user, "user": user, "amount": amount})
}

fn at(timestamp: i64, message: Value) -> Record {
    Record { timestamp: Some(timestamp), ..message.into() }
}

/// The start of an hour that is well past.
fn past_hour() -> i64 {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    (now / HOUR - 5) * HOUR
}

/// The counts of `weir diff --json`: same, changed, newly failing and newly passing.
#[track_caller]
fn verdicts(report: &Value) -> [u64; 4] {
    ["same", "changed", "newlyFailing", "newlyPassing"].map(|name| report[name].as_u64().unwrap())
}

/// Keeps the application's folder as it is now under `old`, for `--against`.
fn keep_as_old(rig: &Rig) {
    for file in std::fs::read_dir(rig.path("apps/app")).unwrap().map(Result::unwrap) {
        if file.path().is_file() {
            rig.write(&format!("old/{}", file.file_name().display()), std::fs::read(file.path()).unwrap());
        }
    }
}

/// The rig's topics, without its id in their names.
fn topics_of(rig: &Rig) -> Vec<String> {
    let own = rig.kafka.topics().into_iter().filter(|topic| topic.contains(&rig.id));
    own.map(|topic| topic.replace(&rig.name("weir."), "weir.").replace(&rig.name(""), "")).collect()
}
