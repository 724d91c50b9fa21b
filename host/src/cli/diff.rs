//! `weir diff`: finds the two versions, has them compared, and prints the report.

use std::fmt::Write as _;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanCount;
use serde_json::Value;

use super::on_call_arguments::DiffOptions;
use super::process::{count_of, progress_bar};
use super::setup;
use crate::cluster::{ControlClient, ControlTopic, DeploymentPlan};
use crate::config::Config;
use crate::dev::table;
use crate::diff::{self, Difference, Example, Extent, Report, Request, SavedCase, Verdict};
use crate::document::Invalid;
use crate::kafka::Kafka;
use crate::manifest::Manifest;
use crate::telemetry::{cut, printable};

const DEFAULT_LAST: u64 = 10_000;
const MAX_PRINTED_FIELDS: usize = 10;
const MAX_PRINTED_DIFFERENCES: usize = 6;
const MAX_VALUE_BYTES: usize = 240;

pub fn run(config: Config, options: &DiffOptions) -> Result<()> {
    let DiffOptions { path, last, since, ignore, save, .. } = options;
    let new = setup::load_manifest(path, options.application.as_deref(), &config)?;
    save.as_deref().map(diff::check_is_free).transpose()?;

    let kafka = setup::connect(&config)?;
    let bar = progress_bar("fetching the other version");
    let (old, plan) = find_old_version(&kafka, &config, &new, options)?;

    let extent = Extent { last: last.or(since.is_none().then_some(DEFAULT_LAST)), since: *since };
    let request = Request { old, new, plan, extent, ignored: ignore, save_in: save.as_deref() };
    let report = diff::run(&kafka, config, request, &bar)?;
    drop(bar);

    if options.output.json {
        options.output.print(&report)?;
    } else {
        write!(std::io::stdout(), "{}", describe(&report)?)?;
    }
    if options.exit_code && report.has_differences() {
        bail!("the versions differ for {}", count_of(report.inputs - report.same, "input"));
    }
    Ok(())
}

/// Gives what a deploy of the new version would do too.
fn find_old_version(
    kafka: &Arc<Kafka>,
    config: &Config,
    new: &Manifest,
    options: &DiffOptions,
) -> Result<(Manifest, DeploymentPlan)> {
    if let Some(path) = &options.against {
        let old = setup::load_manifest(path, Some(&new.name), config)?;
        ensure!(old.name == new.name, "{} has {}, which is no version of {}", path.display(), old.name, new.name);
        let plan = DeploymentPlan::between(&old, new, config);
        return Ok((old, plan));
    }

    let advice = "there is no deployed version to compare with; give --against with the other version's folder";
    let client = ControlClient::connect(&ControlTopic::new(kafka.clone(), config)).context(advice)?;
    let old = match client.deployed_manifest(config, &new.name) {
        Err(error) if error.is::<Invalid>() => {
            return Err(error.context("the deployed version does not load with this config"));
        }
        other => other.context(advice)?,
    };
    // A user who may not read what the application has stored gets the plan from the manifests.
    let plan = match client.plan(config, new) {
        DeploymentPlan::Unknown { .. } => DeploymentPlan::between(&old, new, config),
        plan => plan,
    };
    Ok((old, plan))
}

fn describe(report: &Report) -> Result<String, std::fmt::Error> {
    let Report { application, old, new, .. } = report;
    let (old_name, new_name) = (printable(&old.version), printable(&new.version));
    let topics = Vec::from_iter(report.topics.keys().map(String::as_str)).join(", ");
    let mut text = format!(
        "{application} {new_name} against {old_name}, on {} of {topics}\n\n",
        count_of(report.inputs, "record")
    );

    let counts = [
        ("same", report.same),
        ("changed", report.changed),
        ("newly failing", report.newly_failing),
        ("newly passing", report.newly_passing),
    ];
    for (name, count) in counts {
        write!(text, "{name:13} {:>9}", HumanCount(count).to_string())?;
        if name == "same" && report.failing_in_both > 0 {
            write!(text, "  ({} in both)", count_of(report.failing_in_both, "failure"))?;
        }
        text.push('\n');
    }

    if !report.fields.is_empty() {
        let mut rows = vec![["FIELD", "TOPIC", "INPUTS"].map(String::from)];
        let fields = report.fields.iter().take(MAX_PRINTED_FIELDS);
        rows.extend(fields.map(|it| [it.field.clone(), it.topic.clone(), HumanCount(it.inputs).to_string()]));
        write!(text, "\n{}", table(&rows))?;
    }
    for verdict in [Verdict::NewlyFailing, Verdict::Changed, Verdict::NewlyPassing] {
        for example in report.examples.iter().filter(|example| example.verdict == verdict) {
            write!(text, "\n{}", describe_example(example))?;
        }
    }

    let [old_cpu, new_cpu] = [old, new].map(|version| version.guest_cpu_seconds * 1000.0);
    writeln!(text, "\nGuest CPU: {old_cpu:.1} ms for {old_name}, and {new_cpu:.1} ms for {new_name}.")?;
    writeln!(text, "The plan for a deploy: {}.", printable(&report.plan))?;
    report.notes.iter().try_for_each(|note| writeln!(text, "{}", printable(note)))?;
    if report.inputs == 0 {
        writeln!(text, "There were no records to compare on.")?;
    }
    text.extend(report.saved.as_ref().map(describe_saved));
    Ok(text)
}

fn describe_example(Example { verdict, topic, partition, offset, input, differences, error, .. }: &Example) -> String {
    let short = |text: &str| printable(&cut(text, MAX_VALUE_BYTES)).into_owned();
    let shown = |value: &Option<Value>| value.as_ref().map_or("nothing".into(), |value| short(&value.to_string()));
    let (name, error_label) = match verdict {
        Verdict::NewlyFailing => ("Newly failing", "error"),
        Verdict::NewlyPassing => ("Newly passing", "failed at"),
        Verdict::Changed | Verdict::Same => ("Changed", ""),
    };

    let mut text =
        format!("{name}: offset {offset} in partition {partition} of {topic}\n  input {}\n", short(&input.to_string()));
    text.extend(error.as_ref().map(|error| format!("  {error_label} {}\n", short(error))));
    for Difference { topic, field, old, new } in differences.iter().take(MAX_PRINTED_DIFFERENCES) {
        let change =
            if old.is_none() && new.is_none() { String::new() } else { format!(": {} -> {}", shown(old), shown(new)) };
        text += &format!("  {topic} {}{change}\n", short(field));
    }
    text
}

fn describe_saved(SavedCase { folder, inputs, shows_difference }: &SavedCase) -> String {
    let folder = printable(&folder.display().to_string()).into_owned();
    let has = format!("{folder} has a case of {} that expects what the old version gives", count_of(*inputs, "input"));
    match (inputs, shows_difference) {
        (0, _) => "No case is saved, since the inputs that differ are not JSON.\n".into(),
        (_, true) => format!("{has}. If the change is right, run `weir test --update`.\n"),
        (_, false) => {
            format!("{has}. The new version passes it too, so the difference is not in these values alone.\n")
        }
    }
}
