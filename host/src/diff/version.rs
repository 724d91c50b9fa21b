//! One of the two versions, loaded for a comparison.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::Value;

use super::spool::Input;
use crate::config::Config;
use crate::formats::{DecodeError, Formats, RecordReader};
use crate::manifest::{Manifest, OnError};
use crate::message::{Body, Codec, GZIP_MAGIC, Record};
use crate::parts::CompiledApplication;
use crate::registry::Registry;
use crate::sandbox::Sandbox;
use crate::tables::{Scratch, StandaloneTables};
use crate::telemetry::{Telemetry, instruments};

/// How long it waits for one answer of the registry.
const REGISTRY_PATIENCE: Duration = Duration::from_secs(8);

/// A version whose telemetry goes nowhere.
pub struct Version {
    /// As it was written. That of `compiled` has been changed for the comparison.
    pub manifest: Manifest,
    pub compiled: Arc<CompiledApplication>,
    pub tables: StandaloneTables,
    telemetry: Telemetry,
}

/// A record as a part would see it.
pub struct Decoded {
    /// Its key is decoded.
    pub record: Record,
    /// It is `null` for a tombstone, and a string for what cannot be decoded.
    pub value: Value,
    /// The names of the formats of its key and its value.
    pub formats: String,
}

impl Version {
    /// `times` are those of the sample.
    pub fn load(
        manifest: Manifest,
        config: &Config,
        sandbox: &Sandbox,
        registry: Option<&Arc<Registry>>,
        scratch: &Scratch,
        times: &RangeInclusive<i64>,
    ) -> Result<Self> {
        let formats = Formats::new(&manifest, registry).map_err(|error| manifest.secrets.mask_error(error))?;
        if let Err(error) = formats.await_writers(Instant::now() + REGISTRY_PATIENCE) {
            bail!("{} {} has no schema to write with: {error}", manifest.name, manifest.version);
        }

        let mut changed = manifest.clone();
        for part in &mut changed.parts {
            // The records after a failure are to be compared too.
            if part.on_error == OnError::Stop {
                part.on_error = OnError::Skip;
            }
            // With `idle: never` the last windows would give nothing. This closes them only after the last record.
            part.idle = part.idle.or(part.kind.delay().map(|_| times.end() - times.start() + 1));
        }

        let telemetry = Telemetry::silent(config);
        let compiled = CompiledApplication::load(changed, formats, config, sandbox, &telemetry)?;
        let tables = StandaloneTables::in_stores(&compiled.tables.sources, || scratch.store())?;
        Ok(Self { manifest, compiled, tables, telemetry })
    }

    pub fn guest_cpu_seconds(&self) -> f64 {
        let points = self.telemetry.metrics.points();
        let of_guests = points.iter().filter(|point| point.instrument.name == instruments::CPU_TIME.name);
        of_guests.fold(0.0, |sum, point| sum + point.value.as_f64())
    }

    /// It fails only if the registry does not answer.
    pub fn decode(&self, topic: &str, record: &Record) -> Result<Decoded> {
        let decoded = match self.compiled.formats.of(topic) {
            Some(format) => match RecordReader::new(Instant::now() + REGISTRY_PATIENCE).decode(format, record) {
                Ok(decoded) => decoded.record,
                Err(DecodeError::Malformed(_)) => record.clone(),
                Err(DecodeError::AwaitsSchema(awaited)) => {
                    bail!("a record needs the schema {}, and {}", awaited.id, awaited.reason)
                }
            },
            None => record.clone(),
        };

        let as_text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
        let value = match Codec::json(self.manifest.limits.message()).decode(decoded.value.as_ref()) {
            Body::Object(json) => serde_json::from_slice(json.bytes()).unwrap_or_else(|_| as_text(json.bytes())),
            _ => decoded.value.as_deref().map(as_text).unwrap_or_default(),
        };
        Ok(Decoded { record: decoded, value, formats: self.formats_of(topic, record) })
    }

    fn formats_of(&self, topic: &str, record: &Record) -> String {
        let spec = self.manifest.topics.iter().find(|spec| spec.name == topic);
        let is_gzip = record.value.as_ref().is_some_and(|value| value.starts_with(GZIP_MAGIC));
        let value = spec
            .and_then(|spec| spec.value.as_ref())
            .map_or(if is_gzip { "cbor-gzip" } else { "json" }, |it| it.format.name());

        let mut formats = value.to_owned();
        formats.extend(spec.and_then(|spec| spec.key.as_ref()).map(|key| format!(", with {} keys", key.format.name())));
        formats.extend(spec.filter(|spec| !spec.is_framed).map(|_| ", with no framing"));
        formats
    }
}

/// An input as the new version sees it, or if that cannot decode it, as the old one does.
pub fn decode_input(input: &Input, versions: &[Version; 2]) -> Option<Decoded> {
    let decoded = versions.iter().rev().filter_map(|version| version.decode(&input.origin.topic, &input.record).ok());
    decoded.min_by_key(|decoded| decoded.value.is_string())
}
