//! One part's telemetry. The host makes it from the manifest, so no guest can speak as another.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::event_trace::Tracer;
use super::{EventTraces, Instrument, LogSource, Logger, Metrics, PendingCounts, Series, Telemetry};
use crate::config::{Config, Limits, Secrets};
use crate::limit::Limit;
use crate::manifest::Manifest;
use crate::message::Message;
use crate::message::object::quote;

const MAX_OWN_SUBPARTS: usize = 100;

pub(super) struct Identity<'a> {
    pub application: &'a str,
    pub version: &'a str,
    pub part: &'a str,
    pub secrets: &'a Secrets,
    pub limits: Limits,
}

/// A subpart that the host counts and traces.
pub struct Subpart {
    series: Series,
    /// As JSON text.
    name: Vec<u8>,
}

impl Subpart {
    /// Counts what has no event traces.
    pub fn count(&self, amount: u64, counts: &mut PendingCounts) {
        counts.add(&self.series, amount);
    }
}

pub struct PartTelemetry {
    pub application: String,
    pub part: String,
    pub logger: Logger,
    metrics: Arc<Metrics>,
    tracer: Option<Tracer>,
    /// What this version's guests have counted, on any worker. The next version starts with none.
    own_subparts: Mutex<HashMap<String, Series>>,
}

impl PartTelemetry {
    pub fn new(telemetry: &Telemetry, config: &Config, application: &Manifest, part: &str) -> Self {
        let Manifest { name, version, secrets, limits, .. } = application;
        let identity = Identity { application: name, version, part, secrets, limits: *limits };
        let speaker = LogSource {
            logger: name.clone(),
            application: Some((name.clone(), version.clone())),
            part: Some(part.into()),
        };
        let is_traced = application.traced && config.traces.topic.is_some();
        Self {
            application: name.clone(),
            part: part.into(),
            logger: telemetry.logs.logger(speaker, secrets.clone(), *limits),
            metrics: telemetry.metrics.clone(),
            tracer: is_traced.then(|| Tracer::new(config, telemetry.sampler.clone(), &identity)),
            own_subparts: Mutex::default(),
        }
    }

    /// The part's series of one of the `weir.*` instruments.
    pub fn series(&self, instrument: &'static Instrument) -> Series {
        self.metrics.series(instrument, &[("application", &self.application), ("part", &self.part)])
    }

    pub fn subpart(&self, name: &str) -> Subpart {
        Subpart { series: self.metrics.subpart(&self.application, &self.part, name), name: quote(name) }
    }

    /// A guest's own subpart, unless the version has all that it may have. Then it gives those.
    fn own_subpart(&self, name: &str) -> Result<Series, HashMap<String, Series>> {
        let mut own = self.own_subparts.lock();
        if let Some(series) = own.get(name) {
            return Ok(series.clone());
        }
        if own.len() >= MAX_OWN_SUBPARTS {
            return Err(own.clone());
        }
        let series = self.metrics.subpart(&self.application, &self.part, name);
        own.insert(name.to_owned(), series.clone());
        // An earlier version's names stay until their places are needed, so that a count goes on across a swap.
        self.metrics.displace_subparts(&self.application, &self.part, MAX_OWN_SUBPARTS, |name| own.contains_key(name));
        Ok(series)
    }

    /// Counts messages under a subpart, and makes their event traces.
    pub fn note<'m>(
        &self,
        subpart: &Subpart,
        messages: impl IntoIterator<Item = &'m Message>,
        counts: &mut PendingCounts,
        traces: &mut EventTraces,
    ) {
        let mut count = 0;
        for message in messages {
            count += 1;
            self.write(traces, message, &subpart.name, None);
        }
        counts.add(&subpart.series, count);
    }

    /// As [`note`](Self::note) for one message, whose trace has a JSON object as its payload.
    pub fn note_with(
        &self,
        subpart: &Subpart,
        message: &Message,
        payload: &[u8],
        counts: &mut PendingCounts,
        traces: &mut EventTraces,
    ) {
        counts.add(&subpart.series, 1);
        self.write(traces, message, &subpart.name, Some(payload));
    }

    /// Makes an event trace and no count. A payload is a valid JSON object.
    pub fn trace(&self, name: &str, message: &Message, payload: Option<&[u8]>, traces: &mut EventTraces) {
        self.write(traces, message, &quote(name), payload);
    }

    pub fn is_traced(&self, message: &Message) -> bool {
        self.tracer.as_ref().zip(message.json()).is_some_and(|(tracer, json)| tracer.kept(json).is_some())
    }

    #[inline]
    fn write(&self, traces: &mut EventTraces, message: &Message, name: &[u8], payload: Option<&[u8]>) {
        let Some((tracer, json)) = self.tracer.as_ref().zip(message.json()) else { return };
        let Some(corr) = tracer.kept(json) else { return };
        let payload = payload.map(|payload| {
            tracer.clean(payload).unwrap_or_else(|stand_in| {
                self.logger.limit_exceeded(Limit::TracePayload);
                stand_in
            })
        });
        tracer.write(traces, corr, json, name, payload.as_deref());
    }
}

pub(super) fn is_reserved(subpart: &str) -> bool {
    const NAMES: [&str; 12] = [
        "in",
        "out",
        "merged",
        "left.in",
        "left.out",
        "right.in",
        "right.out",
        "dead-letter",
        "skipped",
        "filtered",
        "duplicate",
        "other",
    ];
    const PREFIXES: [&str; 5] = ["command.", "event.", "invalid-command.", "topic.", "weir."];
    NAMES.contains(&subpart) || PREFIXES.iter().any(|prefix| subpart.starts_with(prefix))
}

/// Says why a guest of `part` may not use a subpart.
pub fn check_subpart(part: &str, subpart: &str) -> Result<(), &'static str> {
    // The converter takes `<part>.in` to mean `in`.
    let as_converted = subpart.strip_prefix(part).and_then(|rest| rest.strip_prefix('.'));
    if !(1..=128).contains(&subpart.len()) || subpart.contains(char::is_control) {
        Err("a subpart has 1 to 128 bytes and no control characters")
    } else if is_reserved(subpart) || as_converted.is_some_and(is_reserved) {
        Err("that subpart belongs to the host")
    } else {
        Ok(())
    }
}

/// The subparts that a guest has counted, so that counting one again takes no lock.
#[derive(Default)]
pub struct GuestSubparts {
    places: HashMap<Box<str>, usize>,
    series: Vec<Series>,
    /// The place of `other`, once the part has all the subparts that it may have.
    overflow: Option<usize>,
}

impl GuestSubparts {
    /// The place of a subpart that was counted before.
    #[inline]
    pub fn find(&self, subpart: &str) -> Option<usize> {
        self.places.get(subpart).copied()
    }

    pub fn admit(&mut self, voice: &PartTelemetry, subpart: &str) -> Result<usize, &'static str> {
        check_subpart(&voice.part, subpart)?;
        if let Some(overflow) = self.overflow {
            return Ok(overflow);
        }
        match voice.own_subpart(subpart) {
            Ok(series) => Ok(self.insert(Some(subpart), series)),
            Err(all) => {
                all.into_iter().for_each(|(name, series)| _ = self.insert(Some(&name), series));
                if voice.logger.limit_exceeded(Limit::Subparts) == 1 {
                    let text =
                        format!("it counts more than {MAX_OWN_SUBPARTS} subparts; further ones add up under `other`");
                    voice.logger.warning(text);
                }
                let other = self.insert(None, voice.subpart("other").series);
                Ok(*self.overflow.insert(other))
            }
        }
    }

    pub fn series(&self, place: usize) -> &Series {
        &self.series[place]
    }

    fn insert(&mut self, name: Option<&str>, series: Series) -> usize {
        self.places.extend(name.map(|name| (name.into(), self.series.len())));
        self.series.push(series);
        self.series.len() - 1
    }
}
