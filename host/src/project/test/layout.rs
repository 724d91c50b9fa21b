//! Finds a manifest's cases, and refuses what looks like part of one but would not be read.

use std::path::{Path, PathBuf};

use crate::document::{Location, Result, suggestion};

pub const EXPECTED: [&str; 3] = ["expected.yaml", "expected.yml", "expected.json"];
const SIDES: [&str; 2] = ["from", "to"];
/// Other files, such as notes and scripts, may lie among the cases.
const DATA_EXTENSIONS: [&str; 5] = ["json", "jsonl", "ndjson", "yaml", "yml"];

/// The folders that have `topics`: `test` itself, and those under it at any depth.
pub fn cases(manifest: &Path) -> Result<Vec<PathBuf>> {
    refuse_misplaced(&manifest.with_file_name("tests"))?;
    let mut found = Vec::new();
    search(&manifest.with_file_name("test"), &[], &mut found)?;
    Ok(found)
}

/// What is in a folder and not hidden, by name. A folder that is not there has nothing.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listed.map_err(|error| Location::whole(folder).invalid(format_args!("cannot search it: {error}")))?;
    paths.retain(|path| !name(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

/// `outer` has the real paths of the folders that lead to this one.
fn search(folder: &Path, outer: &[PathBuf], found: &mut Vec<PathBuf>) -> Result<()> {
    let real = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    if outer.contains(&real) {
        return Err(Location::whole(folder).invalid("this link leads to a folder that it is in; remove it"));
    }
    let outer = [outer, &[real]].concat();
    let (is_case, mut has_expected) = (is_case(folder), false);
    found.extend(is_case.then(|| folder.to_owned()));
    for path in entries(folder)? {
        match name(&path).as_str() {
            "topics" if is_case => check_sides(&path)?,
            "topics" => return unread(&path, "it must be a folder"),
            own if EXPECTED.contains(&own) && !is_case => return unread(&path, "there is no `topics` beside it"),
            own if EXPECTED.contains(&own) && has_expected => return unread(&path, "a case has only one such file"),
            own if EXPECTED.contains(&own) => has_expected = true,
            _ if path.is_dir() => {
                check_not_topics(&path)?;
                search(&path, &outer, found)?;
            }
            _ => check_not_data(&path)?,
        }
    }
    Ok(())
}

fn is_case(folder: &Path) -> bool {
    folder.join("topics").is_dir()
}

fn check_sides(topics: &Path) -> Result<()> {
    let is_side = |path: &PathBuf| SIDES.contains(&name(path).as_str()) && path.is_dir();
    match entries(topics)?.iter().find(|path| !is_side(path)) {
        Some(path) => unread(path, "`topics` holds only the folders `from` and `to`"),
        None => Ok(()),
    }
}

/// A side that is not in `topics` may hold an expectation with no file, which is that nothing comes.
fn check_not_topics(folder: &Path) -> Result<()> {
    match SIDES.contains(&name(folder).as_str()) && !is_case(folder) {
        true => unread(folder, "`from` and `to` belong in a folder `topics`"),
        false => Ok(()),
    }
}

fn check_not_data(file: &Path) -> Result<()> {
    let own = name(file).to_lowercase();
    let (stem, extension) = own.rsplit_once('.').unwrap_or((own.as_str(), ""));
    if suggestion(stem, ["expected"]).is_some() {
        return unread(file, "did you mean `expected.yaml`?");
    }
    if DATA_EXTENSIONS.contains(&extension) {
        return unread(file, "move it to a case's topics/from/<topic>/ or topics/to/<topic>/, or out of `test`");
    }
    Ok(())
}

fn refuse_misplaced(folder: &Path) -> Result<()> {
    match is_case(folder) || entries(folder)?.iter().any(|inner| is_case(inner)) {
        true => unread(folder, "cases belong in `test`"),
        false => Ok(()),
    }
}

fn unread(path: &Path, advice: &str) -> Result<()> {
    Err(Location::whole(path).invalid(format_args!("no case reads this; {advice}")))
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
