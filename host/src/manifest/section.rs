//! A section: a piece of a pipeline that runs as a stream part of its own.
//!
//! A pipeline is cut before each stage with state, since that needs its messages repartitioned. The first section has
//! the part's name, such as `totals`, and the others have names such as `totals.group`. An aggregate's sections come
//! before it, as `orders.preprocessor` and `orders.unique`. All of them share the written part's telemetry.

use std::collections::BTreeMap;

/// No name that a manifest gives has this.
const SEPARATOR: char = '.';
/// What a section's name is, but for a number at its end.
const NAMES: [&str; 9] = ["batch", "bucket", "count", "deduplicate", "delay", "group", "per", "preprocessor", "unique"];

/// In the shape of a `$delay` or a `$per`: how many stages of that name its pipeline has.
pub const STAGE_COUNT: &str = "stages";

/// What a stream has besides, if it is a section.
#[derive(Clone, Debug)]
pub struct Section {
    pub kind: SectionKind,
    pub input: SectionInput,
    /// Its outputs are those of the written part.
    pub is_last: bool,
    /// What its state holds: each accumulator by its field, or each stage of a preprocessor by its name.
    pub shape: BTreeMap<String, String>,
    /// The least `$throttle` of the pipeline, in its first section.
    pub max_per_second: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SectionKind {
    Stateless,
    /// It starts with the stage of this name, which has state.
    Stage(&'static str),
    /// All of an aggregate's preprocessors.
    Preprocessor,
    /// The map of `uniqueExpression`, which the host keeps.
    Unique,
}

/// How a section's inputs are counted.
#[derive(Clone, Debug, PartialEq)]
pub enum SectionInput {
    /// As `in`.
    OfPart,
    /// As `command.<name>`, for an aggregate with these commands.
    Commands(Vec<String>),
    /// As such as `group.in`, since an earlier section has counted the part's.
    FromSection,
}

impl Section {
    pub fn new(kind: SectionKind, input: SectionInput) -> Self {
        Self { kind, input, is_last: false, shape: BTreeMap::new(), max_per_second: None }
    }
}

pub fn section_name(part: &str, section: &str) -> String {
    format!("{part}{SEPARATOR}{section}")
}

/// Splits a part's name into the one that its author wrote, and that of the section if it is one.
pub fn split_name(name: &str) -> (&str, Option<&str>) {
    name.split_once(SEPARATOR).map_or((name, None), |(part, section)| (part, Some(section)))
}

/// Whether a piece of a topic's name can be that of a part or a section.
pub fn is_part_name(name: &str) -> bool {
    let without_number = |section| str::trim_end_matches(section, |it: char| it == '-' || it.is_ascii_digit());
    split_name(name).1.is_none_or(|section| NAMES.contains(&without_number(section)))
}
