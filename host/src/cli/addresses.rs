//! Which broker and which schema registry a command talks to, and the flags that lead it to those of `weir dev`.

use anyhow::Result;

use super::arguments::{Arguments, Command};
use crate::config::{Config, DEFAULT_BROKER};
use crate::dev::Registry;

/// Puts `--broker` and `--registry` in the config.
pub fn apply(arguments: &Arguments, config: &mut Config) -> Result<()> {
    if let Some(address) = &arguments.broker {
        config.set_brokers(address);
    }
    if let Some(url) = &arguments.registry {
        config.set_registry(std::slice::from_ref(url));
    }

    // The ids of any other broker's records mean nothing to a registry on this machine, and a host must not guess.
    let is_tool = matches!(arguments.command, Command::Produce(_) | Command::Consume(_));
    if is_tool && config.kafka.brokers() == DEFAULT_BROKER && config.registry.urls.is_empty() {
        config.registry.urls = vec![default_registry().parse()?];
    }
    Ok(())
}

/// The flags that `weir produce` and `weir consume` need for these addresses, each after a space.
pub fn flags(broker: &str, registry: Option<&str>) -> String {
    let is_usual_broker = broker.ends_with(":9092");
    let broker_flag = if is_usual_broker { String::new() } else { format!(" --broker {broker}") };
    match registry {
        Some(url) if !is_usual_broker || url != default_registry() => format!("{broker_flag} --registry {url}"),
        _ => broker_flag,
    }
}

fn default_registry() -> String {
    format!("http://127.0.0.1:{}", Registry::DEFAULT_PORT)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn registries(line: &str) -> Vec<String> {
        let mut config = Config::load_with(None, &Default::default()).unwrap();
        apply(&Arguments::parse_from(line.split(' ')), &mut config).unwrap();
        config.registry.urls.iter().map(|url| url.origin().ascii_serialization()).collect()
    }

    #[test]
    fn the_flags_that_dev_prints_lead_to_its_registry() {
        assert_eq!(flags("127.0.0.1:9092", Some("http://127.0.0.1:8081")), "");
        for broker in ["127.0.0.1:9092", "127.0.0.1:19092"] {
            for registry in ["http://127.0.0.1:8081", "http://127.0.0.1:18081"] {
                let flags = flags(broker, Some(registry));
                assert_eq!(registries(&format!("weir produce{flags} t")), [registry]);
                assert_eq!(registries(&format!("weir consume{flags} t")), [registry]);
            }
        }
    }

    #[test]
    fn no_registry_is_guessed_for_a_host_or_for_another_broker() {
        assert!(registries("weir run").is_empty());
        assert!(registries("weir consume --broker 127.0.0.1:19092 t").is_empty());
    }
}
