//! `weir dead-letters` and `weir replay`. The names in their JSON are a public promise.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::Result;
use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::on_call_arguments::{DeadLetterOptions, FilterOptions, OutputOptions, ReplayOptions};
use super::process::{confirm, count_of, print_json, print_notice, progress_bar};
use super::setup;
use super::topic_flags::{self, REGISTRY_PATIENCE};
use crate::config::Config;
use crate::dev::table;
use crate::formats::{DecodeError, Recogniser};
use crate::layout::DEAD_LETTERS;
use crate::operations::StoredApplication;
use crate::operations::dead_letters::{self, CauseGroup, Closing, Filter, Letter, OpenLetters, Report, Summary};
use crate::parts::dead_letter::DeadLetter;
use crate::telemetry::{clock, cut, printable, printable_json};

const MAX_EXAMPLE_BYTES: usize = 300;

pub fn run(mut config: Config, options: &DeadLetterOptions) -> Result<()> {
    let kafka = setup::connect_for_transactions(&mut config)?;
    let bar = progress_bar("finding the open dead letters");
    let application = StoredApplication::read(&kafka, &config, &options.application)?;
    let on_note = |text: &str| print_note(&bar, text);
    let letters = OpenLetters::find(&application, &mut Report::new(&on_note), &bar)?;
    let filter = filter_of(&options.filter, &letters)?;
    let mut letter_json = LetterJson::new(&config, &letters);

    if options.show {
        return show(&letters, &filter, &mut letter_json, &bar);
    }
    let summary = Summary::of(&letters, &filter)?;
    bar.finish_and_clear();
    if options.drop {
        return drop_all(&config, &application, &letters, (&filter, &summary), options);
    }

    let Summary { count, mut groups } = summary;
    let examples = groups.iter_mut().map(|group| letter_json.of(&mut group.example)).collect::<Result<Vec<_>>>()?;
    if options.output.json {
        let groups = Vec::from_iter(groups.iter().zip(examples).map(|(group, example)| group_to_json(group, example)));
        return print_json(&json!({ "application": application.name, "open": count, "groups": groups }));
    }
    print_notice(format_args!(
        "{} has {}{}.",
        application.name,
        count_of(count, "open dead letter"),
        for_filter(&filter)
    ));
    Ok(write!(io::stdout(), "{}", describe_groups(&groups, &examples))?)
}

pub fn replay(
    mut config: Config,
    ReplayOptions { application: name, dry_run, output, filter }: &ReplayOptions,
) -> Result<()> {
    let kafka = setup::connect_for_transactions(&mut config)?;
    let bar = progress_bar("finding the open dead letters");
    let application = StoredApplication::read(&kafka, &config, name)?;
    let on_note = |text: &str| print_note(&bar, text);
    let mut report = Report::new(&on_note);

    let replayed = if *dry_run {
        let letters = OpenLetters::find(&application, &mut report, &bar)?;
        letters.rehearse(&filter_of(filter, &letters)?, &mut report)
    } else {
        let filter = match filter.part {
            Some(_) => filter_of(filter, &OpenLetters::find(&application, &mut Report::new(&|_| {}), &bar)?)?,
            None => Filter { error: filter.error.clone(), since: filter.since, ..Filter::default() },
        };
        let message_size = config.limits_of(name)?.message_size;
        dead_letters::close(&application, &filter, Closing::Replay, message_size, &mut report, &bar)
    };

    // What was sent before a failure is reported too.
    bar.finish_and_clear();
    print_replay(name, &report, *dry_run, *output)?;
    replayed?;
    if *dry_run { Ok(()) } else { report.check_all_sent(&application.own_name(DEAD_LETTERS)) }
}

fn print_note(bar: &ProgressBar, text: &str) {
    bar.suspend(|| print_notice(format_args!("weir: {}", printable(text))));
}

fn filter_of(FilterOptions { part, error, since }: &FilterOptions, letters: &OpenLetters) -> Result<Filter> {
    let of_part = part.as_ref().map(|part| letters.filter_for(part)).transpose()?.unwrap_or_default();
    Ok(Filter { error: error.clone(), since: *since, ..of_part })
}

fn for_filter(filter: &Filter) -> &'static str {
    if filter.picks_all() { "" } else { " for this filter" }
}

fn print_replay(application: &str, report: &Report, is_dry_run: bool, output: OutputOptions) -> Result<()> {
    report.note_deferred_parts();
    let count: usize = report.closed.values().sum();
    let verb = match (is_dry_run, count) {
        (true, _) => "would be",
        (false, 1) => "is",
        (false, _) => "are",
    };
    let noun = if count == 1 { "dead letter" } else { "dead letters" };
    print_notice(format_args!("{count} {noun} of {application} {verb} sent back."));
    if is_dry_run {
        report.closed.iter().for_each(|(part, count)| print_notice(printable(&format!("  {count} to `{part}`"))));
    }

    output.print(&json!({
        "application": application,
        "dryRun": is_dry_run,
        "sent": count,
        "parts": report.closed,
        "leftOut": report.deferred,
        "lost": report.lost,
    }))
}

fn drop_all(
    config: &Config,
    application: &StoredApplication,
    letters: &OpenLetters,
    (filter, summary): (&Filter, &Summary),
    options: &DeadLetterOptions,
) -> Result<()> {
    let name = &application.name;
    let mut report = Report::new(&|_| {});
    if summary.count > 0 {
        let mut text = format!(
            "This closes {} of {name}, which no replay will then send:",
            count_of(summary.count, "dead letter")
        );
        text.extend(summary.groups.iter().map(|it| format!("\n  {} of `{}`: {}", it.count, it.part, it.cause)));
        confirm(&text, options.yes)?;

        let message_size = config.limits_of(name)?.message_size;
        dead_letters::close(
            application,
            filter,
            Closing::Drop(letters),
            message_size,
            &mut report,
            &progress_bar("dropping"),
        )?;
    }

    let count: usize = report.closed.values().sum();
    print_notice(format_args!("{name} has dropped {}.", count_of(count, "dead letter")));
    options.output.print(&json!({ "application": name, "dropped": count, "parts": report.closed }))
}

fn show(letters: &OpenLetters, filter: &Filter, letter_json: &mut LetterJson, bar: &ProgressBar) -> Result<()> {
    if io::stdout().is_terminal() {
        bar.finish_and_clear();
    }
    let mut out = BufWriter::new(io::stdout().lock());
    letters.visit(filter, |mut letter| {
        writeln!(out, "{}", printable_json(&letter_json.of(&mut letter)?.to_string()))?;
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(out.flush()?)
}

fn group_to_json(CauseGroup { part, cause, count, first_time, example: last }: &CauseGroup, example: Value) -> Value {
    let (first, last) = (clock::text_of_millis(*first_time), clock::text_of_millis(last.time()));
    json!({ "part": part, "cause": cause, "count": count, "first": first, "last": last, "example": example })
}

/// The table, with each group's example below its row.
fn describe_groups(groups: &[CauseGroup], examples: &[Value]) -> String {
    let mut rows = vec![["PART", "COUNT", "FIRST", "LAST", "CAUSE"].map(String::from)];
    for CauseGroup { part, cause, count, first_time, example } in groups {
        let [first, last] = [*first_time, example.time()].map(clock::text_of_millis);
        rows.push([part.clone(), count.to_string(), first, last, cause.clone()]);
    }

    let table = table(&rows);
    let mut lines = table.lines();
    let mut text = String::from_iter(lines.next().filter(|_| !groups.is_empty()).map(|heading| format!("{heading}\n")));
    for ((row, group), example) in lines.zip(groups).zip(examples) {
        let short = |text: &str| printable(&cut(text, MAX_EXAMPLE_BYTES)).into_owned();
        text += &format!(
            "{row}\n  example  {}\n  error    {}\n",
            short(&example["value"].to_string()),
            short(group.example.error())
        );
    }
    text
}

/// Makes JSON of letters.
struct LetterJson<'a> {
    letters: &'a OpenLetters<'a>,
    recogniser: Recogniser,
    /// The registry has not answered about one letter, so no other waits for it.
    has_waited_in_vain: bool,
}

impl<'a> LetterJson<'a> {
    fn new(config: &Config, letters: &'a OpenLetters<'a>) -> Self {
        let recogniser = Recogniser { lookups: topic_flags::lookups(config), bounds: config.limits.message() };
        Self { letters, recogniser, has_waited_in_vain: false }
    }

    /// A value that cannot be decoded is a string.
    fn of(&mut self, letter: &mut Letter) -> Result<Value> {
        self.letters.complete(letter)?;
        let record = letter.content.as_ref().map_or(&letter.record, |content| &content.record);
        let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));

        let value = record.value.as_ref().map(|value| {
            let patience = if self.has_waited_in_vain { Default::default() } else { REGISTRY_PATIENCE };
            let decoded = self.recogniser.value(value, record, Instant::now() + patience);
            self.has_waited_in_vain |= matches!(decoded, Err(DecodeError::AwaitsSchema(_)));
            decoded.ok().and_then(|json| serde_json::from_slice(json.bytes()).ok()).unwrap_or_else(|| text(value))
        });
        let origin = letter.content.as_ref().and_then(DeadLetter::origin);
        Ok(json!({
            "partition": letter.partition,
            "offset": letter.offset,
            "time": clock::text_of_millis(letter.time()),
            "part": letter.part(),
            "version": letter.header("version"),
            "error": letter.error(),
            "source": origin.map(|it| json!({ "topic": *it.topic, "partition": it.partition, "offset": it.offset })),
            "key": record.key.as_deref().map(text),
            "headers": Vec::from_iter(record.headers.iter().map(|(name, value)| (text(name), value.map(text)))),
            "value": value,
        }))
    }
}
