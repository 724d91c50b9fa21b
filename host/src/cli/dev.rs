//! `weir dev`: a host with an embedded broker, registry and collector, and with its state in memory.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio::runtime::Runtime;

use super::addresses;
use super::arguments::DevOptions;
use super::host::Host;
use super::process::print_notice;
use super::setup;
use crate::cluster::ApplicationSource;
use crate::config::Config;
use crate::dev::{Broker, Collector, Registry, demo, rebuild, report};
use crate::kafka::DEV_TRACES_TOPIC;
use crate::state::Memory;

const DEFAULT_CONSOLE_PORT: u16 = 9347;
const ANY_FREE_PORT: u16 = 0;

pub fn run(mut config: Config, config_file: Option<PathBuf>, options: DevOptions) -> Result<()> {
    let DevOptions { paths, port, registry_port, console_port } = options;
    let is_demo = paths.is_empty();
    if is_demo {
        // The demo's manifests name an aggregate's topic in full.
        config.environment = None;
    } else {
        setup::find_manifests(&paths)?;
        rebuild::start(paths.clone(), &config)?;
    }

    let runtime = setup::async_runtime()?;
    let broker = Broker::start(port, runtime.handle())?;
    let collector = Collector::start(runtime.handle())?;
    use_embedded_services(&mut config, &broker, &collector);
    let registry = start_registry(&mut config, registry_port, runtime)?;
    let host = Host::new(config, Arc::new(Memory::default()), ApplicationSource::Files, runtime)?;

    let console = start_console(&host, console_port, runtime)?;
    print_notice(format_args!("The console is on http://{console}"));
    if let Some(Registry { url }) = &registry {
        print_notice(format_args!("The embedded schema registry is at {url}, and does not check compatibility."));
    }
    print_broker_notice(&broker.address, registry.as_ref());

    let served = host.serve(config_file, paths, move |supervisor| {
        if is_demo {
            demo::start(supervisor)?;
        }
        Ok(report::start(supervisor.services.telemetry.metrics.clone(), collector)?)
    });
    // The broker is not stopped, since its clients are still connected, and the process is about to end.
    std::mem::forget(broker);
    served
}

/// Points the config at the embedded broker and collector. The collector takes only spans.
fn use_embedded_services(config: &mut Config, broker: &Broker, collector: &Collector) {
    config.use_embedded_broker(&broker.address);
    config.otlp.metrics = None;
    config.otlp.logs = None;
    config.otlp.spans = Some(collector.endpoint.clone());
    config.traces.topic.get_or_insert_with(|| DEV_TRACES_TOPIC.into());
    config.converter.enabled = true;
}

/// Starts the embedded registry and points the config at it, unless that names one.
fn start_registry(config: &mut Config, port: Option<u16>, runtime: &Runtime) -> Result<Option<Registry>> {
    if !config.registry.urls.is_empty() {
        return Ok(None);
    }
    let registry = Registry::start(port, runtime.handle())?;
    config.set_registry(&[registry.url.parse()?]);
    Ok(Some(registry))
}

fn start_console(host: &Host, port: Option<u16>, runtime: &Runtime) -> Result<SocketAddr> {
    let listen = |port| host.admin.listen((Ipv4Addr::LOCALHOST, port).into(), runtime.handle());
    let Some(port) = port else { return listen(DEFAULT_CONSOLE_PORT).or_else(|_| listen(ANY_FREE_PORT)) };
    listen(port).map_err(|error| {
        anyhow!("cannot listen on port {port}: {}; choose another with --console-port", error.root_cause())
    })
}

fn print_broker_notice(address: &str, registry: Option<&Registry>) {
    let flags = addresses::flags(address, registry.map(|registry| registry.url.as_str()));
    print_notice(format_args!(
        "The embedded broker listens on {address}. Try `weir produce{flags} TOPIC` and `weir consume{flags} TOPIC`.\n\
         It is for development: it has no transactions, so exactly-once does not hold; it keeps only the\n\
         last 5 MiB of a partition; and it forgets everything when you press Ctrl-C."
    ));
}
