//! Reads a topic's `schema` file, and the files that it imports. Those must be in the application's folder.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::files::Files;
use crate::config::Limits;
use crate::document::{self, Location, Node, ReadError, Result};
use crate::limit::Limit;
use crate::schema::{self, DatumType, InvalidSchema, MAX_REFERENCES, MAX_SCHEMA_BYTES, Reference, SchemaType, Source};

/// A schema that comes with the application.
#[derive(Debug)]
pub struct SchemaFile {
    pub source: Arc<Source>,
    pub datum_type: DatumType,
}

/// Reads the file that `node` names. `message` chooses among the messages of a `.proto` file.
pub fn read(
    node: &Node,
    schema_type: SchemaType,
    message: Option<&str>,
    files: &dyn Files,
    limits: &Limits,
) -> Result<SchemaFile> {
    let folder = node.at.file.parent().unwrap_or(Path::new(""));
    let mut reader = ImportReader { schema_type, folder, files, limits, imported: HashMap::new(), bytes: 0 };
    let path = Path::new(node.text()?);
    let bytes = reader.read_file(path).map_err(|error| node.at.unreadable(path.display(), &error))?;
    let source = Arc::new(reader.with_imports(path, &bytes)?);

    let datum_type = DatumType::parse(schema_type, &source, message).map_err(|error| reader.invalid(path, error))?;
    Ok(SchemaFile { source, datum_type })
}

/// Gathers the files of one schema. Every path here is from the application's folder.
struct ImportReader<'a> {
    schema_type: SchemaType,
    folder: &'a Path,
    files: &'a dyn Files,
    limits: &'a Limits,
    /// By the name under which each is imported.
    imported: HashMap<String, ImportedFile>,
    bytes: usize,
}

struct ImportedFile {
    path: PathBuf,
    /// It has none while its own imports are being read.
    source: Option<Arc<Source>>,
}

impl ImportReader<'_> {
    fn with_imports(&mut self, path: &Path, bytes: &[u8]) -> Result<Source> {
        self.bytes += bytes.len();
        if self.bytes > MAX_SCHEMA_BYTES || self.imported.len() > MAX_REFERENCES {
            let limits = format!("a schema has at most {MAX_REFERENCES} imports, and {MAX_SCHEMA_BYTES} bytes in all");
            return Err(self.at(path).invalid(limits));
        }

        let text = document::decode_text(bytes, &self.folder.join(path))?;
        let mut references = Vec::new();
        for name in schema::imports(self.schema_type, &text).map_err(|error| self.invalid(path, error))? {
            references.push(Reference { source: self.import(&name, path)?, name });
        }
        Ok(Source { text, references })
    }

    fn import(&mut self, name: &str, importer: &Path) -> Result<Arc<Source>> {
        let (path, bytes) = self.find(name, importer)?;
        let problem = match self.imported.get(name) {
            Some(earlier) if earlier.path != path => {
                "is the name of two files, of which a registry could keep only one"
            }
            Some(ImportedFile { source: Some(source), .. }) => return Ok(source.clone()),
            Some(_) => "leads back to this file, and a registry takes no loop of references",
            None => {
                self.imported.insert(name.into(), ImportedFile { path: path.clone(), source: None });
                let source = Arc::new(self.with_imports(&path, &bytes)?);
                self.imported.insert(name.into(), ImportedFile { path, source: Some(source.clone()) });
                return Ok(source);
            }
        };
        Err(self.at(importer).invalid(format_args!("{name:?} {problem}")))
    }

    /// A `$ref` is from the importer's folder. A Protobuf import is from a root, which is that folder or one above it.
    fn find(&self, name: &str, importer: &Path) -> Result<(PathBuf, Bytes)> {
        let root_count = if self.schema_type == SchemaType::Protobuf { usize::MAX } else { 1 };
        let roots = importer.ancestors().skip(1).take(root_count);
        for path in roots.filter_map(|root| within_folder(&root.join(name))) {
            match self.read_file(&path) {
                Ok(bytes) => return Ok((path, bytes)),
                Err(ReadError::Io(error)) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(self.at(importer).unreadable(format_args!("{name:?}"), &error)),
            }
        }
        let problem = "is no file in the application's folder, and a schema may refer to nothing else";
        Err(self.at(importer).invalid(format_args!("{name:?} {problem}")))
    }

    fn read_file(&self, path: &Path) -> std::result::Result<Bytes, ReadError> {
        self.files.read(&self.folder.join(path), self.limits.file_size, Limit::FileSize)
    }

    fn at(&self, path: &Path) -> Location {
        Location::whole(self.folder.join(path))
    }

    fn invalid(&self, path: &Path, error: InvalidSchema) -> document::Invalid {
        Location { line: error.line.unwrap_or(0), ..self.at(path) }.invalid(error)
    }
}

/// A path without `.` and `..`. Gives none for one that is absolute, or that leads out of where it starts.
fn within_folder(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => plain.push(name),
            Component::CurDir => {}
            Component::ParentDir if plain.pop() => {}
            Component::ParentDir | Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(plain)
}
