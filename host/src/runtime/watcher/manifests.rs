//! Finds the manifests under some paths, and gives each one that appears, changes or goes to the supervisor.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::listings::Listings;
use super::watched_files::WatchedFiles;
use crate::document::{Location, Result};
use crate::manifest::{self, Manifest, ManifestPath, Recorder};
use crate::runtime::health::State;
use crate::runtime::revision::{Revision, RevisionFiles};
use crate::runtime::supervisor::Supervisor;

/// How often the paths are searched for new and removed manifests.
const SEARCH_INTERVAL: Duration = Duration::from_millis(500);
/// The least time between two polls grows by this with each application, which keeps a full host quiet.
const POLL_INTERVAL_PER_APPLICATION: Duration = Duration::from_millis(6);
/// A manifest may be missing this long while it is replaced.
const MISSING_GRACE: Duration = Duration::from_millis(1500);
const FIRST_REVISION: u64 = 1;

/// Keeps the supervisor's applications in step with their files.
pub struct Watcher {
    supervisor: Arc<Supervisor>,
    paths: Vec<PathBuf>,
    listings: Listings,
    watched: BTreeMap<Source, Watched>,
    last_search: Instant,
    last_poll: Instant,
}

/// Where an application is defined.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// The converter is defined by the configuration, and has no manifest file.
    Converter,
    Manifest(ManifestPath),
}

/// What the watcher knows of one source.
#[derive(Default)]
struct Watched {
    files: WatchedFiles,
    /// The name of the application that runs from this source.
    application: Option<String>,
    /// The digest of the bundle that was last run, so that one that was rolled back is not tried again.
    last_digest: Option<String>,
    /// Whether the latest change was refused.
    is_refused: bool,
    missing_since: Option<Instant>,
}

/// What came of reading a source.
struct Reading {
    /// The files that were read or looked for, even if the reading failed.
    files: WatchedFiles,
    /// This is `Ok(None)` for a converter that is not wanted.
    definition: Result<Option<Definition>>,
}

/// An application as its files define it.
struct Definition {
    manifest: Manifest,
    /// The digest of the manifest and the files that it names.
    digest: String,
    files: Option<Arc<RevisionFiles>>,
}

impl Watcher {
    /// Starts all applications, or else none.
    pub fn start(supervisor: Arc<Supervisor>, paths: Vec<PathBuf>) -> Result<Self> {
        let manifest_paths = manifest::find(&paths)?;
        if manifest_paths.is_empty()
            && let Some(path) = paths.first()
        {
            let advice = Location::whole(path).invalid("there is no application.yaml here yet; `weir new` makes one");
            supervisor.services.telemetry.runtime_logger().warning(advice);
        }

        let now = Instant::now();
        let mut watcher = Self {
            supervisor,
            paths,
            listings: Listings::default(),
            watched: BTreeMap::new(),
            last_search: now,
            last_poll: now,
        };
        let sources =
            watcher.applications_in(&manifest_paths).into_iter().map(Source::Manifest).chain([Source::Converter]);
        let revisions = watcher.load_first_revisions(sources)?;

        watcher.supervisor.expect_applications(revisions.len());
        let on_probation = false;
        for revision in revisions {
            watcher.supervisor.run(revision, on_probation)?;
        }
        Ok(watcher)
    }

    /// Applies the changes that are complete. Call it several times a second.
    pub fn poll(&mut self) {
        if self.last_poll.elapsed() < POLL_INTERVAL_PER_APPLICATION * self.watched.len() as u32 {
            return;
        }
        self.last_poll = Instant::now();

        if self.last_search.elapsed() >= SEARCH_INTERVAL {
            self.search();
            self.last_search = Instant::now();
        }

        for source in self.poll_settled_sources() {
            // The entry is taken out, so that those which are left are the other sources.
            let Some(mut watched) = self.watched.remove(&source) else { continue };
            self.reload(&source, &mut watched);
            self.watched.insert(source, watched);
        }
    }

    /// Reads, compiles and begins to watch each source. Nothing runs yet.
    fn load_first_revisions(&mut self, sources: impl Iterator<Item = Source>) -> Result<Vec<Revision>> {
        let mut revisions: Vec<Revision> = Vec::new();
        for source in sources {
            let Reading { files, definition } = self.read(&source);
            let Some(Definition { manifest, digest, files: revision_files }) = definition? else { continue };
            manifest::check_against(&manifest, revisions.iter().map(|revision| &revision.compiled.manifest))?;

            let application = Some(manifest.name.clone());
            let compiled = self.supervisor.load(manifest)?;
            // This shows that its guests start, before any application runs.
            compiled.start()?;

            let watched = Watched { files, application, last_digest: Some(digest.clone()), ..Watched::default() };
            self.watched.insert(source, watched);
            revisions.push(Revision { number: FIRST_REVISION, bundle: digest, compiled, files: revision_files });
        }
        Ok(revisions)
    }

    /// The sources whose files have changed, and have stopped changing.
    fn poll_settled_sources(&mut self) -> Vec<Source> {
        let mut settled = Vec::new();
        for (source, watched) in &mut self.watched {
            let has_settled = watched.files.poll_settled();
            if has_settled && source.exists() && watched.missing_since.is_none() {
                settled.push(source.clone());
            }
        }
        settled
    }

    fn reload(&mut self, source: &Source, watched: &mut Watched) {
        let Reading { files, definition } = self.read(source);
        watched.files = files;
        // If the files are changing again, some may have been read from before that change and some from after.
        let is_changing_again = watched.files.poll_changed();
        if is_changing_again {
            return;
        }

        let outcome = match definition {
            Ok(Some(definition)) => self.deploy(definition, watched),
            Ok(None) => Ok(()),
            Err(error) => Err(error),
        };
        watched.is_refused = outcome.is_err();
        if let Err(error) = outcome {
            self.supervisor.refuse(watched.application.as_deref(), &error);
        }
    }

    fn read(&self, source: &Source) -> Reading {
        let config = &self.supervisor.services.config();
        let files = RefCell::new(WatchedFiles::default());
        let recorder = Recorder::new(|path: &Path| files.borrow_mut().add(path));
        let loaded = match source {
            Source::Manifest(path) => manifest::load(path, &recorder, config).and_then(|manifest| {
                config.check_name_for_files(&manifest.name).map_err(|problem| manifest.at.invalid(problem))?;
                Ok(Some(manifest))
            }),
            Source::Converter => manifest::converter(&recorder, config),
        };
        let bundle = recorder.into_bundle(source.path().unwrap_or(Path::new("")));

        let digest = bundle.digest();
        let revision_files = source.path().and_then(Path::parent).map(|it| RevisionFiles { bundle, folder: it.into() });
        let definition = loaded
            .map(|loaded| loaded.map(|manifest| Definition { manifest, digest, files: revision_files.map(Arc::new) }));
        Reading { files: files.into_inner(), definition }
    }

    /// Runs what a source now defines, on probation. `watched` is that source's entry.
    fn deploy(&mut self, definition: Definition, watched: &mut Watched) -> Result<()> {
        let Definition { manifest, digest, files } = definition;
        let name = manifest.name.clone();

        let has_stopped = self.supervisor.status(&name).is_some_and(|status| status.health.state == State::Stopped);
        if watched.last_digest.as_ref() == Some(&digest) && !has_stopped {
            return Ok(());
        }
        self.check_name_is_free(&manifest)?;
        let compiled = self.supervisor.load(manifest)?;

        // If the application is renamed, the old one is removed only once the guests of the new one are seen to start.
        if let Some(old_name) = &watched.application
            && *old_name != name
        {
            compiled.start()?;
            self.supervisor.remove(old_name);
            watched.application = None;
        }

        let number = match self.supervisor.status(&name) {
            Some(status) => status.revision.number + 1,
            None => FIRST_REVISION,
        };
        let on_probation = true;
        self.supervisor.run(Revision { number, bundle: digest.clone(), compiled, files }, on_probation)?;

        // If another source ran this application, its manifest has moved here.
        if let Some(other) = self.watched.values_mut().find(|other| other.runs(&name)) {
            other.application = None;
        }
        watched.application = Some(name);
        watched.last_digest = Some(digest);
        Ok(())
    }

    /// Refuses a manifest if another one that is still there defines the same application.
    fn check_name_is_free(&self, manifest: &Manifest) -> Result<()> {
        let name = &manifest.name;
        if let Some((source, other)) = self.watched.iter().find(|(_, other)| other.runs(name))
            && let Some(path) = source.path()
            && other.missing_since.is_none()
        {
            let path = path.display();
            return Err(manifest.at.invalid(format_args!("the application `{name}` is also defined in {path}")));
        }
        Ok(())
    }

    /// Begins to watch new manifests, and removes the applications whose manifests are gone.
    fn search(&mut self) {
        let mut paths = self.paths.clone();
        paths.retain(|path| !matches!(path.try_exists(), Ok(false)));
        // A folder that cannot be read just now has not lost its applications.
        let Ok(found) = manifest::find(&paths) else { return };
        let found = self.applications_in(&found);

        for path in &found {
            self.watched
                .entry(Source::Manifest(path.clone()))
                .or_insert_with(|| Watched { files: WatchedFiles::of_new_file(&path.file), ..Watched::default() });
        }
        self.note_missing_manifests(&found);
        self.remove_long_missing_manifests();
    }

    fn applications_in(&mut self, manifests: &[PathBuf]) -> Vec<ManifestPath> {
        self.listings
            .update(manifests, &self.supervisor.services.config(), |error| self.supervisor.refuse(None, &error))
    }

    fn note_missing_manifests(&mut self, found: &[ManifestPath]) {
        for (source, watched) in &mut self.watched {
            let is_missing = matches!(source, Source::Manifest(path) if !found.contains(path));
            if is_missing {
                watched.missing_since.get_or_insert_with(Instant::now);
            } else {
                watched.missing_since = None;
            }
        }
    }

    fn remove_long_missing_manifests(&mut self) {
        let gone = self.watched.extract_if(.., |_, watched| watched.is_long_missing());
        let names: Vec<_> = gone.filter_map(|(_, watched)| watched.application).collect();
        for name in names {
            self.supervisor.remove(&name);
            self.retry_refused();
        }
    }

    /// Has the refused sources read again, since a removed application may have stood in their way.
    fn retry_refused(&mut self) {
        for watched in self.watched.values_mut() {
            if watched.is_refused {
                watched.files.mark_changed();
            }
        }
    }
}

impl Source {
    fn path(&self) -> Option<&Path> {
        match self {
            Self::Manifest(path) => Some(&path.file),
            Self::Converter => None,
        }
    }

    fn exists(&self) -> bool {
        self.path().is_none_or(Path::exists)
    }
}

impl Watched {
    fn runs(&self, application: &str) -> bool {
        self.application.as_deref() == Some(application)
    }

    fn is_long_missing(&self) -> bool {
        self.missing_since.is_some_and(|since| since.elapsed() >= MISSING_GRACE)
    }
}
