use super::{Content, Invalid, Location, Node, Result};

/// The fields of an object, read by name. A field that is null counts as absent.
pub struct Fields<'a> {
    entries: &'a [(String, Node)],
    at: &'a Location,
}

impl<'a> Fields<'a> {
    /// Refuses any field that is not `known`.
    pub fn strict(node: &'a Node, known: &[&str]) -> Result<Self> {
        let fields = Self::lenient(node)?;
        fields.unknown(known, "").next().map_or(Ok(fields), Err)
    }

    pub fn lenient(node: &'a Node) -> Result<Self> {
        Ok(Self { entries: node.entries()?, at: &node.at })
    }

    /// Stands for an object that was left out.
    pub fn none(at: &'a Location) -> Self {
        Self { entries: &[], at }
    }

    /// One complaint for each field that is not `known`, which it names with `prefix` in front.
    pub fn unknown<'k>(&self, known: &'k [&str], prefix: &'k str) -> impl Iterator<Item = Invalid> + use<'a, 'k> {
        self.entries.iter().filter(|(name, _)| !known.contains(&name.as_str())).map(move |(name, node)| {
            let advice = suggestion(name, known.iter().copied())
                .unwrap_or_else(|| format!("; known here: {}", known.join(", ")));
            node.invalid(format_args!("unknown field `{prefix}{name}`{advice}"))
        })
    }

    pub fn node(&self, name: &str) -> Option<&'a Node> {
        self.entries
            .iter()
            .find(|(own, node)| own == name && !matches!(node.content, Content::Null))
            .map(|(_, node)| node)
    }

    pub fn optional<T>(&self, name: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        self.node(name).map(read).transpose().map_err(|error| error.in_field(name))
    }

    pub fn required<T>(&self, name: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<T> {
        self.optional(name, read)?.ok_or_else(|| self.at.invalid(format_args!("`{name}` is missing")))
    }
}

/// "; did you mean `x`?", if one of the `known` names is close to `name`.
pub fn suggestion<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "").chars().take(256).collect::<String>();
    let given = plain(name);
    let scored = known.into_iter().map(|known| (strsim::damerau_levenshtein(&given, &plain(known)), known));
    let (_, nearest) = scored.filter(|&(distance, _)| distance <= (given.len() / 3).clamp(1, 3)).min()?;
    Some(format!("; did you mean `{nearest}`?"))
}
