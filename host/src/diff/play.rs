//! Takes inputs through both versions on one clock, which follows the records' timestamps.

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;

use super::outcomes::{Outcome, Outcomes};
use super::spool::{Input, Spool};
use super::version::Version;
use crate::parts::StandaloneRunner;
use crate::project::test::time_to_close;
use crate::state::{self, StateStore};
use crate::tables::Scratch;

/// The clock stops at no more moments between two inputs. What is left fires late, as after an outage.
const MAX_MOMENTS_PER_GAP: usize = 10_000;
/// After the last input it stops at so many for each input, and those of a gap.
const LAST_MOMENTS_PER_INPUT: usize = 4;

/// Both versions while they run. The old one is first.
pub struct Pair<'a> {
    versions: &'a [Version; 2],
    pub runners: [StandaloneRunner<'a, Outcomes<'a>>; 2],
    input_count: usize,
}

/// Gives `on_outcomes` each input in order, with what each version has made of it. Says whether all timers have fired.
pub fn compare(
    versions: &[Version; 2],
    spool: &Spool,
    scratch: &Scratch,
    bar: &ProgressBar,
    mut on_outcomes: impl FnMut(&Input, [Outcome; 2]) -> Result<()>,
) -> Result<bool> {
    let Some(times) = spool.times() else { return Ok(true) };
    let mut pair = Pair::start(versions, *times.start(), || scratch.store())?;
    bar.set_position(0);
    bar.set_length(spool.counts().values().sum());

    for input in spool.inputs()? {
        let input = input?;
        pair.process(&input)?;
        if !pair.has_time() {
            on_outcomes(&input, pair.take_outcomes(&input)?)?;
        }
        bar.inc(1);
    }
    if !pair.has_time() {
        return Ok(true);
    }

    let is_complete = pair.run_out_the_clock()?;
    for input in spool.inputs()? {
        let input = input?;
        on_outcomes(&input, pair.take_outcomes(&input)?)?;
    }
    Ok(is_complete)
}

impl<'a> Pair<'a> {
    pub fn start(
        versions: &'a [Version; 2],
        now: i64,
        new_store: impl Fn() -> state::Result<StateStore>,
    ) -> Result<Self> {
        let start = |Version { compiled, tables, .. }: &'a Version| {
            let outcomes = Outcomes::new(&compiled.topology, has_time(versions).then(&new_store).transpose()?);
            StandaloneRunner::start(compiled, now, tables.clone(), &new_store, outcomes)
        };
        Ok(Self { versions, runners: [start(&versions[0])?, start(&versions[1])?], input_count: 0 })
    }

    pub fn has_time(&self) -> bool {
        has_time(self.versions)
    }

    pub fn now(&self) -> i64 {
        self.runners[0].now().max(self.runners[1].now())
    }

    pub fn process(&mut self, input: &Input) -> Result<()> {
        self.input_count += 1;
        let played = self.with_each(|runner| {
            runner.advance_to(input.time, MAX_MOMENTS_PER_GAP)?;
            if runner.now() < input.time {
                runner.jump_to(input.time)?;
            }
            runner.process(&input.origin.topic, &input.record)
        });
        played.with_context(|| format!("the record at {} cannot be compared", input.origin))
    }

    /// Moves the clock on until all that waits now has fired, and the windows behind it have closed. Says whether it has.
    pub fn run_out_the_clock(&mut self) -> Result<bool> {
        let max_moments = MAX_MOMENTS_PER_GAP + LAST_MOMENTS_PER_INPUT * self.input_count;
        let [old, new] = &self.runners;
        let (old_last, new_last) = (old.last_scheduled()?, new.last_scheduled()?);

        for _ in 0..max_moments {
            let [old, new] = &mut self.runners;
            let is_waiting = old.awaits_any(&old_last)? || new.awaits_any(&new_last)?;
            let next = old.next_moment()?.into_iter().chain(new.next_moment()?).min();

            let Some(next) = next.filter(|_| is_waiting) else {
                let time_to_close = self.versions.iter().map(|version| time_to_close(&version.compiled.manifest)).max();
                let end = self.now() + time_to_close.unwrap_or(0);
                self.with_each(|runner| runner.advance_to(end, max_moments))?;
                return Ok(!is_waiting);
            };
            let next = next.max(self.now() + 1);
            self.with_each(|runner| runner.jump_to(next))?;
        }
        Ok(false)
    }

    fn take_outcomes(&mut self, input: &Input) -> Result<[Outcome; 2]> {
        let [old, new] = &mut self.runners;
        Ok([old.sink.take(input.number)?, new.sink.take(input.number)?])
    }

    fn with_each(&mut self, step: impl Fn(&mut StandaloneRunner<Outcomes>) -> Result<()>) -> Result<()> {
        for (runner, Version { manifest, .. }) in self.runners.iter_mut().zip(self.versions) {
            step(runner).with_context(|| format!("version {}", manifest.version))?;
            if let Some(reason) = &runner.stop_reason {
                bail!("version {} stops: {}", manifest.version, manifest.secrets.mask(reason));
            }
        }
        Ok(())
    }
}

fn has_time(versions: &[Version; 2]) -> bool {
    versions.iter().any(|version| version.compiled.time.is_used())
}
