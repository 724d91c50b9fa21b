//! `weir dev`.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::arguments::Dev;
use super::serve::{self, Host};
use crate::config::{Config, KafkaSettings};
use crate::dev::{Broker, Collector, demo, report};
use crate::kafka::DEV_TRACES_TOPIC;
use crate::state::Memory;

const CONSOLE_PORT: u16 = 9347;

pub fn run(mut config: Config, file: Option<PathBuf>, Dev { paths, port, console_port }: Dev) -> Result<()> {
    if !paths.is_empty() {
        super::manifests(&paths)?;
        crate::dev::rebuild::start(paths.clone(), &config)?;
    }
    let runtime = serve::runtime()?;
    let (broker, collector) = (Broker::start(port, runtime.handle())?, Collector::start(runtime.handle())?);
    config.kafka = KafkaSettings::for_broker(&broker.address);
    (config.otlp.metrics, config.otlp.logs, config.otlp.spans) = (None, None, Some(collector.endpoint.clone()));
    config.traces.topic.get_or_insert_with(|| DEV_TRACES_TOPIC.into());
    config.converter.enabled = true;
    if paths.is_empty() {
        // The demo's manifests name an aggregate's topic in full.
        config.environment = None;
    }
    let host = Host::new(config, Arc::new(Memory::default()), false, runtime)?;

    let listen = |port| host.admin.listen((Ipv4Addr::LOCALHOST, port).into(), runtime.handle());
    let console = match console_port {
        Some(port) => listen(port).map_err(|error| {
            anyhow!("cannot listen on port {port}: {}; choose another with --console-port", error.root_cause())
        })?,
        None => listen(CONSOLE_PORT).or_else(|_| listen(0))?,
    };
    super::tell(format_args!("The console is on http://{console}"));
    let option =
        if broker.address.ends_with(":9092") { String::new() } else { format!(" --broker {}", broker.address) };
    super::tell(format_args!(
        "The embedded broker listens on {}. Try `weir produce{option} TOPIC` and `weir consume{option} TOPIC`.\n\
         It is for development: it has no transactions, so exactly-once does not hold; it keeps only the\n\
         last 5 MiB of a partition; and it forgets everything when you press Ctrl-C.",
        broker.address
    ));
    let is_demo = paths.is_empty();
    let served = host.serve(file, paths, move |supervisor| {
        if is_demo {
            demo::start(supervisor)?;
        }
        Ok(report::start(supervisor.services.telemetry.metrics.clone(), collector)?)
    });
    // Its clients are still connected, and the process is about to end.
    std::mem::forget(broker);
    served
}
