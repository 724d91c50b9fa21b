//! Runs the Kafka Streams program in `tests/peers/kafka-streams`.

use std::process::Command;
use std::sync::LazyLock;

use crate::files::repository;
use crate::finished::Finished;
use crate::rig::Rig;

/// A command that would do the `work` of this name on a rig's topics. The first call compiles the program.
///
/// `id` is its `application.id`, and `properties` are further system properties.
pub fn command(rig: &Rig, id: &str, work: &str, properties: &[(&str, &str)]) -> Command {
    static CLASS_PATH: LazyLock<String> = LazyLock::new(|| {
        let mut build = Command::new(repository().join("tests/peers/kafka-streams/build.sh"));
        Finished::of(&mut build, b"").succeeded().out
    });

    let mut java = Command::new("java");
    java.args(["-XX:+UseParallelGC", "-Xms256m", "-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
    // A thread of the JIT compiler that ended would take its CPU time out of that compiler's share.
    java.arg("-XX:-UseDynamicNumberOfCompilerThreads");
    // RocksDB unpacks its library there, and a JVM that is killed leaves it behind.
    java.arg(format!("-Djava.io.tmpdir={}", rig.path("").display()));
    java.args(["-cp", CLASS_PATH.trim_end()]);

    let state = rig.path("peer").display().to_string();
    let common = [("work", work), ("id", id), ("suffix", &rig.id), ("brokers", &rig.kafka.0), ("state", &state)];
    java.args(common.iter().chain(properties).map(|(name, value)| format!("-D{name}={value}")));
    java.arg("peer.Main");
    java
}
