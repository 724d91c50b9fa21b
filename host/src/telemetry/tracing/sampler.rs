//! Decides from a trace's id alone whether it is kept, so that every instance agrees.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::config::{SamplerKind, TraceSettings};

const UUID_LENGTH: usize = 36;

/// The sampler of each application.
pub struct Samplers(Mutex<SamplerSettings>);

/// What the percentages follow from, and the samplers that are in use.
struct SamplerSettings {
    configured: TraceSettings,
    /// Those of `weir debug`, by application.
    for_debugging: BTreeMap<String, u8>,
    in_use: HashMap<String, Weak<Sampler>>,
}

impl Samplers {
    pub fn new(configured: &TraceSettings) -> Self {
        let configured = configured.clone();
        Self(Mutex::new(SamplerSettings { configured, for_debugging: BTreeMap::new(), in_use: HashMap::new() }))
    }

    pub(super) fn of(&self, application: &str) -> Arc<Sampler> {
        let mut settings = self.0.lock();
        if let Some(sampler) = settings.in_use.get(application).and_then(Weak::upgrade) {
            return sampler;
        }
        let sampler = Arc::new(Sampler::new(settings.configured.sampler, settings.percentage_of(application)));
        settings.in_use.retain(|_, sampler| sampler.strong_count() > 0);
        settings.in_use.insert(application.into(), Arc::downgrade(&sampler));
        sampler
    }

    pub(in crate::telemetry) fn configure(&self, configured: &TraceSettings) {
        self.change(|settings| settings.configured = configured.clone());
    }

    pub(in crate::telemetry) fn set_for_debugging(&self, percentages: BTreeMap<String, u8>) {
        self.change(|settings| settings.for_debugging = percentages);
    }

    fn change(&self, change: impl FnOnce(&mut SamplerSettings)) {
        let mut settings = self.0.lock();
        change(&mut settings);
        for (application, sampler) in &settings.in_use {
            if let Some(sampler) = sampler.upgrade() {
                sampler.percentage.store(settings.percentage_of(application), Ordering::Relaxed);
            }
        }
    }
}

impl SamplerSettings {
    fn percentage_of(&self, application: &str) -> u8 {
        let own = self.for_debugging.get(application).or(self.configured.percentage_by_application.get(application));
        own.copied().unwrap_or(self.configured.percentage)
    }
}

/// Chooses the traces that get event traces. Its percentage can change while the process runs.
pub struct Sampler {
    kind: SamplerKind,
    percentage: AtomicU8,
}

impl Sampler {
    pub fn new(kind: SamplerKind, percentage: u8) -> Self {
        Self { kind, percentage: percentage.into() }
    }

    /// Whether the trace with this id is kept. The id is a dashed UUID, in the letter case that it came in.
    pub fn keeps(&self, id: &[u8; UUID_LENGTH]) -> bool {
        let percentage = self.percentage.load(Ordering::Relaxed);
        if percentage >= 100 {
            return true;
        }
        match self.kind {
            SamplerKind::Exact => exact_sampler_keeps(id, percentage),
            SamplerKind::JsonStreams => json_streams_sampler_keeps(id, percentage),
        }
    }
}

/// Keeps the configured share of all ids, whatever their letter case.
fn exact_sampler_keeps(id: &[u8; UUID_LENGTH], percentage: u8) -> bool {
    let hash = java_hash(&id.map(|byte| byte.to_ascii_lowercase())).unsigned_abs();
    // Every instance must decide alike, so this formula is documented and may not change.
    let last_digit = hash % 10;
    let second_last_digit = hash / 10 % 10;
    let percentile = last_digit * 10 + second_last_digit;
    percentile < percentage.into()
}

/// Decides as JSON Streams does. That works in steps of ten percent, and keeps every id whose hash is negative.
fn json_streams_sampler_keeps(id: &[u8; UUID_LENGTH], percentage: u8) -> bool {
    let highest_kept_digit = (i32::from(percentage) - 1) / 10;
    java_hash(id) % 10 <= highest_kept_digit
}

/// What each character of a UUID is multiplied by in Java's hash: the powers of 31, highest first.
const HASH_WEIGHTS: [i32; UUID_LENGTH] = {
    let mut weights = [0; UUID_LENGTH];
    let mut index = 0;
    while index < UUID_LENGTH {
        weights[index] = 31_i32.wrapping_pow((UUID_LENGTH - 1 - index) as u32);
        index += 1;
    }
    weights
};

/// Java's `String.hashCode`. As a sum of products it is faster than Java's loop, where each step waits for the last.
fn java_hash(id: &[u8; UUID_LENGTH]) -> i32 {
    let terms = id.iter().zip(HASH_WEIGHTS).map(|(&byte, weight)| weight.wrapping_mul(byte.into()));
    terms.fold(0, i32::wrapping_add)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Corr;

    #[test]
    fn the_json_streams_sampler_agrees_with_the_jvm() {
        let vectors: serde_json::Value =
            serde_json::from_str(include_str!("../../../tests/vectors/sampling.json")).unwrap();
        let mut checked = 0;
        for vector in vectors["ids"].as_array().unwrap() {
            let corr = Corr::parse(vector["uuid"].as_str().unwrap().as_bytes()).unwrap();
            assert_eq!(java_hash(corr.as_received()), vector["hashCode"]);
            for (percentage, kept) in vector["retained"].as_object().unwrap() {
                let sampler = Sampler::new(SamplerKind::JsonStreams, percentage.parse().unwrap());
                assert_eq!(sampler.keeps(corr.as_received()), *kept, "{vector} at {percentage}");
                checked += 1;
            }
        }
        assert!(checked > 50);
    }

    #[test]
    fn the_exact_sampler_keeps_its_share_whatever_the_letter_case() {
        let mut random = fastrand::Rng::with_seed(1);
        let ids: Vec<_> = (0..10_000).map(|_| uuid::Uuid::from_u128(random.u128(..)).to_string()).collect();
        for percentage in [1, 10, 55, 99] {
            let sampler = Sampler::new(SamplerKind::Exact, percentage);
            let keeps = |id: &str| sampler.keeps(id.as_bytes().try_into().unwrap());
            assert!(ids.iter().all(|id| keeps(id) == keeps(&id.to_uppercase())));
            let kept = ids.iter().filter(|id| keeps(id)).count();
            assert!(kept.abs_diff(usize::from(percentage) * 100) < 150, "{kept} at {percentage}");
        }
    }
}
