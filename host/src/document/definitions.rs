//! Where each path of a HOCON config gets its value, and which other paths its substitutions read.
//!
//! This gives the resolved values their lines, and finds substitutions that would grow without bound.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::node::MAX_DEPTH;

/// A path such as `kafka.bootstrap.servers`, as its names.
pub type KeyPath = Vec<String>;

/// One assignment that gives a path a value that is not an object.
pub struct Definition {
    /// Its number among all definitions, in the order in which they were written.
    pub order: usize,
    pub line: usize,
    /// The bytes of its value, without what substitutions add.
    pub literal_size: usize,
    /// The paths that its substitutions read.
    pub references: Vec<KeyPath>,
}

/// All the definitions of a config. A path that is assigned again has several.
#[derive(Default)]
pub struct Definitions {
    by_path: BTreeMap<KeyPath, Vec<Definition>>,
    count: usize,
}

impl Definitions {
    /// Numbers a new definition. The caller fills it in, and then inserts it.
    pub fn begin(&mut self, line: usize) -> Definition {
        let order = self.count;
        self.count += 1;
        Definition { order, line, literal_size: 0, references: Vec::new() }
    }

    pub fn insert(&mut self, path: KeyPath, definition: Definition) {
        self.by_path.entry(path).or_default().push(definition);
    }

    /// The line that last sets `path`. For an object it is that of the first path below it. The root has none.
    pub fn line_of(&self, path: &KeyPath) -> Option<usize> {
        if path.is_empty() {
            return None;
        }
        let (_, definitions) = self.at_or_below(path).next()?;
        Some(definitions.last()?.line)
    }

    /// The dotted paths that the substitutions of other paths read.
    pub fn substituted_paths(&self) -> BTreeSet<String> {
        let mut substituted = BTreeSet::new();
        for (path, definitions) in &self.by_path {
            for reference in definitions.iter().flat_map(|definition| &definition.references) {
                if reference != path {
                    substituted.insert(reference.join("."));
                }
            }
        }
        substituted
    }

    /// The first definition with which the resolved config would exceed `max_size`, or resolving would go too deep.
    pub fn first_too_large(&self, max_size: usize) -> Option<&Definition> {
        let mut in_order = Vec::new();
        for (path, definitions) in &self.by_path {
            in_order.extend(definitions.iter().map(|definition| (path, definition)));
        }
        in_order.sort_by_key(|(_, definition)| definition.order);

        let mut estimator = Estimator { definitions: self, max_size, known: HashMap::new() };
        let mut total_size = 0_usize;
        for (path, definition) in in_order {
            total_size = total_size.saturating_add(estimator.expand(path, definition, 0).size);
            if total_size > max_size {
                return Some(definition);
            }
        }
        None
    }

    fn at_or_below<'a>(&'a self, path: &'a KeyPath) -> impl Iterator<Item = (&'a KeyPath, &'a Vec<Definition>)> {
        self.by_path.range(path.clone()..).take_while(|(other, _)| other.starts_with(path))
    }

    fn above<'a>(&'a self, path: &'a KeyPath) -> impl Iterator<Item = (&'a KeyPath, &'a Vec<Definition>)> {
        (1..path.len()).filter_map(|length| self.by_path.get_key_value(&path[..length]))
    }
}

/// What a definition's value comes to once its substitutions are resolved.
#[derive(Clone, Copy, Default)]
struct Expansion {
    /// In bytes. It is `usize::MAX` once a bound is exceeded.
    size: usize,
    /// The length of its longest chain of substitutions.
    chain: usize,
}

/// Works out expansions without making the values.
struct Estimator<'a> {
    definitions: &'a Definitions,
    max_size: usize,
    /// The expansions so far, by their definition's `order`.
    known: HashMap<usize, Expansion>,
}

impl Estimator<'_> {
    fn expand(&mut self, path: &KeyPath, definition: &Definition, depth: usize) -> Expansion {
        if let Some(&known) = self.known.get(&definition.order) {
            return known;
        }
        if depth > MAX_DEPTH {
            return Expansion { size: usize::MAX, chain: depth };
        }
        // A cycle comes back to this empty entry, and ends there. The resolver reports the cycle.
        self.known.insert(definition.order, Expansion::default());

        let all = self.definitions;
        let mut expansion = Expansion { size: definition.literal_size, chain: 0 };
        for reference in &definition.references {
            for (source_path, sources) in all.at_or_below(reference).chain(all.above(reference)) {
                // A path that refers to itself means its earlier value.
                let is_visible = |source: &&Definition| source_path != path || source.order < definition.order;
                if let Some(source) = sources.iter().rfind(is_visible) {
                    let inner = self.expand(source_path, source, depth + 1);
                    expansion.size = expansion.size.saturating_add(inner.size).saturating_add(1);
                    expansion.chain = expansion.chain.max(inner.chain + 1);
                }
                if expansion.size > self.max_size || expansion.chain > MAX_DEPTH {
                    return Expansion { size: usize::MAX, ..expansion };
                }
            }
        }
        self.known.insert(definition.order, expansion);
        expansion
    }
}
