//! One part's telemetry. The host makes it from the manifest, so no guest can report as another.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::event_traces::EventTraces;
use super::logs::{LogSource, Logger};
use super::metrics::{Instrument, Metrics, PendingCounts, Series};
use super::payload::PayloadRefused;
use super::process::Telemetry;
use super::tracer::Tracer;
use crate::config::Config;
use crate::limit::Limit;
use crate::manifest::Manifest;
use crate::message::Message;
use crate::message::object::quote;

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
    pub fn count(&self, amount: u64, counts: &mut PendingCounts) {
        counts.add(&self.series, amount);
    }
}

/// The error for a guest's new subpart when its part has all that it may have.
pub(super) struct TooManySubparts {
    /// The series of those that it has, by name.
    pub existing: HashMap<String, Series>,
}

/// The logger, counters and event traces of one part of one revision. All workers share it.
pub struct PartTelemetry {
    pub application: String,
    pub part: String,
    pub logger: Logger,
    metrics: Arc<Metrics>,
    /// `None` if the application makes no event traces.
    tracer: Option<Tracer>,
    /// The subparts that this revision's guests have counted, on any worker. The next revision starts with none.
    guest_subparts: Mutex<HashMap<String, Series>>,
}

impl PartTelemetry {
    pub fn new(telemetry: &Telemetry, config: &Config, manifest: &Manifest, part: &str) -> Self {
        let source = LogSource::of_part(manifest, part);
        let logger = telemetry.logs.logger(source, manifest.secrets.clone(), manifest.limits);

        let is_traced = manifest.traced && config.traces.topic.is_some();
        let tracer =
            if is_traced { Some(Tracer::new(config, telemetry.sampler.clone(), manifest, part)) } else { None };

        Self {
            application: manifest.name.clone(),
            part: part.into(),
            logger,
            metrics: telemetry.metrics.clone(),
            tracer,
            guest_subparts: Mutex::default(),
        }
    }

    /// The part's series of one of the `weir.*` instruments.
    pub fn series(&self, instrument: &'static Instrument) -> Series {
        self.metrics.series(instrument, &[("application", &self.application), ("part", &self.part)])
    }

    pub fn subpart(&self, name: &str) -> Subpart {
        Subpart { series: self.subpart_series(name), quoted_name: quote(name) }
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
        let is_in_use = |name: &str| subparts.contains_key(name);
        self.metrics.evict_subparts(&self.application, &self.part, MAX_GUEST_SUBPARTS, is_in_use);
        Ok(series)
    }

    /// Counts messages under a subpart, and makes their event traces.
    pub fn count_and_trace<'m>(
        &self,
        subpart: &Subpart,
        messages: impl IntoIterator<Item = &'m Message>,
        counts: &mut PendingCounts,
        traces: &mut EventTraces,
    ) {
        let mut count = 0;
        for message in messages {
            count += 1;
            self.write_trace(traces, message, &subpart.quoted_name, None);
        }
        counts.add(&subpart.series, count);
    }

    /// As [`count_and_trace`](Self::count_and_trace) for one message, whose event trace has a JSON object as its payload.
    pub fn count_and_trace_with(
        &self,
        subpart: &Subpart,
        message: &Message,
        payload: &[u8],
        counts: &mut PendingCounts,
        traces: &mut EventTraces,
    ) {
        counts.add(&subpart.series, 1);
        self.write_trace(traces, message, &subpart.quoted_name, Some(payload));
    }

    /// Makes an event trace and no count. A payload must be a valid JSON object.
    pub fn trace(&self, name: &str, message: &Message, payload: Option<&[u8]>, traces: &mut EventTraces) {
        self.write_trace(traces, message, &quote(name), payload);
    }

    /// Whether event traces are made for this message.
    pub fn is_traced(&self, message: &Message) -> bool {
        let Some(tracer) = &self.tracer else { return false };
        let Some(json) = message.json() else { return false };
        tracer.sampled_id(json).is_some()
    }

    /// Does nothing for a message that is not traced.
    #[inline]
    fn write_trace(&self, traces: &mut EventTraces, message: &Message, quoted_name: &[u8], payload: Option<&[u8]>) {
        let Some(tracer) = &self.tracer else { return };
        let Some(json) = message.json() else { return };
        let Some(corr) = tracer.sampled_id(json) else { return };
        let payload = payload.map(|payload| self.payload_to_show(tracer, payload));
        tracer.write(traces, corr, json, quoted_name, payload.as_deref());
    }

    /// The redacted payload. One that cannot be shown counts as over the limit, and gives a placeholder.
    fn payload_to_show(&self, tracer: &Tracer, payload: &[u8]) -> Vec<u8> {
        match tracer.redactor.redact(payload) {
            Ok(redacted) => redacted,
            Err(PayloadRefused { placeholder }) => {
                self.logger.limit_exceeded(Limit::TracePayload);
                placeholder
            }
        }
    }
}
