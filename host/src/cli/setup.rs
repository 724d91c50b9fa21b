//! Makes and finds what several commands need, with errors that say what to do.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::runtime::Runtime;

use super::process::count_of;
use crate::cluster::{ControlClient, ControlTopic};
use crate::config::Config;
use crate::document::{Invalid, Location, suggestion};
use crate::kafka::Kafka;
use crate::manifest::{Disk, Manifest, ManifestPath};
use crate::telemetry::Telemetry;
use crate::{manifest, sign_in};

/// It is short, since hosts wait for the transaction of a command that was killed.
const DEFAULT_TRANSACTION_TIMEOUT_MILLIS: &str = "10000";
const NETWORK_THREADS: usize = 2;

/// Makes the telemetry, and logs the config's warnings and its entries.
pub fn telemetry(config: &Config) -> Telemetry {
    let telemetry = Telemetry::new(config);
    for warning in &config.warnings {
        telemetry.runtime_logger().warning(warning);
    }
    telemetry.logs.child_logger("config").finest(config.describe());
    telemetry
}

/// The runtime for the exporters and the servers. It is never dropped, since that would wait for exports that hang.
pub fn async_runtime() -> Result<&'static Runtime> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(NETWORK_THREADS)
        .thread_name("network")
        .enable_all()
        .build()?;
    Ok(Box::leak(Box::new(runtime)))
}

/// Kafka for a command that ends, and so fails if no broker answers.
pub fn connect(config: &Config) -> Result<Arc<Kafka>> {
    let logger = telemetry(config).runtime_logger();
    sign_in::check_kafka(&config.kafka)?;
    let kafka = Kafka::new(config, logger).map_err(|failure| config.location("kafka").invalid(failure))?;
    match kafka.connect() {
        Ok(()) => Ok(kafka),
        Err(failure) if kafka.token_problem().is_some() => Err(failure.into()),
        Err(failure) => bail!("{failure}\nStart it, or name another with --broker or -C."),
    }
}

/// Connects to the control topic of the team for which the command acts, or else to the operator's.
pub fn control_client(config: &Config) -> Result<ControlClient> {
    ControlClient::connect(&ControlTopic::new(connect(config)?, config))
}

/// As [`connect`], for a command that writes in transactions.
pub fn connect_for_transactions(config: &mut Config) -> Result<Arc<Kafka>> {
    config.kafka.common.entry("transaction.timeout.ms".into()).or_insert(DEFAULT_TRANSACTION_TIMEOUT_MILLIS.into());
    connect(config)
}

pub fn count_instances(count: usize) -> String {
    count_of(count, "instance")
}

/// Fails if the topic does not exist.
pub fn partition_count(kafka: &Kafka, topic: &str) -> Result<i32> {
    let Some(count) = kafka.partition_count(topic)? else {
        let names = kafka.topic_names()?;
        let advice =
            suggestion(topic, names.iter().map(String::as_str)).unwrap_or("; check its name, or create it".into());
        bail!("the topic {topic} does not exist{advice}");
    };
    Ok(count)
}

/// Loads the one application under `path`. If there are several, `name` says which.
pub fn load_manifest(path: &Path, name: Option<&str>, config: &Config) -> Result<Manifest, Invalid> {
    let all = find_applications(&[path.into()], config)?;
    if let [only] = &all[..] {
        return manifest::load(only, &Disk, config);
    }

    let names = all.iter().map(|it| manifest::application_name(it, &Disk, config)).collect::<Result<Vec<_>, _>>()?;
    if let Some(index) = names.iter().position(|it| Some(it.as_str()) == name) {
        return manifest::load(&all[index], &Disk, config);
    }
    let advice = match name {
        Some(name) => format!("none is called {name}"),
        None => "name the folder of one, or give --application".into(),
    };
    Err(Location::whole(path).invalid(format_args!("there are {} applications here; {advice}", all.len())))
}

/// The applications that the manifests under `paths` have or list.
pub fn find_applications(paths: &[PathBuf], config: &Config) -> Result<Vec<ManifestPath>, Invalid> {
    let mut listed = Vec::new();
    for file in find_manifests(paths)? {
        listed.extend(manifest::list(&file, &Disk, config)?);
    }
    Ok(manifest::without_repeats(listed))
}

/// The manifests under `paths`. If there are paths, there must be at least one manifest.
pub fn find_manifests(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Invalid> {
    let found = manifest::find(paths)?;
    if found.is_empty()
        && let Some(path) = paths.first()
    {
        return Err(Location::whole(path).invalid("there is no application.yaml here; `weir new` makes one"));
    }
    Ok(found)
}
