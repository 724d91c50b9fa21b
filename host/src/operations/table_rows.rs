//! Loads the rows of `table` parts for a command.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;

use super::scanning::{ranges_of, scan};
use crate::config::Config;
use crate::formats::{Formats, RecordReader};
use crate::kafka::Kafka;
use crate::manifest::{Kind, Manifest};
use crate::tables::{StandaloneTables, TableSource};
use crate::telemetry::{PartTelemetry, PendingCounts, Propagator, Telemetry};

/// How long a record may wait for its schema.
const REGISTRY_PATIENCE: Duration = Duration::from_secs(8);

/// The source of a manifest's table, if it has one of that name. What it counts and logs goes nowhere.
pub fn source_of(manifest: &Manifest, name: &str, formats: &Formats, config: &Config) -> Option<Arc<TableSource>> {
    let part = manifest.parts.iter().find(|part| part.name == name)?;
    let Kind::Table(spec) = &part.kind else { return None };

    let telemetry = Telemetry::silent(config);
    let propagator = Arc::new(Propagator::new(config, manifest, &telemetry.samplers));
    let part_telemetry = Arc::new(PartTelemetry::new(&telemetry, config, manifest, part, propagator));
    Some(Arc::new(TableSource::new(manifest, part, spec, formats, part_telemetry)))
}

/// Gives the tables all that their topics hold now. Each topic is read once.
pub fn load(kafka: &Kafka, tables: &[&StandaloneTables], bar: &ProgressBar) -> Result<()> {
    for topic in BTreeSet::from_iter(tables.iter().flat_map(|tables| tables.topics())) {
        scan(kafka, topic, &ranges_of(kafka, topic, None)?, bar, |partition, incoming| {
            for tables in tables {
                let mut reader = RecordReader::new(Instant::now() + REGISTRY_PATIENCE);
                let applied = tables.apply((topic, partition), &incoming, &mut reader, &mut PendingCounts::default());
                applied.map_err(|reason| anyhow!("the table of {topic} cannot be loaded: {reason}"))?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
    }
    Ok(())
}
