//! Finds a manifest's cases.
//!
//! What looks like part of a case but would not be read is refused, so that a slip in a name cannot make a case pass.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::document::{Invalid, Location, Result, suggestion};
use crate::manifest::{self, Disk, ManifestPath};

/// The names that the file with a case's expected counts, event traces and logs may have.
pub const EXPECTED_FILES: [&str; 3] = ["expected.yaml", "expected.yml", "expected.json"];
/// The names that a case's script may have.
pub const SCRIPT_FILES: [&str; 3] = ["script.yaml", "script.yml", "script.json"];
/// The two folders in a case's `topics`.
const SIDES: [&str; 2] = ["from", "to"];
/// A stray file with one of these extensions is refused. Others, such as notes and scripts, may lie among the cases.
const DATA_EXTENSIONS: [&str; 5] = ["json", "jsonl", "ndjson", "yaml", "yml"];

/// The folders that have a folder `topics` or a script: `test` beside the manifest, and those under it at any depth.
pub fn cases(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut cases = Vec::new();
    search(folder, &[], &mut cases)?;
    Ok(cases)
}

/// That is `test`, beside the manifest. Applications that are written in one folder may each have a `test/<name>`.
pub fn folder_of_cases(application: &ManifestPath, all: &[ManifestPath], config: &Config) -> Result<PathBuf> {
    check_has_no_cases(&application.file.with_file_name("tests"))?;
    let folder = application.file.with_file_name("test");
    let own_folder = |path| Ok(folder.join(manifest::application_name(path, &Disk, config)?));

    let neighbours = Vec::from_iter(all.iter().filter(|other| other.file.parent() == application.file.parent()));
    if neighbours.len() > 1 && neighbours.into_iter().any(|it| own_folder(it).is_ok_and(|it: PathBuf| it.is_dir())) {
        return own_folder(application);
    }
    Ok(folder)
}

/// A case's path under the folder of cases. The case in that folder itself is called `test`.
pub fn case_name(case: &Path, folder: &Path) -> PathBuf {
    let below = case.strip_prefix(folder).unwrap_or(case);
    if below.as_os_str().is_empty() { "test".into() } else { below.into() }
}

/// The file in a case's folder that has one of these names.
pub fn find_file(folder: &Path, names: [&str; 3]) -> Option<PathBuf> {
    // A broken link counts as a file, so that it is reported.
    names.map(|name| folder.join(name)).into_iter().find(|file| file.symlink_metadata().is_ok())
}

/// What is in a folder and not hidden, sorted by name. A folder that is not there counts as empty.
pub fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let cannot_search = |error| Location::whole(folder).invalid(format_args!("cannot search it: {error}"));
    let mut paths = Vec::new();
    for entry in folder.read_dir().map_err(cannot_search)? {
        let path = entry.map_err(cannot_search)?.path();
        if !file_name(&path).starts_with('.') {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Adds the cases in and under `folder` to `cases`. `ancestors` has the real paths of the folders that lead to it.
fn search(folder: &Path, ancestors: &[PathBuf], cases: &mut Vec<PathBuf>) -> Result<()> {
    let real_path = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    if ancestors.contains(&real_path) {
        return Err(Location::whole(folder).invalid("this link leads to a folder that it is in; remove it"));
    }
    let mut ancestors = ancestors.to_vec();
    ancestors.push(real_path);

    let is_case = is_case(folder);
    if is_case {
        cases.push(folder.to_owned());
    }

    for path in visible_entries(folder)? {
        let name = file_name(&path);
        if name == "topics" {
            check_topics_folder(&path)?;
        } else if let Some(names) = [EXPECTED_FILES, SCRIPT_FILES].into_iter().find(|it| it.contains(&name.as_str())) {
            if !is_case {
                return Err(never_read(&path, "there is no `topics` or `script.yaml` beside it"));
            }
            if names.iter().any(|other| *other < name.as_str() && folder.join(other).exists()) {
                return Err(never_read(&path, "a case has only one such file"));
            }
        } else if path.is_dir() {
            check_not_stray_side(&path)?;
            search(&path, &ancestors, cases)?;
        } else {
            check_not_stray_data(&path)?;
        }
    }
    Ok(())
}

fn is_case(folder: &Path) -> bool {
    folder.join("topics").is_dir() || find_file(folder, SCRIPT_FILES).is_some()
}

fn has_name_of_side(path: &Path) -> bool {
    SIDES.contains(&file_name(path).as_str())
}

fn check_topics_folder(topics: &Path) -> Result<()> {
    if !topics.is_dir() {
        return Err(never_read(topics, "it must be a folder"));
    }
    for path in visible_entries(topics)? {
        if !has_name_of_side(&path) || !path.is_dir() {
            return Err(never_read(&path, "`topics` holds only the folders `from` and `to`"));
        }
    }
    Ok(())
}

/// Refuses a `from` or `to` outside `topics`.
///
/// Looking for stray files would not be enough, since an empty folder is an expectation too: that nothing comes.
fn check_not_stray_side(folder: &Path) -> Result<()> {
    if has_name_of_side(folder) && !is_case(folder) {
        return Err(never_read(folder, "`from` and `to` belong in a folder `topics`"));
    }
    Ok(())
}

fn check_not_stray_data(file: &Path) -> Result<()> {
    let name = file_name(file).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name.as_str(), ""));
    if suggestion(stem, ["expected"]).is_some() {
        return Err(never_read(file, "did you mean `expected.yaml`?"));
    }
    // A `script.sh` may lie here, but an editor that has saved `script.yaml.txt` has hidden the script.
    let is_data = DATA_EXTENSIONS.contains(&extension);
    if (is_data && suggestion(stem, ["script"]).is_some()) || (extension == "txt" && SCRIPT_FILES.contains(&stem)) {
        return Err(never_read(file, "did you mean `script.yaml`?"));
    }
    if is_data {
        return Err(never_read(
            file,
            "move it to a case's topics/from/<topic>/ or topics/to/<topic>/, or out of `test`",
        ));
    }
    Ok(())
}

/// Refuses a folder that is a case, or has one directly in it.
fn check_has_no_cases(folder: &Path) -> Result<()> {
    if is_case(folder) || visible_entries(folder)?.iter().any(|entry| is_case(entry)) {
        return Err(never_read(folder, "cases belong in `test`"));
    }
    Ok(())
}

fn never_read(path: &Path, advice: &str) -> Invalid {
    Location::whole(path).invalid(format_args!("no case reads this; {advice}"))
}
