//! One part's telemetry. The host makes it from the manifest, so no guest can report as another.

use std::fmt::Display;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};

use super::instruments;
use super::logs::Logger;
use super::metrics::declared::Meter;
use super::metrics::{Instrument, Metrics, PendingCounts, Series};
use super::process::Telemetry;
use super::subpart_names::check_subpart;
use super::tracing::{Event, EventTraces, Propagator, Tracer};
use crate::config::{Config, Level};
use crate::manifest::{Manifest, Part};
use crate::message::object::quote;
use crate::message::{Message, TraceContext};

/// How many subparts the guests of one part may name.
pub(super) const MAX_GUEST_SUBPARTS: usize = 100;

/// A subpart that the host counts and traces.
pub struct Subpart {
    series: Series,
    /// Its name as a JSON string, ready for an event trace.
    quoted_name: Vec<u8>,
}

impl Subpart {
    /// Counts messages, and makes no event traces.
    #[inline]
    pub fn count(&self, amount: u64, counts: &mut PendingCounts) {
        counts.add(&self.series, amount);
    }

    /// An event that has only this subpart's name.
    #[inline]
    pub fn event(&self) -> Event<'_> {
        Event { quoted_name: &self.quoted_name, ..Event::default() }
    }
}

/// The error for a guest's new subpart when its part has all that it may have.
pub(super) struct TooManySubparts {
    /// The series of those that it has, by name.
    pub existing: HashMap<String, Series>,
}

/// The logger, metrics and event traces of one part of one revision. All workers share it.
pub struct PartTelemetry {
    pub application: String,
    pub team: Option<String>,
    pub part: String,
    /// Its `weir.part.time`.
    pub time: Series,
    pub logger: Logger,
    pub meter: Meter,
    pub propagator: Arc<Propagator>,
    /// `None` if the application makes no event traces.
    pub tracer: Option<Tracer>,
    metrics: Arc<Metrics>,
    /// The subparts that the host counts in this part. Some, such as `timer`, are free for the guests of other parts.
    host_subparts: RwLock<HashSet<String>>,
    /// The subparts that this revision's guests have counted, on any worker. The next revision starts with none.
    guest_subparts: Mutex<HashMap<String, Series>>,
}

impl PartTelemetry {
    pub fn new(
        telemetry: &Telemetry,
        config: &Config,
        manifest: &Manifest,
        part: &Part,
        propagator: Arc<Propagator>,
    ) -> Self {
        let logger = telemetry.logs.application_logger(manifest, Some(&part.name));

        Self {
            application: manifest.name.clone(),
            team: manifest.team.clone(),
            part: part.name.clone(),
            time: telemetry
                .metrics
                .series(&instruments::PART_TIME, &[("application", &manifest.name), ("part", &part.name)]),
            meter: Meter::new(&manifest.name, part, telemetry.metrics.clone(), logger.clone()),
            tracer: propagator.is_on().then(|| Tracer::new(config, manifest, &part.name, logger.clone())),
            propagator,
            logger,
            metrics: telemetry.metrics.clone(),
            host_subparts: RwLock::default(),
            guest_subparts: Mutex::default(),
        }
    }

    /// The part's series of one of the `weir.*` instruments.
    pub fn series(&self, instrument: &'static Instrument) -> Series {
        self.metrics.series(instrument, &[("application", &self.application), ("part", &self.part)])
    }

    /// A subpart for the host, which no guest of the part may use from now on.
    pub fn subpart(&self, name: &str) -> Subpart {
        self.host_subparts.write().insert(name.into());
        Subpart { series: self.subpart_series(name), quoted_name: quote(name) }
    }

    /// Checks that a guest may count a subpart, and says why if not.
    pub(super) fn check_counted_subpart(&self, subpart: &str) -> Result<(), &'static str> {
        check_subpart(&self.part, subpart, |name| self.is_host_subpart(name))
    }

    /// Checks that a guest may trace a subpart, and says why if not. With full detail, the host has one more event.
    pub fn check_traced_subpart(&self, subpart: &str) -> Result<(), &'static str> {
        let is_taken = |name: &str| self.is_host_subpart(name) || (name == "tombstone" && self.has_full_detail());
        check_subpart(&self.part, subpart, is_taken)
    }

    fn is_host_subpart(&self, name: &str) -> bool {
        self.host_subparts.read().contains(name)
    }

    pub(super) fn subpart_series(&self, name: &str) -> Series {
        self.metrics.subpart(&self.application, &self.part, name)
    }

    /// Finds or makes the series of a subpart that a guest has named.
    pub(super) fn guest_subpart(&self, name: &str) -> Result<Series, TooManySubparts> {
        let mut subparts = self.guest_subparts.lock();
        if let Some(series) = subparts.get(name) {
            return Ok(series.clone());
        }
        if subparts.len() >= MAX_GUEST_SUBPARTS {
            return Err(TooManySubparts { existing: subparts.clone() });
        }

        let series = self.subpart_series(name);
        subparts.insert(name.to_owned(), series.clone());
        // An earlier revision's subparts stay until the room is needed, so that a count goes on across a swap.
        let is_in_use = |name: &str| subparts.contains_key(name) || self.is_host_subpart(name);
        self.metrics.evict_subparts(&self.application, &self.part, MAX_GUEST_SUBPARTS, is_in_use);
        Ok(series)
    }

    /// Logs a record about a message, with its place in its trace.
    pub fn log_about(&self, message: &Message, level: Level, text: impl Display) {
        if self.logger.is_on(level) {
            self.logger.log(level, self.propagator.position_of(message), text, Vec::new());
        }
    }

    /// Whether the part makes event traces with `traceDetail: full`.
    #[inline]
    pub fn has_full_detail(&self) -> bool {
        self.tracer.as_ref().is_some_and(Tracer::is_full)
    }

    /// Makes an event trace, if the message is sampled.
    #[inline]
    pub fn trace(&self, message: &Message, event: &Event, traces: &mut EventTraces) {
        if let Some(trace) = message.sampled_trace()
            && let Some(tracer) = &self.tracer
        {
            tracer.write(traces, message, trace, event);
        }
    }

    /// Gives what is needed to trace a message's failure, if that is to be traced.
    ///
    /// With full detail it is even if the sampler has dropped the message, as long as the log's rate allows.
    pub fn failure_tracer<'a>(&'a self, message: &'a Message) -> Option<(&'a Tracer, &'a TraceContext)> {
        let tracer = self.tracer.as_ref()?;
        let trace = message.trace.as_deref()?;
        let is_traced = trace.is_sampled() || (tracer.is_full() && self.logger.may_trace_failure());
        is_traced.then_some((tracer, trace))
    }
}
