//! `weir state`: prints what a part has stored.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::Value;

use super::on_call_arguments::StateOptions;
use super::process::{print_notice, progress_bar};
use super::setup;
use crate::cluster::{ControlClient, ControlTopic};
use crate::config::Config;
use crate::dev::table;
use crate::formats::Formats;
use crate::kafka::Kafka;
use crate::manifest::{Bundle, Manifest};
use crate::operations::state::Lookup;
use crate::operations::{StoredApplication, table_rows};
use crate::parts::StateItem;
use crate::registry::Registry;
use crate::tables::Scratch;
use crate::telemetry::{printable, printable_json};

/// So many rows are lined up together.
const ROWS_PER_TABLE: usize = 1000;

pub fn run(mut config: Config, options: &StateOptions) -> Result<()> {
    let StateOptions { application: name, part, key, limit, .. } = options;
    config.allows_stand_ins = true;
    let kafka = setup::connect(&config)?;
    let bar = progress_bar(format!("reading the layout of {name}"));
    let application = StoredApplication::read(&kafka, &config, name)?;

    let scratch = Scratch::new(&config.data_directory)?;
    let lookup = Lookup {
        kafka: &kafka,
        key: key.as_deref(),
        limit: *limit,
        max_offsets: u64::MAX,
        scratch: &scratch,
        bar: &bar,
    };
    let mut printer =
        Printer { out: BufWriter::new(io::stdout().lock()), as_json: options.output.json, rows: Vec::new(), count: 0 };
    let mut print = |item| {
        bar.finish_and_clear();
        printer.print(&item)
    };

    // A layout has no tables.
    let tables = if application.layout.state_of(part).is_some() {
        Tables::default()
    } else {
        find_tables(&kafka, &config, options)?
    };
    let mut source = None;
    if let Some(manifest) = &tables.manifest {
        let formats = Formats::new(manifest, Registry::read_only(config.clients_for(name).1).as_ref())?;
        source = table_rows::source_of(manifest, part, &formats, &config);
    }
    let has_more = match source {
        Some(source) => lookup.visit_rows(source, &mut print)?,
        None => lookup.visit_state(
            &application,
            part,
            &Vec::from_iter(tables.names.iter().map(String::as_str)),
            &mut print,
        )?,
    };

    bar.finish_and_clear();
    printer.finish(has_more)?;
    match key {
        _ if has_more => print_notice(format_args!("There is more than these {limit}; give a key, or raise --limit.")),
        Some(key) if printer.count == 0 => {
            print_notice(printable(&format!("`{part}` has nothing for the key {key:?}.")))
        }
        None if printer.count == 0 => print_notice(format_args!("`{part}` has nothing stored.")),
        _ => {}
    }
    Ok(())
}

/// What is known of an application's tables.
#[derive(Default)]
struct Tables {
    names: Vec<String>,
    /// It has the one that is asked for, if there is one.
    manifest: Option<Manifest>,
}

/// A host's heartbeat describes them, whether it runs files or deployments. What that lacks needs the whole manifest.
fn find_tables(
    kafka: &Arc<Kafka>,
    config: &Config,
    StateOptions { application, part, manifest, .. }: &StateOptions,
) -> Result<Tables> {
    let of_manifest = |manifest: Manifest| Tables {
        names: manifest.table_outlines().into_keys().collect(),
        manifest: Some(manifest),
    };
    if let Some(path) = manifest {
        return Ok(of_manifest(setup::load_manifest(path, Some(application), config)?));
    }

    let Ok(client) = ControlClient::connect(&ControlTopic::new(kafka.clone(), config)) else {
        return Ok(Tables::default());
    };
    let running = client.running().filter(|running| running.name == application).max_by_key(|it| it.status.revision);
    let outlines = running.map(|running| running.status.tables.clone()).unwrap_or_default();
    let outline = outlines.get(part);
    if let Some(outline) = outline.filter(|outline| !outline.is_null()) {
        let name = "application.yaml".to_owned();
        let bundle = Bundle { manifest: name.clone(), files: [(name, outline.to_string().into())].into() };
        return Ok(of_manifest(bundle.load(Path::new(application), config)?));
    }

    match client.deployed_manifest(config, application) {
        Ok(manifest) => Ok(of_manifest(manifest)),
        Err(_) if outline.is_some() => {
            bail!("`{part}` is read by a schema file; give --manifest with the application's folder")
        }
        Err(_) => Ok(Tables { names: outlines.into_keys().collect(), manifest: None }),
    }
}

/// Prints items as they come, so that any number fits in memory.
struct Printer {
    out: BufWriter<StdoutLock<'static>>,
    as_json: bool,
    rows: Vec<[String; 4]>,
    count: usize,
}

impl Printer {
    fn print(&mut self, item: &StateItem) -> Result<()> {
        self.count += 1;
        if self.as_json {
            let before = if self.count == 1 { "{\"items\": [" } else { "," };
            return Ok(write!(self.out, "{before}\n  {}", printable_json(&serde_json::to_string(item)?))?);
        }

        if self.count == 1 {
            self.rows.push(["KIND", "KEY", "DETAILS", "VALUE"].map(String::from));
        }
        let detail = |(name, value): (&String, &Value)| {
            format!("{name}={}", value.as_str().map_or(value.to_string(), String::from))
        };
        let details = Vec::from_iter(item.details.iter().map(detail)).join(" ");
        self.rows.push([item.kind.into(), item.key.clone(), details, item.value.to_string()]);
        if self.rows.len() >= ROWS_PER_TABLE {
            write!(self.out, "{}", table(&std::mem::take(&mut self.rows)))?;
        }
        Ok(())
    }

    fn finish(&mut self, has_more: bool) -> Result<()> {
        match (self.as_json, self.count) {
            (true, 0) => writeln!(self.out, "{{\"items\": [], \"hasMore\": {has_more}}}")?,
            (true, _) => writeln!(self.out, "\n], \"hasMore\": {has_more}}}")?,
            (false, _) => write!(self.out, "{}", table(&self.rows))?,
        }
        Ok(self.out.flush()?)
    }
}
