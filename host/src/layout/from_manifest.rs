//! Makes the layout that a manifest declares.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{
    AGGREGATE_KIND, Input, JOIN_KIND, Layout, MERGE_KIND, METRICS_KIND, PREPROCESSOR_KIND, Part, PartState,
    STREAM_KIND, TABLE_KIND, UNIQUE_KIND, WINDOW_KIND,
};
use crate::manifest::{
    self, Computed, DataFormat, JoinKind, Kind, Manifest, SectionKind, Source, Stream, WindowLogic, WindowShape,
};

impl Layout {
    /// The layout as a manifest declares it, with no history.
    ///
    /// It has no tables. They store nothing in Kafka, so a change of one needs no plan.
    pub fn of(manifest: &Manifest) -> Self {
        let parts = manifest.parts.iter().filter(|part| !part.is_table());
        let mut layout = Self {
            group: manifest.group.clone(),
            exactly_once: manifest.exactly_once,
            parts: parts.map(|part| (part.name.clone(), declared_part(part))).collect(),
            ..Self::default()
        };
        for part in manifest.parts.iter().filter(|part| has_state_by_key(&part.kind)) {
            let key_formats = layout.key_formats_upstream_of(&part.name, manifest);
            layout.parts.entry(part.name.clone()).and_modify(|part| part.key_formats = key_formats);
        }
        layout
    }

    fn key_formats_upstream_of(&self, part: &str, manifest: &Manifest) -> BTreeMap<String, String> {
        let basis = self.state_basis(&self.parts[part]);
        let upstream = manifest.topics.iter().filter(|topic| basis.reads(&topic.name));
        let formats = upstream.filter_map(|topic| Some((topic.name.clone(), topic.key.as_ref()?.format)));
        // Text is decoded to the bytes that it has.
        let changing = formats.filter(|(_, format)| *format != DataFormat::Text);
        changing.map(|(topic, format)| (topic, format.name().to_owned())).collect()
    }
}

/// Whether the records' keys decide where in the part's state something is. A join finds by them what to delete.
fn has_state_by_key(kind: &Kind) -> bool {
    match kind {
        Kind::Stream(stream) => stream.stateful && stream.key_by.is_none() && stream.section.is_none(),
        Kind::Join(_) => true,
        Kind::Window(window) => window.by.is_none(),
        Kind::Merge | Kind::Table(_) | Kind::TableJoin(_) | Kind::Aggregate(_) | Kind::Metrics => false,
    }
}

fn declared_part(part: &manifest::Part) -> Part {
    Part {
        kind: Some(kind_name(&part.kind).into()),
        keying: keying(&part.kind),
        shape: shape(&part.kind),
        inputs: part.inputs.iter().map(declared_input).collect(),
        outputs: part.output_topics().into_iter().map(str::to_owned).collect(),
        key_formats: BTreeMap::new(),
        is_repartitioned: part.is_repartitioned(),
        state: declared_state(part),
        is_idempotent: matches!(&part.kind, Kind::Stream(stream) if stream.privileged),
        former_names: BTreeSet::new(),
        renamed_from: part.renamed_from.clone(),
    }
}

fn kind_name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Stream(stream) => match stream.section.as_ref().map(|section| &section.kind) {
            None | Some(SectionKind::Stateless) => STREAM_KIND,
            Some(SectionKind::Stage(name)) => name,
            Some(SectionKind::Preprocessor) => PREPROCESSOR_KIND,
            Some(SectionKind::Unique) => UNIQUE_KIND,
        },
        Kind::Merge => MERGE_KIND,
        Kind::Join(_) | Kind::TableJoin(_) => JOIN_KIND,
        Kind::Table(_) => TABLE_KIND,
        Kind::Window(_) => WINDOW_KIND,
        Kind::Aggregate(_) => AGGREGATE_KIND,
        Kind::Metrics => METRICS_KIND,
    }
}

fn keying(kind: &Kind) -> Vec<String> {
    match kind {
        Kind::Stream(stream) => stream.key_by.iter().map(ToString::to_string).collect(),
        Kind::Window(window) => window.by.iter().map(ToString::to_string).collect(),
        Kind::Merge | Kind::Table(_) | Kind::TableJoin(_) | Kind::Metrics => Vec::new(),
        Kind::Join(join) => join.on.iter().map(ToString::to_string).collect(),
        Kind::Aggregate(aggregate) => vec![aggregate.aggregate_type.clone()],
    }
}

/// The fields of the manifest that say what the state holds, with their values.
fn shape(kind: &Kind) -> BTreeMap<String, String> {
    let mut fields = Vec::new();
    match kind {
        Kind::Stream(Stream { section: Some(section), .. }) => return section.shape.clone(),
        Kind::Join(join) if join.kind == JoinKind::Left => fields.push(("kind", "left".into())),
        Kind::Join(join) if join.kind == JoinKind::Outer => fields.push(("kind", "outer".into())),
        Kind::Window(window) => {
            match window.shape {
                WindowShape::Fixed { size, every } => {
                    fields.extend([("size", format!("{size}ms")), ("every", format!("{every}ms"))]);
                }
                WindowShape::Session { gap } => fields.push(("gap", format!("{gap}ms"))),
            }
            if let WindowLogic::Compute(entries) = &window.logic {
                fields.push(("compute", entries.iter().map(describe_computed).collect::<Vec<_>>().join(", ")));
            }
        }
        _ => {}
    }
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// The state has no entry's name, so that may change.
fn describe_computed(Computed { function, field, .. }: &Computed) -> String {
    match field {
        Some(field) => format!("{} of {field}", function.name()),
        None => function.name().into(),
    }
}

fn declared_input(input: &manifest::Input) -> Input {
    match &input.source {
        Source::Topic(name) => Input::Topic(name.clone()),
        Source::Stream(name) => Input::Stream(name.clone()),
    }
}

fn declared_state(part: &manifest::Part) -> Option<PartState> {
    if !part.has_state() {
        return None;
    }
    Some(PartState { name: part.state_name(), version: part.state_version.clone(), keyed_by_text: false })
}
