//! The duties of the instance to which a consumer group has given the control topic's partition.
//!
//! Two may lead for a moment, so each duty can be done twice without harm.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::control::Pen;
use super::records::Key;
use super::{Board, Member};
use crate::kafka::{LagMeter, Result};
use crate::telemetry::{Logger, clock, instruments};

/// A file that nothing refers to is kept for this many heartbeats, since a deploy may be under way.
const ORPHAN_INTERVALS: u32 = 120;

/// Stands for election until the member leaves.
pub fn stand(member: &Member, logger: &Logger) -> Result<()> {
    while member.board.lock().is_none() {
        if member.is_leaving() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    let config = &member.supervisor.services.config;
    let mut candidate =
        member.control.kafka.candidate(&format!("{}.leader", config.prefix()), &member.control.topic)?;
    let mut term: Option<Term> = None;
    while !member.is_leaving() {
        match candidate.poll_lead(Duration::from_millis(100))? {
            Some(true) if term.is_none() => term = Some(Term::begin(member, logger)?),
            Some(false) => term = None,
            _ => {}
        }
        if let Some(term) =
            term.as_mut().filter(|term| term.worked.is_none_or(|at| at.elapsed() >= config.background_interval))
        {
            term.work()?;
        }
    }
    Ok(())
}

struct Term<'a> {
    member: &'a Member,
    logger: &'a Logger,
    pen: Pen,
    lag: LagMeter<'a>,
    worked: Option<Instant>,
    /// Chunks that nothing refers to, by their offset, with when that was first seen.
    orphans: BTreeMap<i64, Instant>,
}

impl<'a> Term<'a> {
    fn begin(member: &'a Member, logger: &'a Logger) -> Result<Self> {
        let pen = member.control.pen()?;
        logger.fine(format_args!("{} leads", member.id()));
        *member.lead.lock() = Some(BTreeMap::new());
        Ok(Self {
            member,
            logger,
            pen,
            lag: LagMeter::new(&member.control.kafka),
            worked: None,
            orphans: BTreeMap::new(),
        })
    }

    fn work(&mut self) -> Result<()> {
        // One that does not hear itself cannot tell who else is silent.
        let Some(board) = self.member.is_heard().then(|| self.member.board.lock().clone()).flatten() else {
            return Ok(());
        };
        self.worked = Some(Instant::now());
        for key in self.obsolete(&board) {
            self.logger.finest(format_args!("clears out {key}"));
            self.pen.write(&key, None)?;
        }
        self.measure(&board);
        Ok(())
    }

    /// Silent instances, deployments that were replaced, and chunks that nothing has referred to for long.
    fn obsolete(&mut self, board: &Board) -> Vec<Key> {
        let (now, current, referenced) = (clock::millis(), board.current(), board.referenced());
        // After an outage, a host that this one stands by for may only seem silent.
        let may_expire = !self.member.is_standing_by();
        let silent = board
            .instances
            .keys()
            .filter(|id| may_expire && board.live(now).all(|(live, _)| live != *id))
            .cloned()
            .map(Key::Instance);
        let replaced =
            board.deployments.iter().filter(|(_, own)| current.values().all(|(_, kept)| !std::ptr::eq(*kept, *own)));
        let mut obsolete: Vec<_> = silent.chain(replaced.map(|(key, _)| key.clone())).collect();

        let (earlier, grace) = (
            std::mem::take(&mut self.orphans),
            self.member.supervisor.services.config.background_interval * ORPHAN_INTERVALS,
        );
        // A record of a later release may refer to anything.
        for ((digest, number), offset) in board
            .chunks
            .iter()
            .filter(|((digest, _), _)| board.unreadable.is_empty() && !referenced.contains(&**digest))
        {
            let since =
                *self.orphans.entry(*offset).or_insert(earlier.get(offset).copied().unwrap_or_else(Instant::now));
            obsolete.extend((since.elapsed() >= grace).then(|| Key::Chunk { digest: digest.clone(), number: *number }));
        }
        obsolete
    }

    fn measure(&mut self, board: &Board) {
        let services = &self.member.supervisor.services;
        let (metrics, mut applications) = (&services.telemetry.metrics, BTreeMap::<_, Vec<_>>::new());
        for (name, running) in board.live(clock::millis()).flat_map(|(_, heartbeat)| &heartbeat.applications) {
            applications.entry(name.as_str()).or_default().push(running);
        }
        let (mut lags, mut desired) = (BTreeMap::new(), 1);
        for (name, instances) in &applications {
            let active =
                instances.iter().filter(|running| running.state != crate::runtime::State::Stopped).count() as u64;
            metrics.of_application(&instruments::APPLICATION_INSTANCES, name).set(active);
            let inputs: Vec<_> = instances[0].inputs.iter().map(String::as_str).collect();
            match self.lag.measure(&instances[0].group, &inputs) {
                Err(failure) => self.logger.fine(format_args!("cannot measure the lag of {name}: {failure}")),
                Ok((lag, partitions)) => {
                    // More instances help neither past the partitions, nor an application that is held up.
                    if instances.iter().any(|running| running.state.is_healthy()) {
                        desired = desired.max(lag.div_ceil(services.config.lag_per_instance).min(partitions as u64));
                    }
                    self.logger.finest(format_args!("{name} runs on {active} instances, with a lag of {lag}"));
                    metrics.of_application(&instruments::LAG, name).set(lag);
                    lags.insert((*name).to_owned(), lag);
                }
            }
            if self.member.is_leaving() || !self.member.is_heard() {
                return;
            }
        }
        metrics.series(&instruments::DESIRED_INSTANCES, &[]).set(desired);
        for instrument in [&instruments::APPLICATION_INSTANCES, &instruments::LAG] {
            metrics.remove(instrument, |name| name.is_none_or(|name| !applications.contains_key(name)));
        }
        *self.member.lead.lock() = Some(lags);
    }
}

impl Drop for Term<'_> {
    fn drop(&mut self) {
        self.logger.fine(format_args!("{} no longer leads", self.member.id()));
        *self.member.lead.lock() = None;
        for instrument in [&instruments::APPLICATION_INSTANCES, &instruments::DESIRED_INSTANCES, &instruments::LAG] {
            self.member.supervisor.services.telemetry.metrics.remove(instrument, |_| true);
        }
    }
}
