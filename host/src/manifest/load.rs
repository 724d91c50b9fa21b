//! Reads a manifest's file, and the fields that concern the whole application.

use std::collections::HashMap;
use std::path::Path;

use super::files::Files;
use super::from_config::FromConfig;
use super::listing::{self, ManifestPath};
use super::model::{Kind, Manifest, OnError, Part};
use super::named_files::NamedFiles;
use super::part_reader::PartReader;
use super::resolve::{self, Resolved};
use super::topics::TopicSpec;
use super::tracing::Tracing;
use super::{conflicts, graph, loops, names, parts, pipeline, table, topic_uses};
use crate::config::{Config, Limits};
use crate::document::{Fields, Node, Result};

/// Each value of `guarantee`, with whether it means exactly-once.
const GUARANTEES: &[(&str, bool)] = &[("at-least-once", false), ("exactly-once", true)];
/// Each value of `startAt`, with whether it means the end of a topic.
const START_AT: &[(&str, bool)] = &[("earliest", false), ("latest", true)];
/// Each value of `onGap`, with whether the gap is skipped.
const ON_GAP: &[(&str, bool)] = &[("stop", false), ("continue", true)];

/// Each part has a topic of its own, which every worker subscribes to.
const MAX_PARTS: usize = 1000;
/// Scripts that are named more than once may come to so many times `limits.fileSize`.
const MAX_REPEATED_SCRIPTS: usize = 16;

/// Reads and checks the manifest at `path`, and reads the files that it names.
pub fn load(path: &ManifestPath, files: &dyn Files, config: &Config) -> Result<Manifest> {
    let resolved = resolve(path, files, config)?;
    let secrets = resolved.secrets.clone();
    read_manifest(resolved, files, config).map_err(|error| secrets.mask_error(error))
}

/// Parses a manifest, and fills in its parameters and its includes.
pub(super) fn resolve(path: &ManifestPath, files: &dyn Files, config: &Config) -> Result<Resolved> {
    let (name, written) = listing::written(path, files, config)?;
    resolve::resolve(&written, name, files, config)
}

fn read_manifest(resolved: Resolved, files: &dyn Files, config: &Config) -> Result<Manifest> {
    let Resolved { name, root, shown, secrets, has_stand_ins, config_values } = resolved;
    let fields = Fields::lenient(&root)?;

    let allowed = config.limits_of(&name)?;
    let limits = fields.optional("limits", |node| allowed.lowered(node))?.unwrap_or(allowed);
    let default_on_error = fields.optional("onError", parts::on_error)?.unwrap_or(OnError::DeadLetter);

    let reader = PartReader {
        files,
        scripts: NamedFiles::new(files, limits.file_size, limits.file_size.saturating_mul(MAX_REPEATED_SCRIPTS)),
        folder: root.at.file.parent().unwrap_or(Path::new("")),
        config,
        secrets: &secrets,
        limits,
        default_on_error,
        collections: Default::default(),
    };
    let parts = fields.required("parts", |node| read_parts(node, &reader))?;
    conflicts::check_within(&name, &parts)?;
    let topics = fields.optional("topics", |node| read_topics(node, files, &limits))?.unwrap_or_default();
    topic_uses::check(&topics, &parts)?;

    Ok(Manifest {
        version: fields.required("version", |node| node.checked_string("1 to 128 characters", names::is_label))?,
        at: fields.required("application", |node| Ok(node.at.clone()))?,
        tracing: Tracing::read(&fields, config)?,
        exactly_once: is_exactly_once(&fields, &parts, config.clients_for(&name).0.exactly_once)?,
        start_at_latest: fields.optional("startAt", |node| node.one_of(START_AT))?.unwrap_or(false),
        skips_gaps: fields.optional("onGap", |node| node.one_of(ON_GAP))?.unwrap_or(false),
        group: config.consumer_group(&name),
        team: config.teams.team_of(&name).map(String::from),
        from_config: FromConfig::new(&name, config, config_values),
        name,
        limits,
        parts,
        topics,
        secrets,
        shown,
        has_stand_ins,
    })
}

fn read_parts(list: &Node, reader: &PartReader) -> Result<Vec<Part>> {
    let items = list.list()?;
    if items.is_empty() {
        return Err(list.invalid("an application needs at least one part"));
    }
    let (mut written, mut sections) = (Vec::new(), HashMap::new());
    let mut count = 0;
    for item in items {
        let (part, drafts) = reader.read(item)?;
        count += 1 + drafts.streams().count();
        if count > MAX_PARTS {
            return Err(list.invalid(format_args!("an application has at most {MAX_PARTS} parts; split it")));
        }
        sections.insert(part.name.clone(), drafts);
        written.push(part);
    }
    let parts = pipeline::expand(graph::order(written)?, sections);
    loops::check(&[&parts])?;
    table::check_uses(&parts)?;
    if parts.iter().all(Part::is_table) {
        return Err(list.invalid("a table does nothing by itself; add a join, or a stream that lists it in `tables`"));
    }
    let mut parts = with_metrics_part(parts)?;
    parts.sort_by_key(Part::is_table);
    Ok(parts)
}

fn read_topics(node: &Node, files: &dyn Files, limits: &Limits) -> Result<Vec<TopicSpec>> {
    node.entries()?.iter().map(|(name, entry)| TopicSpec::read(name, entry, files, limits)).collect()
}

/// Adds the part that keeps the totals, if any part declares metrics.
fn with_metrics_part(mut parts: Vec<Part>) -> Result<Vec<Part>> {
    let Some(first_metric) = parts.iter().flat_map(|part| &part.metrics).next() else { return Ok(parts) };
    let added = Part::built_in(names::METRICS_PART, first_metric.at.clone(), Kind::Metrics, OnError::Stop);
    if let Some(part) = parts.iter().find(|part| part.name == added.name) {
        return Err(part
            .at
            .invalid(format_args!("weir keeps the metrics under the name `{}`; choose another", part.name)));
    }
    parts.push(added);
    Ok(parts)
}

/// State always needs exactly-once. Without it, the manifest decides, or else the host's config.
fn is_exactly_once(fields: &Fields, parts: &[Part], by_config: bool) -> Result<bool> {
    let stateful_part = parts.iter().find(|part| part.has_state());
    let stated = fields.optional("guarantee", |node| {
        let exactly_once = node.one_of(GUARANTEES)?;
        if !exactly_once && let Some(part) = stateful_part {
            let cause = match part.kind {
                Kind::Metrics => "`metrics` are state".to_owned(),
                _ => format!("part `{}` has state", part.name),
            };
            return Err(node.invalid(format_args!("{cause}, so the application is always exactly-once")));
        }
        Ok(exactly_once)
    })?;
    Ok(stated.unwrap_or(stateful_part.is_some() || by_config))
}
