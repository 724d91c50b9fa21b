//! `weir test --update`: makes a case's expected files say what came out. What still matches is left as it is written.
//!
//! `outputs` plans the edits in `topics/to`, and `telemetry` the one in `expected.yaml`. This file makes them.

mod outputs;
mod telemetry;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::case::Case;
use super::observed::Observed;
use crate::config::Config;
use crate::parts::CompiledApplication;
use crate::project::write::write_if_changed;

/// Gives a line for each file that it has written or removed, and for each topic that it has left unchecked.
pub fn update(
    case: &Case,
    observed: &Observed,
    compiled: &CompiledApplication,
    config: &Config,
) -> Result<Vec<String>> {
    let outputs::Plan { mut edits, unchecked } = outputs::plan(case, observed, compiled, config);
    edits.extend(telemetry::plan(&case.expected, observed).map(|(file, text)| (file, Some(text))));

    for (file, text) in &edits {
        let has_secret = text.as_ref().is_some_and(|text| compiled.manifest.secrets.mask(text) != *text);
        ensure!(!has_secret, "{} would hold a secret of the config, so the case is not updated", file.display());
    }

    let mut notes = Vec::new();
    for (file, text) in edits {
        notes.push(apply(file, text)?);
    }
    for topic in unchecked {
        notes.push(format!("{topic} is not checked; make the folder topics/to/{topic} to have it filled"));
    }
    Ok(notes)
}

/// With no text, the file is removed.
fn apply(file: PathBuf, text: Option<String>) -> Result<String> {
    let shown = file.display();
    let Some(text) = text else {
        fs::remove_file(&file).with_context(|| format!("cannot remove {shown}"))?;
        return Ok(format!("removed {shown}"));
    };
    write_if_changed(&file, text.as_bytes()).with_context(|| format!("cannot write {shown}"))?;
    Ok(format!("wrote {shown}"))
}
