//! Builds guests when their sources are saved. The host then sees the new component, and swaps.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::config::Config;
use crate::manifest::{self, Disk};
use crate::project::{self, Guest, SourceFile};
use crate::telemetry::stderr;

const POLL_INTERVAL: Duration = Duration::from_millis(150);

/// Returns once every guest has a component, and goes on watching the sources in a thread.
pub fn start(paths: Vec<PathBuf>, config: &Config) -> std::io::Result<()> {
    let mut rebuilder = Rebuilder { paths, config: config.clone(), last_builds: HashMap::new() };
    loop {
        let guests = rebuilder.find_guests();
        rebuilder.build_changed(&guests);
        if guests.iter().all(|guest| guest.component.exists()) {
            break;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    std::thread::Builder::new().name("rebuild".into()).spawn(move || rebuilder.watch())?;
    Ok(())
}

/// Polls the sources of the guests under some paths.
struct Rebuilder {
    /// The manifests, or folders with manifests, that were named on the command line.
    paths: Vec<PathBuf>,
    config: Config,
    /// What each component was last built from, whether or not that build succeeded.
    last_builds: HashMap<PathBuf, BuildInputs>,
}

/// The things whose change calls for a new build.
#[derive(PartialEq)]
struct BuildInputs {
    world: &'static str,
    source_files: Vec<SourceFile>,
}

impl Rebuilder {
    fn watch(mut self) {
        loop {
            std::thread::sleep(POLL_INTERVAL);
            let guests = self.find_guests();
            self.build_changed(&guests);
        }
    }

    /// Skips a manifest that cannot be read, since the host reports what is wrong with it.
    fn find_guests(&self) -> Vec<Guest> {
        let manifests = manifest::find(&self.paths).unwrap_or_default();
        let applications =
            manifests.iter().flat_map(|file| manifest::list(file, &Disk, &self.config).unwrap_or_default());
        applications.flat_map(|application| project::guests(&application, &self.config).unwrap_or_default()).collect()
    }

    fn build_changed(&mut self, guests: &[Guest]) {
        for guest in guests {
            let inputs = BuildInputs { world: guest.world, source_files: guest.source_files() };
            if self.last_builds.get(&guest.component) != Some(&inputs) {
                self.last_builds.insert(guest.component.clone(), inputs);
                build_and_report(guest);
            }
        }
    }
}

fn build_and_report(guest: &Guest) {
    let consequence_of_failure =
        if guest.component.exists() { "The version before runs on." } else { "Nothing runs until it is mended." };
    let report = match guest.build() {
        Ok(built) => built.describe(guest),
        Err(error) => format!("weir: {error:#}. {consequence_of_failure}"),
    };
    stderr::write(format!("{report}\n"));
}
