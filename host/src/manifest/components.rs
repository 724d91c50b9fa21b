//! The components that a manifest names. A build needs them before the manifest can be loaded.

use std::path::PathBuf;

use super::files::{Disk, named_path};
use super::listing::ManifestPath;
use super::load::resolve;
use crate::config::Config;
use crate::document::{Fields, Location, Node, Result};

/// A component's file, which need not exist yet.
pub struct NamedComponent {
    pub file: PathBuf,
    /// The WIT world that it must target.
    pub world: &'static str,
    /// Where the manifest first names it.
    pub at: Location,
}

/// Gives each file once.
pub fn components(manifest: &ManifestPath, config: &Config) -> Result<Vec<NamedComponent>> {
    // Whoever builds need not have the hosts' parameters.
    let mut config = config.clone();
    config.allows_stand_ins = true;
    let resolved = resolve(manifest, &Disk, &config)?;

    let mut components: Vec<NamedComponent> = Vec::new();
    for part in Fields::lenient(&resolved.root)?.required("parts", Node::list)? {
        let fields = Fields::lenient(part)?;
        let Some(node) = fields.node("component") else { continue };
        let world = world_of(&fields)?;
        let file = named_path(node)?;
        if components.iter().all(|other| other.file != file) {
            components.push(NamedComponent { file, world, at: node.at.clone() });
        }
    }
    Ok(components)
}

fn world_of(part: &Fields) -> Result<&'static str> {
    let part_type = part.required("type", Node::text)?;
    let is_stateful = part.optional("stateful", Node::boolean)?.unwrap_or(false);
    match part_type {
        "aggregate" | "window" => Ok("aggregate-part"),
        _ if is_stateful => Ok("stateful-part"),
        _ => Ok("stream-part"),
    }
}
