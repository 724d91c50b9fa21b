//! `weir profile`: has every instance sample an application's guests, and prints their heaviest functions.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::arguments::ProfileOptions;
use super::process::print_notice;
use super::setup;
use crate::cluster::{ClusterProfile, ProfileFile};
use crate::config::Config;
use crate::dev::table;
use crate::sandbox::{GuestProfile, SAMPLE_INTERVAL};
use crate::telemetry::printable;

const MAX_PRINTED_FUNCTIONS: usize = 12;

pub fn run(config: &Config, ProfileOptions { application, part, time, output, wait }: ProfileOptions) -> Result<()> {
    let mut client = setup::control_client(config)?;
    let ClusterProfile { guests, instances, file } = client.profile(&application, part, time, wait.timeout)?;
    ensure!(
        !guests.is_empty(),
        "no guest of {application} was seen to run in {time:?}; try again while it has messages"
    );

    let mut out = std::io::stdout();
    for (index, part) in by_part(guests).iter().enumerate() {
        let gap = if index > 0 { "\n" } else { "" };
        write!(out, "{gap}{}", describe(part, instances))?;
    }

    if let Some(path) = output {
        let ProfileFile { instance, part, content } = file.context("no instance could send its file; try again")?;
        std::fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        let notice =
            format!("{} has `{part}` on instance {instance}. Open it in the Firefox Profiler.", path.display());
        print_notice(printable(&notice));
    }
    Ok(())
}

/// Adds up the guests of each part, busiest part first.
fn by_part(guests: Vec<GuestProfile>) -> Vec<GuestProfile> {
    let mut parts = BTreeMap::<String, GuestProfile>::new();
    for guest in guests {
        let Some(sum) = parts.get_mut(&guest.part) else {
            parts.insert(guest.part.clone(), guest);
            continue;
        };
        sum.samples = sum.samples.saturating_add(guest.samples);
        sum.interpreter = sum.interpreter.take().or(guest.interpreter);
        for (name, samples) in guest.functions {
            let function = sum.functions.entry(name).or_default();
            function.own = function.own.saturating_add(samples.own);
            function.total = function.total.saturating_add(samples.total);
        }
    }
    let mut parts = Vec::from_iter(parts.into_values());
    parts.sort_by_key(|part| std::cmp::Reverse(part.samples));
    parts
}

fn describe(GuestProfile { part, interpreter, samples, functions }: &GuestProfile, instances: usize) -> String {
    let (part, instances) = (printable(part), setup::count_instances(instances));
    let mut text = format!("`{part}`: {samples} samples, {SAMPLE_INTERVAL:?} apart, on {instances}\n");
    if let Some(language) = interpreter.as_deref().map(printable) {
        text +=
            &format!("These are the functions of the {language} interpreter, and not those of the part's source.\n");
    }

    let mut heaviest = Vec::from_iter(functions);
    heaviest.sort_by_key(|(_, samples)| std::cmp::Reverse(**samples));
    let percent = |count: u64| format!("{:.1}%", 100.0 * count as f64 / *samples as f64);
    let mut rows = vec![["SELF", "TOTAL", "FUNCTION"].map(String::from)];
    for (name, samples) in heaviest.into_iter().take(MAX_PRINTED_FUNCTIONS) {
        rows.push([percent(samples.own), percent(samples.total), name.clone()]);
    }
    text + &table(&rows)
}
