//! Adds up the comparisons. Every field's name here is a public promise, as part of `weir diff --json`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::compare::{Comparison, Difference, Verdict};
use super::sample::Sample;
use super::save::SavedCase;
use super::spool::Input;
use super::version::{Version, decode_input};
use crate::cluster::DeploymentPlan;
use crate::telemetry::cut;

const EXAMPLES_PER_VERDICT: usize = 3;
const SAVED_INPUTS: usize = 5;
/// A message can have its data for names, so there may be any number of fields.
const MAX_FIELDS: usize = 1000;
const MAX_FIELD_BYTES: usize = 200;
const OTHER_FIELDS: &str = "(other fields)";

/// What `weir diff` has found.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub application: String,
    /// Each input is in one of the four counts that follow.
    pub inputs: u64,
    pub same: u64,
    pub changed: u64,
    pub newly_failing: u64,
    pub newly_passing: u64,
    /// These are among the `same`.
    pub failing_in_both: u64,
    /// The inputs of each topic.
    pub topics: BTreeMap<String, u64>,
    /// Those that differ for the most inputs come first.
    pub fields: Vec<FieldCount>,
    pub examples: Vec<Example>,
    pub old: VersionReport,
    pub new: VersionReport,
    /// What a deploy would do: `start`, `swap`, `restart`, `refused` or `unknown`.
    pub deploy: &'static str,
    /// The same with its details.
    pub plan: String,
    pub notes: Vec<String>,
    pub saved: Option<SavedCase>,
    /// By topic and field.
    #[serde(skip)]
    field_counts: BTreeMap<(String, String), u64>,
    #[serde(skip)]
    pub(super) first_differing: Vec<Input>,
}

/// For how many inputs a field differs.
#[derive(Serialize)]
pub struct FieldCount {
    pub topic: String,
    pub field: String,
    pub inputs: u64,
}

/// One input that differs.
#[derive(Serialize)]
pub struct Example {
    pub verdict: Verdict,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub key: Option<String>,
    pub input: Value,
    pub differences: Vec<Difference>,
    /// That of the version which fails.
    pub error: Option<String>,
}

/// One of the two versions.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionReport {
    pub version: String,
    pub guest_cpu_seconds: f64,
}

impl Report {
    pub(super) fn new(versions: &[Version; 2], sample: &Sample, plan: &DeploymentPlan) -> Self {
        let [old, new] = versions
            .each_ref()
            .map(|it| VersionReport { version: it.manifest.version.clone(), guest_cpu_seconds: 0.0 });
        let mut notes =
            vec!["Both versions started with empty state, and with their tables loaded as they are now.".into()];
        notes.extend(sample.notes.iter().cloned());
        Self {
            application: versions[1].manifest.name.clone(),
            inputs: 0,
            same: 0,
            changed: 0,
            newly_failing: 0,
            newly_passing: 0,
            failing_in_both: 0,
            topics: sample.spool.counts(),
            fields: Vec::new(),
            examples: Vec::new(),
            old,
            new,
            deploy: plan.action(),
            plan: plan.to_string(),
            notes,
            saved: None,
            field_counts: BTreeMap::new(),
            first_differing: Vec::new(),
        }
    }

    pub fn has_differences(&self) -> bool {
        self.same < self.inputs
    }

    pub(super) fn add(&mut self, input: &Input, comparison: Comparison, versions: &[Version; 2]) {
        let count = match comparison.verdict {
            Verdict::Same => &mut self.same,
            Verdict::Changed => &mut self.changed,
            Verdict::NewlyFailing => &mut self.newly_failing,
            Verdict::NewlyPassing => &mut self.newly_passing,
        };
        *count += 1;
        let is_example = *count <= EXAMPLES_PER_VERDICT as u64;
        self.inputs += 1;
        self.failing_in_both += u64::from(comparison.fails_in_both);
        if comparison.verdict == Verdict::Same {
            return;
        }

        self.count_fields(&comparison.differences);
        if self.first_differing.len() < SAVED_INPUTS {
            self.first_differing.push(input.clone());
        }
        if is_example {
            self.examples.push(Example::of(input, comparison, versions));
        }
    }

    pub(super) fn finish(&mut self, [old, new]: &[Version; 2], have_all_timers_fired: bool) {
        self.old.guest_cpu_seconds = old.guest_cpu_seconds();
        self.new.guest_cpu_seconds = new.guest_cpu_seconds();

        let counts = std::mem::take(&mut self.field_counts).into_iter();
        self.fields = counts.map(|((topic, field), inputs)| FieldCount { topic, field, inputs }).collect();
        self.fields.sort_by_key(|field| Reverse(field.inputs));
        if !have_all_timers_fired {
            self.notes.push("Some windows or timers lay too far ahead, so their outputs are not compared.".into());
        }
    }

    fn count_fields(&mut self, differences: &[Difference]) {
        let key_of = |Difference { topic, field, .. }: &Difference| {
            let key = (topic.clone(), cut(field, MAX_FIELD_BYTES).into_owned());
            let has_room = self.field_counts.len() < MAX_FIELDS || self.field_counts.contains_key(&key);
            if has_room { key } else { (key.0, OTHER_FIELDS.into()) }
        };
        for key in BTreeSet::from_iter(differences.iter().map(key_of)) {
            *self.field_counts.entry(key).or_default() += 1;
        }
    }
}

impl Example {
    fn of(
        input: &Input,
        Comparison { verdict, mut differences, error, .. }: Comparison,
        versions: &[Version; 2],
    ) -> Self {
        let decoded = decode_input(input, versions);
        let key = decoded.as_ref().and_then(|decoded| decoded.record.key.as_deref());

        // An output or an error can quote a `config:` parameter.
        let mask =
            |text: &str| versions.iter().fold(text.to_owned(), |text, it| it.manifest.secrets.mask(&text).into_owned());
        for value in differences.iter_mut().flat_map(|it| it.old.iter_mut().chain(&mut it.new)) {
            mask_strings(value, &mask);
        }
        Self {
            verdict,
            topic: input.origin.topic.to_string(),
            partition: input.origin.partition,
            offset: input.origin.offset,
            key: key.map(|key| String::from_utf8_lossy(key).into()),
            input: decoded.map(|decoded| decoded.value).unwrap_or_default(),
            differences,
            error: error.as_deref().map(mask),
        }
    }
}

fn mask_strings(value: &mut Value, mask: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(item, mask)),
        Value::Object(members) => members.values_mut().for_each(|member| mask_strings(member, mask)),
        _ => {}
    }
}
