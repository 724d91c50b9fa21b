//! Finds the values of several field paths in one pass over a message.

use std::ops::Range;

use super::path::FieldPath;
use super::scan::{self, Name, Peeked};

/// The index of the field that is the whole message.
const ROOT: usize = 0;

/// Field paths as a tree, in which those that start alike share fields.
pub struct PathSet {
    fields: Vec<Field>,
}

#[derive(Default)]
struct Field {
    name: String,
    parent: usize,
    children: Vec<usize>,
}

/// One path of a set. Equal paths have the same id.
#[derive(Clone, Copy, PartialEq)]
pub struct PathId(usize);

/// What one message has at the paths of a set.
pub struct FoundValues<'a> {
    fields: &'a [Field],
    json: &'a [u8],
    /// Where each field's value was seen last. The range is empty if it was not seen.
    ranges: Vec<Range<usize>>,
}

impl Default for PathSet {
    fn default() -> Self {
        Self { fields: vec![Field::default()] }
    }
}

impl PathSet {
    pub fn insert(&mut self, path: &FieldPath) -> PathId {
        let mut parent = ROOT;
        for name in path.names() {
            let known = self.fields[parent].children.iter().copied().find(|&child| self.fields[child].name == *name);
            parent = known.unwrap_or_else(|| {
                let child = self.fields.len();
                self.fields.push(Field { name: name.clone(), parent, children: Vec::new() });
                self.fields[parent].children.push(child);
                child
            });
        }
        PathId(parent)
    }

    /// Reads validated JSON.
    pub fn find<'a>(&'a self, json: &'a [u8]) -> FoundValues<'a> {
        let mut found = FoundValues { fields: &self.fields, json, ranges: vec![0..0; self.fields.len()] };
        if !self.fields[ROOT].children.is_empty() {
            // The text is valid, so there is no error.
            let _ = found.read(ROOT, scan::peek(json, 0));
        }
        found
    }
}

impl<'a> FoundValues<'a> {
    /// What [`FieldPath::find`] would give.
    #[inline]
    pub fn get(&self, PathId(wanted): PathId) -> Option<&'a [u8]> {
        let range = self.ranges[wanted].clone();
        let mut field = wanted;
        while field != ROOT {
            field = self.fields[field].parent;
            // Of a repeated name the last one counts, and so nothing that was inside an earlier one does.
            if self.ranges[field].start > range.start {
                return None;
            }
        }
        Some(&self.json[range]).filter(|value| !value.is_empty() && *value != b"null")
    }

    /// Reads the value of a field, and gives the index after it.
    fn read(&mut self, field: usize, first: Peeked) -> scan::Result<usize> {
        let Self { fields, json, .. } = *self;
        let children = &fields[field].children;
        let end = if first.byte == b'{' && !children.is_empty() {
            let read_value = |name: Name, first| match children.iter().find(|&&child| name.is(&fields[child].name)) {
                Some(&child) => self.read(child, first),
                None => scan::value(json, first, usize::MAX),
            };
            scan::members(json, first.at + 1, read_value)?
        } else {
            scan::value(json, first, usize::MAX)?
        };
        self.ranges[field] = first.at..end;
        Ok(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It has so few names that they are often repeated, and are often those of a path.
    fn random_object(random: &mut fastrand::Rng, depth: usize) -> String {
        let member = |random: &mut fastrand::Rng| {
            let name = random.choice(["a", "b", r"\u0061", "ab"]).unwrap();
            let value = match random.u8(..8) {
                0 => "null".into(),
                1 => r#"[{"a":1}]"#.into(),
                2 => r#""{\"a\":2}""#.into(),
                3.. if depth > 0 && random.u8(..4) > 0 => random_object(random, depth - 1),
                _ => random.u32(..).to_string(),
            };
            format!(" \"{name}\" : {value} ")
        };
        let members: Vec<_> = (0..random.usize(..5)).map(|_| member(random)).collect();
        format!("{{{}}}", members.join(","))
    }

    #[test]
    fn a_set_finds_what_each_of_its_paths_does() {
        let random = &mut fastrand::Rng::with_seed(1);
        let mut found_count = 0;
        for _ in 0..5000 {
            let paths = random.choose_multiple(["a", "b", "a.a", "a.b", "b.a", "a.b.a", "a.a.b", "ab.a.a"], 3);
            let paths: Vec<_> = paths.into_iter().map(|path| FieldPath::parse(path).unwrap()).collect();
            let mut set = PathSet::default();
            let ids: Vec<_> = paths.iter().map(|path| set.insert(path)).collect();

            let json = format!(" {}", random_object(random, 3));
            let found = set.find(json.as_bytes());
            for (path, id) in paths.iter().zip(ids) {
                assert_eq!(found.get(id), path.find(json.as_bytes()), "{path} in {json}");
                found_count += usize::from(found.get(id).is_some());
            }
        }
        assert!(found_count > 1000, "{found_count}");
    }
}
