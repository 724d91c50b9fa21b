//! Runs the applications under some paths, and the converter, and follows their files.

mod marks;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::marks::Marks;
use super::{Revision, Supervisor};
use crate::document::{Location, Result};
use crate::manifest::{self, Manifest, Recorder};

const SEARCH_INTERVAL: Duration = Duration::from_millis(500);
/// For each application, the least time between two looks, which keeps a full host quiet.
const REST_EACH: Duration = Duration::from_millis(6);
/// A manifest may be missing this long while it is replaced.
const ABSENCE: Duration = Duration::from_millis(1500);

/// A manifest's path. The converter has none.
type Key = Option<PathBuf>;

#[derive(Default)]
struct Watched {
    marks: Marks,
    /// The application that it runs.
    name: Option<String>,
    /// The digest of the bundle that was last run, so that one that was rolled back is not tried again.
    tried: Option<String>,
    is_refused: bool,
    missing_since: Option<Instant>,
}

pub struct Watcher {
    supervisor: Arc<Supervisor>,
    paths: Vec<PathBuf>,
    watched: BTreeMap<Key, Watched>,
    searched: Instant,
    looked: Instant,
}

impl Watcher {
    /// Starts everything, or else nothing.
    pub fn start(supervisor: Arc<Supervisor>, paths: Vec<PathBuf>) -> Result<Self> {
        let manifests = manifest::find(&paths)?;
        if let Some(path) = paths.first().filter(|_| manifests.is_empty()) {
            let advice = Location::whole(path).invalid("there is no application.yaml here yet; `weir new` makes one");
            supervisor.services.telemetry.runtime_logger().warning(advice);
        }
        let mut watcher =
            Self { supervisor, paths, watched: BTreeMap::new(), searched: Instant::now(), looked: Instant::now() };
        let mut releases: Vec<Revision> = Vec::new();
        for key in manifests.into_iter().map(Some).chain([None]) {
            let (marks, read) = watcher.read(&key);
            let Some((application, bundle)) = read? else { continue };
            manifest::check_against(&application, releases.iter().map(|revision| &revision.compiled.manifest))?;
            let watched = Watched {
                marks,
                name: Some(application.name.clone()),
                tried: Some(bundle.clone()),
                ..Watched::default()
            };
            let compiled = watcher.supervisor.load(application)?;
            compiled.start()?;
            watcher.watched.insert(key, watched);
            releases.push(Revision { number: 1, bundle, compiled });
        }
        watcher.supervisor.expect(releases.len());
        releases.into_iter().try_for_each(|revision| watcher.supervisor.run(revision, false))?;
        Ok(watcher)
    }

    /// Applies the changes that are complete. Call it several times a second.
    pub fn poll(&mut self) {
        if self.looked.elapsed() < REST_EACH * self.watched.len() as u32 {
            return;
        }
        self.looked = Instant::now();
        if self.searched.elapsed() >= SEARCH_INTERVAL {
            self.search();
            self.searched = Instant::now();
        }
        let is_gone = |key: &Key| key.as_ref().is_some_and(|path| !path.exists());
        let settled = self
            .watched
            .iter_mut()
            .filter_map(|(key, watched)| (watched.marks.have_settled() && !is_gone(key)).then(|| key.clone()));
        for key in settled.collect::<Vec<_>>() {
            let Some(mut watched) = self.watched.remove(&key) else { continue };
            let read;
            (watched.marks, read) = self.read(&key);
            // Otherwise it may have read some files from before a change and some from after.
            if !watched.marks.have_changed() {
                let applied = read.and_then(|read| {
                    read.map_or(Ok(()), |(application, bundle)| self.apply(&mut watched, application, bundle))
                });
                watched.is_refused =
                    applied.inspect_err(|error| self.supervisor.refuse(watched.name.as_deref(), error)).is_err();
            }
            self.watched.insert(key, watched);
        }
    }

    /// Gives the application with its bundle's digest, unless it is a converter that is not wanted.
    fn read(&self, key: &Key) -> (Marks, Result<Option<(Manifest, String)>>) {
        let (marks, config) = (RefCell::new(Marks::default()), &self.supervisor.services.config);
        let files = Recorder::new(|path: &Path| marks.borrow_mut().add(path));
        let read = match key {
            Some(path) => manifest::load(path, &files, config).map(Some),
            None => manifest::converter(&files, config),
        };
        let bundle = files.into_bundle(key.as_deref().unwrap_or(Path::new("")));
        (marks.into_inner(), read.map(|application| application.map(|application| (application, bundle.digest()))))
    }

    fn apply(&mut self, watched: &mut Watched, application: Manifest, bundle: String) -> Result<()> {
        let name = application.name.clone();
        let status = self.supervisor.status(&name);
        let has_stopped = status.as_ref().is_some_and(|status| status.health.state == super::State::Stopped);
        if watched.tried.as_ref() == Some(&bundle) && !has_stopped {
            return Ok(());
        }
        let holder = self.watched.iter_mut().find(|(_, other)| other.name.as_ref() == Some(&name));
        if let Some((Some(path), _)) = holder.as_ref().filter(|(_, other)| other.missing_since.is_none()) {
            return Err(application
                .at
                .invalid(format_args!("the application `{name}` is also defined in {}", path.display())));
        }
        let compiled = self.supervisor.load(application)?;
        if let Some(old_name) = watched.name.as_ref().filter(|old_name| **old_name != name) {
            compiled.start()?;
            self.supervisor.remove(old_name);
            watched.name = None;
        }
        let number = self.supervisor.status(&name).map_or(1, |status| status.revision.number + 1);
        self.supervisor.run(Revision { number, bundle: bundle.clone(), compiled }, true)?;
        // The manifest has moved here.
        holder.into_iter().for_each(|(_, other)| other.name = None);
        (watched.name, watched.tried) = (Some(name), Some(bundle));
        Ok(())
    }

    fn search(&mut self) {
        let present: Vec<_> =
            self.paths.iter().filter(|path| !matches!(path.try_exists(), Ok(false))).cloned().collect();
        // A folder that cannot be read just now has not lost its applications.
        let Ok(found) = manifest::find(&present) else { return };
        for path in &found {
            self.watched
                .entry(Some(path.clone()))
                .or_insert_with(|| Watched { marks: Marks::of_new(path), ..Watched::default() });
        }
        let is_removed = |key: &Key, watched: &mut Watched| {
            let is_missing = key.as_ref().is_some_and(|path| !found.contains(path));
            watched.missing_since = is_missing.then(|| watched.missing_since.unwrap_or_else(Instant::now));
            watched.missing_since.is_some_and(|since| since.elapsed() >= ABSENCE)
        };
        let removed: Vec<_> = self.watched.extract_if(.., is_removed).filter_map(|(_, watched)| watched.name).collect();
        for name in removed {
            self.supervisor.remove(&name);
            // It may have stood in their way.
            self.watched
                .values_mut()
                .filter(|watched| watched.is_refused)
                .for_each(|watched| watched.marks.ask_again());
        }
    }
}
