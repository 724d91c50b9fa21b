//! Builds guests when their sources are saved. The host then sees the new component, and swaps.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::config::Config;
use crate::telemetry::stderr;
use crate::{manifest, project};

const TICK: Duration = Duration::from_millis(150);

struct Rebuilder {
    paths: Vec<PathBuf>,
    config: Config,
    /// Each component's world and sources as they were at its last build.
    built: HashMap<PathBuf, (&'static str, project::Marks)>,
}

/// Returns once every guest has a component, and goes on in a thread.
pub fn start(paths: Vec<PathBuf>, config: &Config) -> std::io::Result<()> {
    let mut rebuilder = Rebuilder { paths, config: config.clone(), built: HashMap::new() };
    while !rebuilder.poll() {
        std::thread::sleep(TICK);
    }
    let watch = move || {
        loop {
            std::thread::sleep(TICK);
            rebuilder.poll();
        }
    };
    std::thread::Builder::new().name("rebuild".into()).spawn(watch).map(drop)
}

impl Rebuilder {
    /// Says whether every guest has a component. What is wrong with a manifest is for the host to say.
    fn poll(&mut self) -> bool {
        let manifests = manifest::find(&self.paths).unwrap_or_default();
        let guests: Vec<_> =
            manifests.iter().flat_map(|manifest| project::guests(manifest, &self.config).unwrap_or_default()).collect();
        for guest in &guests {
            let marks = (guest.world, guest.marks());
            if self.built.get(&guest.component) == Some(&marks) {
                continue;
            }
            self.built.insert(guest.component.clone(), marks);
            let meanwhile = if guest.component.exists() {
                "The version before runs on."
            } else {
                "Nothing runs until it is mended."
            };
            let said = guest
                .build()
                .map_or_else(|error| format!("weir: {error:#}. {meanwhile}"), |built| built.describe(guest));
            stderr::write(format!("{said}\n"));
        }
        guests.iter().all(|guest| guest.component.exists())
    }
}
