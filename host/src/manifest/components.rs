//! The components that a manifest names, for a build, which comes before they can be read.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::document::{Fields, Location, Node, Result};

pub struct NamedComponent {
    pub file: PathBuf,
    /// The WIT's world that it must target.
    pub world: &'static str,
    pub at: Location,
}

pub fn components(manifest: &Path, config: &Config) -> Result<Vec<NamedComponent>> {
    let mut config = config.clone();
    config.allows_stand_ins = true;
    let (_, resolved) = super::resolve(manifest, &super::Disk, &config)?;
    let mut named: Vec<NamedComponent> = Vec::new();
    for part in Fields::lenient(&resolved.manifest)?.required("parts", Node::list)? {
        let fields = Fields::lenient(part)?;
        let Some(node) = fields.node("component") else { continue };
        let world = match (fields.required("type", Node::text)?, fields.optional("stateful", Node::boolean)?) {
            ("aggregate", _) => "aggregate-part",
            (_, Some(true)) => "stateful-part",
            _ => "stream-part",
        };
        let file = super::parts::beside(node)?;
        if named.iter().all(|other| other.file != file) {
            named.push(NamedComponent { file, world, at: node.at.clone() });
        }
    }
    Ok(named)
}
