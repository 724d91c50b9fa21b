//! Turns a manifest as it is written into one tree, with no references and no names of YAML files left in it.
//!
//! - The `resolver` has what the steps share. `declare` gives the `parameters` their values, and `fill` puts those in
//!   for each `reference`.
//! - `sequences` follows the files and the includes of parts and pipelines, and `validators` those of validators.

mod declare;
mod fill;
mod parameters;
mod reference;
mod resolver;
mod sequences;
mod validators;

use serde_json::Value;

use self::fill::Syntax;
use self::parameters::Scope;
use self::resolver::Resolver;
use super::files::{Disk, Files};
use super::named_files::NamedFiles;
use crate::config::{Config, Secrets};
use crate::document::{Content, Fields, Node, Result};

/// A manifest with its parameters and its files filled in.
pub struct Resolved {
    /// The application's name.
    pub name: String,
    pub root: Node,
    /// The same tree, with a mask for each value from the config. Pipelines in files are not in it.
    pub shown: Value,
    /// The host's secrets, and the values from the config.
    pub secrets: Secrets,
    /// Some `config:` parameter has a stand-in for its value.
    pub has_stand_ins: bool,
    /// The path and the value of each `config:` parameter.
    pub config_values: Vec<(String, Value)>,
}

pub fn resolve(written: &Node, name: String, files: &dyn Files, config: &Config) -> Result<Resolved> {
    let files = NamedFiles::new(files, config.limits.file_size, config.limits.file_size);
    let mut resolver = Resolver::new(&name, &files, config);
    let filled = resolver.manifest(written);

    let Resolver { secrets, stand_ins, config_values, .. } = resolver;
    let (root, shown) = filled.map_err(|error| secrets.mask_error(error))?;
    Ok(Resolved { name, root, shown, secrets, has_stand_ins: stand_ins > 0, config_values })
}

/// Fills in `${ENV}`, and refuses any other parameter.
pub fn with_environment(node: &Node, config: &Config) -> Result<Node> {
    let no_files = NamedFiles::new(&Disk, 0, 0);
    Resolver::new("", &no_files, config).fill(node, &Scope::outermost(config), Syntax::Manifest)
}

impl Resolver<'_> {
    /// Gives the tree, and what is shown of it.
    fn manifest(&mut self, written: &Node) -> Result<(Node, Value)> {
        let declared = Fields::lenient(written)?.optional("parameters", Node::entries)?.unwrap_or_default();
        let scope = self.declare(declared, &Scope::outermost(self.config))?;

        let (mut fields, mut shown) = (Vec::new(), serde_json::Map::new());
        for (name, value) in written.entries()? {
            let (filled, masked) = match name.as_str() {
                "parts" if !value.is_null() => self.parts(value, &scope)?,
                // Their names must match those in the parts.
                "topics" => self.fill_and_mask(value, &scope, Syntax::Topics)?,
                "parameters" => (Node { content: Content::Null, at: value.at.clone() }, scope.shown()),
                _ => self.fill_and_mask(value, &scope, Syntax::Manifest)?,
            };
            fields.push((name.clone(), filled));
            shown.insert(name.clone(), masked);
        }
        Ok((Node { content: Content::Map(fields), at: written.at.clone() }, shown.into()))
    }
}
