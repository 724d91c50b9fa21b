//! Knows which applications each manifest has or lists, and reads it again only when its files change.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::watched_files::WatchedFiles;
use super::writers::is_being_written;
use crate::config::Config;
use crate::document::Invalid;
use crate::manifest::{self, ManifestPath, Recorder};

#[derive(Default)]
pub struct Listings(BTreeMap<PathBuf, Listing>);

struct Listing {
    files: WatchedFiles,
    applications: Vec<ManifestPath>,
}

impl Listings {
    /// The applications of these manifests. A list with a mistake keeps those that it had, and `on_error` is told.
    pub fn update(
        &mut self,
        manifests: &[PathBuf],
        config: &Config,
        mut on_error: impl FnMut(Invalid),
    ) -> Vec<ManifestPath> {
        let mut earlier = std::mem::take(&mut self.0);
        let mut applications = Vec::new();
        for file in manifests {
            // A file that cannot be listed is taken for one application, which then says what is wrong.
            let mut listing = earlier.remove(file).unwrap_or_else(|| Listing::read(file, vec![file.into()], config).0);
            if listing.files.poll_changed() && !is_being_written(file) {
                let error;
                (listing, error) = Listing::read(file, listing.applications, config);
                error.filter(|_| listing.applications != [file.into()]).map(&mut on_error);
            }
            applications.extend(listing.applications.iter().cloned());
            self.0.insert(file.clone(), listing);
        }
        // Without a list there are no repeats, and looking for them costs a system call for each.
        let has_list = applications.iter().map(|it| &it.file).ne(manifests);
        if has_list { manifest::without_repeats(applications) } else { applications }
    }
}

impl Listing {
    fn read(file: &Path, earlier: Vec<ManifestPath>, config: &Config) -> (Self, Option<Invalid>) {
        let files = RefCell::new(WatchedFiles::default());
        let listed = manifest::list(file, &Recorder::new(|path: &Path| files.borrow_mut().add(path)), config);
        let files = files.into_inner();
        match listed {
            Ok(applications) => (Self { files, applications }, None),
            Err(error) => (Self { files, applications: earlier }, Some(error)),
        }
    }
}
