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

    let by_distance = known.into_iter().map(|known| (strsim::damerau_levenshtein(&given, &normalise(known)), known));
    let (edits, nearest) = by_distance.min()?;
    if edits > max_edits(&given) {
        return None;
    }
    Some(format!("; did you mean `{nearest}`?"))
}

/// What to say after a wrong name: the nearest right ones, or if none is near, some of those that there are.
pub fn nearest_names<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    const MAX_NEAR: usize = 3;
    const MAX_LISTED: usize = 8;

    let given = normalise(name);
    let mut by_distance = Vec::new();
    for known in known {
        let normalised = normalise(known);
        let edits = strsim::damerau_levenshtein(&given, &normalised);
        let is_near = edits <= max_edits(&given) || normalised.contains(&given);
        by_distance.push((!is_near, edits, known));
    }
    by_distance.sort();

    let quoted = |names: &[(bool, usize, &str)]| Vec::from_iter(names.iter().map(|(.., name)| format!("`{name}`")));
    let near = by_distance.iter().take(MAX_NEAR).take_while(|(is_far, ..)| !is_far).count();
    match (near, by_distance.len()) {
        (_, 0) => String::new(),
        (0, count @ ..=MAX_LISTED) => {
            format!("; there {} {}", if count == 1 { "is" } else { "are" }, quoted(&by_distance).join(", "))
        }
        (0, _) => format!("; the nearest are {}", quoted(&by_distance[..MAX_NEAR]).join(", ")),
        _ => format!("; did you mean {}?", quoted(&by_distance[..near]).join(" or ")),
    }
}

fn max_edits(name: &str) -> usize {
    (name.len() / BYTES_PER_EDIT).clamp(1, MAX_EDITS)
}

/// Makes `LOG_LEVEL`, `log-level` and `logLevel` the same.
fn normalise(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "").chars().take(MAX_COMPARED_CHARACTERS).collect()
}
