//! Reads an object's fields by name, and suggests a name for one that is misspelt.

use super::error::{Location, Result};
use super::node::Node;

/// Comparing takes quadratic time, so only this many characters of a name count.
const MAX_COMPARED_CHARACTERS: usize = 256;
/// A name may be one edit away from a known one for every so many of its bytes.
const BYTES_PER_EDIT: usize = 3;
const MAX_EDITS: usize = 3;

/// The fields of an object, read by name. A field that is null counts as absent.
pub struct Fields<'a> {
    entries: &'a [(String, Node)],
    at: &'a Location,
}

impl<'a> Fields<'a> {
    /// Refuses any field that is not `known`.
    pub fn strict(node: &'a Node, known: &[&str]) -> Result<Self> {
        let fields = Self::lenient(node)?;
        for (name, value) in fields.entries {
            if !known.contains(&name.as_str()) {
                let advice = suggestion(name, known.iter().copied())
                    .unwrap_or_else(|| format!("; known here: {}", known.join(", ")));
                return Err(value.invalid(format_args!("unknown field `{name}`{advice}")));
            }
        }
        Ok(fields)
    }

    /// Takes an object with any fields.
    pub fn lenient(node: &'a Node) -> Result<Self> {
        Ok(Self { entries: node.entries()?, at: &node.at })
    }

    /// Stands for an object that was left out.
    pub fn none(at: &'a Location) -> Self {
        Self { entries: &[], at }
    }

    pub fn node(&self, name: &str) -> Option<&'a Node> {
        let (_, node) = self.entries.iter().find(|(field, node)| field == name && !node.is_null())?;
        Some(node)
    }

    /// Reads a field with `read`, if it is there. An error about the kind of its value gets the field's name.
    pub fn optional<T>(&self, name: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        let Some(node) = self.node(name) else { return Ok(None) };
        let value = read(node).map_err(|error| error.in_field(name))?;
        Ok(Some(value))
    }

    pub fn required<T>(&self, name: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<T> {
        self.optional(name, read)?.ok_or_else(|| self.at.invalid(format_args!("`{name}` is missing")))
    }
}

/// Gives "; did you mean `x`?", if one of the `known` names is close to `name`.
pub fn suggestion<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> Option<String> {
    let given = normalise(name);
    let max_edits = (given.len() / BYTES_PER_EDIT).clamp(1, MAX_EDITS);

    let by_distance = known.into_iter().map(|known| (strsim::damerau_levenshtein(&given, &normalise(known)), known));
    let (edits, nearest) = by_distance.min()?;
    if edits > max_edits {
        return None;
    }
    Some(format!("; did you mean `{nearest}`?"))
}

/// Makes `LOG_LEVEL`, `log-level` and `logLevel` the same.
fn normalise(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "").chars().take(MAX_COMPARED_CHARACTERS).collect()
}
