//! Plays a case: its inputs, and then its script or the time that closes its windows.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::SignedDuration;

use super::case::Case;
use super::clock;
use super::expectation::Expectation;
use super::observed::{Observed, Observer};
use super::script::{Action, Step};
use super::topics;
use crate::parts::{CompiledApplication, Role, StandaloneRunner};
use crate::state::StateStore;
use crate::tables::StandaloneTables;
use crate::telemetry::{self, Telemetry};

/// The most moments at which the clock stops in one advance.
const MAX_MOMENTS_PER_ADVANCE: usize = 100_000;

type Runner<'a> = StandaloneRunner<'a, Observer<'a>>;

/// What came of a case. Each text ends with a line break.
pub struct Played {
    pub observed: Observed,
    /// Why the script did not get to its end, if an `expect` failed.
    pub failed_step: Option<String>,
    /// What may explain a failure.
    pub hint: Option<String>,
}

/// Plays until the case ends, an `expect` fails or the application stops.
pub fn play(case: &Case, compiled: &Arc<CompiledApplication>, telemetry: &Telemetry) -> Result<Played> {
    let own_start = clock::start(case, compiled);
    let mut observer = Observer { compiled, observed: Observed::default() };
    observer.observed.traces = case.expected.traces.as_ref().map(|_| Vec::new());
    let tables = StandaloneTables::in_memory(&compiled.tables.sources);
    let start = own_start.unwrap_or_else(telemetry::clock::millis);
    let mut runner = Runner::start(compiled, start, tables, || Ok(StateStore::in_memory()), observer)?;

    // A host, too, looks nothing up until its tables have all that their topics hold.
    for input in &case.inputs {
        runner.load(&input.topic, &input.record);
    }
    for input in &case.inputs {
        if own_start.is_none() {
            advance(&mut runner, telemetry::clock::millis())?;
        }
        runner.process(&input.topic, &input.record)?;
    }
    if case.steps.is_empty() {
        let end = runner.now() + clock::time_to_close(&compiled.manifest);
        let context = || format!("{}: its windows cannot be closed without a script.yaml", case.folder.display());
        advance(&mut runner, end).with_context(context)?;
        wait_for_stages(&mut runner, compiled).with_context(context)?;
    }

    let mut failed_step = None;
    let mut hint = None;
    for step in &case.steps {
        if runner.has_stopped() || failed_step.is_some() {
            break;
        }
        hint = hint.or_else(|| hint_if_from_the_future(step, runner.now(), compiled));
        failed_step = play_step(step, &mut runner, compiled).with_context(|| step.at.to_string())?;
    }

    let mut observed = runner.sink.observed;
    observed.stop_reason = runner.stop_reason;
    observed.read_telemetry(telemetry);
    Ok(Played { observed, failed_step, hint })
}

/// Moves the clock on until no `$delay` or `$per` holds a message for a time, and the windows after them have closed.
fn wait_for_stages(runner: &mut Runner, compiled: &CompiledApplication) -> Result<()> {
    // A message may go round a loop with a `$delay` for ever.
    const MAX_ROUNDS: usize = 100;
    let is_of_section = |topic| match compiled.topology.topic(topic).role {
        Role::Repartition { part, .. } => compiled.manifest.parts[part].section().is_some(),
        _ => false,
    };
    for _ in 0..MAX_ROUNDS {
        let times = runner.last_scheduled()?.into_iter().filter(|&(topic, ..)| is_of_section(topic));
        let Some(last) = times.map(|(.., time)| time).max() else { break };
        advance(runner, last.max(runner.now() + 1) + clock::time_to_close(&compiled.manifest))?;
    }
    Ok(())
}

/// Gives a report if the step is an `expect` that fails.
fn play_step(step: &Step, runner: &mut Runner, compiled: &CompiledApplication) -> Result<Option<String>> {
    match &step.action {
        Action::Send(input) => {
            runner.load(&input.topic, &input.record);
            runner.process(&input.topic, &input.record)?;
        }
        Action::Advance(millis) => advance(runner, runner.now() + millis)?,
        Action::Expect(expectation) => return check(step, expectation, runner, compiled),
    }
    Ok(None)
}

fn advance(runner: &mut Runner, end: i64) -> Result<()> {
    runner.advance_to(end, MAX_MOMENTS_PER_ADVANCE)?;
    ensure!(
        runner.now() >= end || runner.has_stopped(),
        "windows and timers come due at more than {MAX_MOMENTS_PER_ADVANCE} moments; write a shorter `advance`"
    );
    Ok(())
}

fn check(
    step: &Step,
    expectation: &Expectation,
    runner: &mut Runner,
    compiled: &CompiledApplication,
) -> Result<Option<String>> {
    let Err(difference) = expectation.check(&mut runner.sink.observed) else { return Ok(None) };
    let topic = topics::name_of(expectation.topic, &compiled.topology).unwrap_or_default();
    let mut report = format!("{}: the topic {topic} is not as expected at {}\n", step.at, clock::text(runner.now()));
    report.extend(difference.lines().map(|line| format!("  {line}\n")));

    let is_empty = runner.sink.observed.waiting_in(expectation.topic).next().is_none();
    if is_empty && runner.next_moment()?.is_some() {
        report +=
            "More may come after an `advance`. Without later messages, a window needs `idle` and `grace` to close.\n";
    }
    Ok(Some(report))
}

/// A timestamp does not move the clock, which is easy to overlook.
fn hint_if_from_the_future(step: &Step, now: i64, compiled: &CompiledApplication) -> Option<String> {
    let time = clock::time_of(step.input()?, compiled).filter(|&time| time > now)?;
    let ahead = SignedDuration::from_millis(time - now);
    Some(format!(
        "Line {} sends a message that is {ahead:#} ahead of the clock, so its time does not count yet. \
         Only `advance` moves the clock.\n",
        step.at.line
    ))
}
