//! Reads the files that a manifest names, and those that they name in turn.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use super::files::{Files, named_path};
use crate::document::{self, Location, Node, Result, yaml};
use crate::limit::Limit;

/// Files are followed by recursion. This also ends a cycle through symbolic links.
const MAX_DEPTH: usize = 16;
/// A file that is read again counts for at least this, so that many small ones cannot take long.
const LEAST_REPEAT_BYTES: usize = 256;
/// By this JSON Streams names a file in its own jar.
pub const RESOURCE_PREFIX: &str = "resource:";

/// Refuses a file that leads back to itself, and files that would grow without bound by naming each other often.
pub struct NamedFiles<'a> {
    files: &'a dyn Files,
    max_size: usize,
    /// By their plain paths.
    texts: RefCell<HashMap<PathBuf, Rc<str>>>,
    /// The plain paths of the files that are being read, the outermost first.
    open: RefCell<Vec<PathBuf>>,
    /// What all further readings of files that have been read once may come to.
    repeat_bytes_left: Cell<usize>,
}

impl<'a> NamedFiles<'a> {
    /// `max_size` is `limits.fileSize`. The files that are read more than once may add `repeat_bytes`.
    pub fn new(files: &'a dyn Files, max_size: usize, repeat_bytes: usize) -> Self {
        Self {
            files,
            max_size,
            texts: RefCell::default(),
            open: RefCell::default(),
            repeat_bytes_left: repeat_bytes.into(),
        }
    }

    /// Gives `work` the YAML or JSON in the file that `node` names.
    pub fn with_document<T>(&self, node: &Node, work: impl FnOnce(Node) -> Result<T>) -> Result<T> {
        self.with_text(node, |text, path| work(yaml::parse(text, path, self.max_size)?))
    }

    /// Gives `work` the text and the path of the file that `node` names.
    pub fn with_text<T>(&self, node: &Node, work: impl FnOnce(&str, &Path) -> Result<T>) -> Result<T> {
        if node.text()?.starts_with(RESOURCE_PREFIX) {
            let advice = "copy the file into the application's folder, and write its path";
            return Err(node.invalid(format_args!("weir has no `{RESOURCE_PREFIX}` files; {advice}")));
        }
        let path = named_path(node)?;
        let plain = plain_path(&path);
        self.check_can_open(&plain, &node.at)?;
        let text = self.read(&path, &plain, &node.at)?;

        self.open.borrow_mut().push(plain);
        let result = work(&text, &path);
        self.open.borrow_mut().pop();
        result
    }

    fn check_can_open(&self, plain: &Path, at: &Location) -> Result<()> {
        let mut open = self.open.borrow().clone();
        if open.is_empty() {
            open.push(plain_path(&at.file));
        }
        if let Some(first) = open.iter().position(|open| open == plain) {
            let cycle =
                open[first..].iter().map(PathBuf::as_path).chain([plain]).map(|path| path.display().to_string());
            return Err(at.invalid(format_args!("a file includes itself: {}", Vec::from_iter(cycle).join(" names "))));
        }
        if open.len() == MAX_DEPTH {
            return Err(at.invalid(format_args!("files name each other more than {MAX_DEPTH} deep")));
        }
        Ok(())
    }

    fn read(&self, path: &Path, plain: &Path, at: &Location) -> Result<Rc<str>> {
        if let Some(text) = self.texts.borrow().get(plain) {
            let left = self.repeat_bytes_left.get().checked_sub(text.len().max(LEAST_REPEAT_BYTES));
            let too_large =
                || at.exceeded(Limit::FileSize, "files that are named many times make the manifest too large");
            self.repeat_bytes_left.set(left.ok_or_else(too_large)?);
            return Ok(text.clone());
        }
        let bytes = self.files.read(path, self.max_size, Limit::FileSize);
        let bytes = bytes.map_err(|error| at.unreadable(plain.display(), &error))?;
        let text = Rc::<str>::from(document::decode_text(&bytes, path)?);
        self.texts.borrow_mut().insert(plain.into(), text.clone());
        Ok(text)
    }
}

/// A path without `.`, and with `..` only at its start.
pub fn plain_path(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}

/// Whether a script's text is the path of a file with one of these extensions.
pub fn is_path_with(text: &str, extensions: &[&str]) -> bool {
    // `.jq` and `.a.jq` are filters that read a field.
    let reads_field = text.starts_with('.') && !text.starts_with("./") && !text.starts_with("../");
    let has_script_syntax = text.contains(['|', '=', '$', '(', '\n']);
    let has_extension = text.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension));
    text.starts_with(RESOURCE_PREFIX) || (has_extension && !reads_field && !has_script_syntax)
}
