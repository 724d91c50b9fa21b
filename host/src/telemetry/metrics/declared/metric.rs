//! One declared metric of one part, with what is derived from its declaration.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::format::MetricId;
use crate::manifest::{Metric, MetricKind};
use crate::message::object::short_hash;
use crate::telemetry::metrics::instrument::{Instrument, InstrumentKind};

/// A metric as one revision declares it.
#[derive(Debug)]
pub struct DeclaredMetric {
    pub id: MetricId,
    pub declaration: Arc<Metric>,
    pub(super) instrument: Arc<Instrument>,
}

impl DeclaredMetric {
    pub(super) fn new(application: &str, part: &str, declaration: Arc<Metric>) -> Self {
        let (kind, bounds) = match &declaration.kind {
            MetricKind::Counter => (InstrumentKind::Counter, Vec::new()),
            MetricKind::Histogram(bounds) => (InstrumentKind::Histogram, bounds.clone()),
        };
        let id = MetricId { part: part.into(), name: declaration.name.clone(), shape: shape(&declaration, &bounds) };
        let instrument = Instrument {
            kind,
            name: declaration.exported_name(application).into(),
            unit: declaration.unit.clone().into(),
            description: declaration.description.clone().into(),
            bounds: bounds.into(),
            steps_per_unit: 1,
        };
        Self { id, declaration, instrument: Arc::new(instrument) }
    }
}

/// Stored totals are found by this hash, so it may never change. A counter has no bounds, and a histogram has some.
fn shape(declaration: &Metric, bounds: &[f64]) -> String {
    let bound_bits: Vec<_> = bounds.iter().map(|bound| bound.to_bits()).collect();
    let description = json!([declaration.unit, bound_bits, BTreeSet::from_iter(&declaration.labels)]);
    hex::encode(short_hash(description.to_string().as_bytes()))
}
