//! Turns messages and a guest's calls into measurements of one part's metrics, and reports what it leaves out.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::amount::{Amount, Refusal};
use super::groups::{MetricGroups, ValueGroup};
use super::measurements::{Measurement, Measurements};
use super::metric::DeclaredMetric;
use crate::limit::Limit;
use crate::manifest::{Direction, Metric, MetricKind, Part};
use crate::message::SpanRef;
use crate::message::headers::put_field;
use crate::message::object;
use crate::telemetry::{Logger, Metrics, PendingCounts, Series, cut, instruments};

const MAX_LABEL_BYTES: usize = 256;
const MAX_QUOTED_NAME_BYTES: usize = 128;

/// The declared metrics of one part.
pub struct Meter {
    pub metrics: Vec<Arc<DeclaredMetric>>,
    from_in: MetricGroups,
    from_out: MetricGroups,
    application: String,
    part: String,
    registry: Arc<Metrics>,
    logger: Logger,
    /// These are indexed by [`Refusal`].
    refusals: [RefusalCounts; Refusal::COUNT],
    cut_labels: OnceLock<Series>,
}

/// How often something was left out for one reason.
#[derive(Default)]
struct RefusalCounts {
    /// It is made when it is first needed.
    committed: OnceLock<Series>,
    /// It includes work that is not committed, and decides what is logged.
    seen: AtomicU64,
}

/// What a guest's call of `record` comes to. It counts only if the call's input succeeds.
#[derive(Default)]
pub struct Reading {
    measured: Option<(Arc<DeclaredMetric>, Amount)>,
    labels: Vec<u8>,
    /// What was left out or cut.
    pub counts: PendingCounts,
}

impl Reading {
    /// Roughly how many bytes it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.labels.len()
    }

    pub fn measurement(&self) -> Option<Measurement<'_>> {
        let (metric, amount) = self.measured.as_ref()?;
        Some(Measurement { metric, labels: &self.labels, amount: *amount })
    }
}

impl Meter {
    pub(in crate::telemetry) fn new(application: &str, part: &Part, registry: Arc<Metrics>, logger: Logger) -> Self {
        let declare =
            |declaration: &Arc<Metric>| Arc::new(DeclaredMetric::new(application, &part.name, declaration.clone()));
        let metrics: Vec<_> = part.metrics.iter().map(declare).collect();
        Self {
            from_in: MetricGroups::new(&metrics, Direction::In),
            from_out: MetricGroups::new(&metrics, Direction::Out),
            metrics,
            application: application.into(),
            part: part.name.clone(),
            registry,
            logger,
            refusals: Default::default(),
            cut_labels: OnceLock::new(),
        }
    }

    /// Whether the host measures any metric there.
    #[inline]
    pub fn measures(&self, from: Direction) -> bool {
        !self.groups(from).by_labels.is_empty()
    }

    /// Measures one message, which is given as JSON text. `span` is given if it is traced.
    pub fn measure(
        &self,
        from: Direction,
        json: &[u8],
        span: Option<SpanRef>,
        measurements: &mut Measurements,
        counts: &mut PendingCounts,
    ) {
        let groups = self.groups(from);
        let found = groups.paths.find(json);
        let mut labels = Vec::with_capacity(MAX_LABEL_BYTES);
        for group in &groups.by_labels {
            labels.clear();
            for &path in &group.labels {
                let value = found.get(path).map(object::as_key).unwrap_or_default();
                self.put_label(&mut labels, &value, counts);
            }

            for ValueGroup { value, metrics } in &group.by_value {
                let amount = match value {
                    Some(path) => found.get(*path).ok_or(Refusal::Missing).and_then(Amount::of_json),
                    None => Ok(Amount::ONE),
                };
                for metric in metrics {
                    if let Some(amount) = self.check(metric, amount, counts) {
                        measurements.add(Measurement { metric, labels: &labels, amount }, span);
                    }
                }
            }
        }
    }

    /// Reads a guest's call of `record`. `given` has the name and the value of each label.
    pub fn read_call(&self, name: &str, value: f64, given: &[(String, String)]) -> Reading {
        let mut reading = Reading::default();
        let counts = &mut reading.counts;

        let is_named = |metric: &&Arc<DeclaredMetric>| metric.id.name == name && metric.declaration.measure.is_none();
        let Some(metric) = self.metrics.iter().find(is_named) else {
            self.refuse(name, Refusal::UndeclaredMetric, counts);
            return reading;
        };
        let Some(amount) = self.check(metric, Amount::of_real(value), counts) else { return reading };

        let declared = &metric.declaration.labels;
        if given.iter().any(|(label, _)| !declared.contains(label)) {
            self.refuse(name, Refusal::UndeclaredLabel, counts);
        }
        for wanted in declared {
            let value = given.iter().rfind(|(label, _)| label == wanted).map_or("", |(_, value)| value);
            self.put_label(&mut reading.labels, value, counts);
        }
        reading.measured = Some((metric.clone(), amount));
        reading
    }

    #[inline]
    fn groups(&self, from: Direction) -> &MetricGroups {
        match from {
            Direction::In => &self.from_in,
            Direction::Out => &self.from_out,
        }
    }

    /// Gives the amount if the metric takes it, and otherwise reports it.
    #[inline]
    fn check(
        &self,
        metric: &DeclaredMetric,
        amount: Result<Amount, Refusal>,
        counts: &mut PendingCounts,
    ) -> Option<Amount> {
        let refusal = match amount {
            Ok(amount) if amount.real < 0.0 && metric.declaration.kind == MetricKind::Counter => Refusal::Negative,
            Ok(amount) => return Some(amount),
            Err(refusal) => refusal,
        };
        self.refuse(&metric.id.name, refusal, counts);
        None
    }

    /// The value is masked before it is cut, since half a secret would not be found.
    #[inline]
    fn put_label(&self, labels: &mut Vec<u8>, value: &str, counts: &mut PendingCounts) {
        let masked = self.logger.mask(value);
        let kept = &masked[..masked.floor_char_boundary(MAX_LABEL_BYTES)];
        if kept.len() < masked.len() {
            let make = || self.registry.limit_exceeded(&self.application, Some(&self.part), Limit::Label);
            counts.add(self.cut_labels.get_or_init(make), 1);
        }
        put_field(labels, Some(kept.as_bytes()));
    }

    #[cold]
    fn refuse(&self, metric: &str, refusal: Refusal, counts: &mut PendingCounts) {
        let (reason, text) = refusal.reason_and_text();
        let RefusalCounts { committed, seen } = &self.refusals[refusal as usize];
        let labels = [("application", &*self.application), ("part", &self.part), ("reason", reason)];
        counts.add(committed.get_or_init(|| self.registry.series(&instruments::REFUSED_MEASUREMENTS, &labels)), 1);

        // The same mistake tends to come with every message.
        let times = seen.fetch_add(1, Relaxed) + 1;
        if times.is_power_of_two() {
            let metric = self.logger.mask(metric);
            let metric = cut(&metric, MAX_QUOTED_NAME_BYTES);
            self.logger.warning(format_args!("the metric {metric:?} leaves something out ({times} so far): {text}"));
        }
    }
}
