//! Decides from a trace's id alone whether it is kept, so that every instance agrees.

use std::sync::atomic::{AtomicU8, Ordering};

use crate::config::SamplerKind;
use crate::message::Corr;

pub struct Sampler {
    kind: SamplerKind,
    percentage: AtomicU8,
}

impl Sampler {
    pub fn new(kind: SamplerKind, percentage: u8) -> Self {
        Self { kind, percentage: percentage.into() }
    }

    pub(super) fn set_percentage(&self, percentage: u8) {
        self.percentage.store(percentage, Ordering::Relaxed);
    }

    pub fn keeps(&self, corr: Corr) -> bool {
        match (self.percentage.load(Ordering::Relaxed), self.kind) {
            (100.., _) => true,
            (percentage, SamplerKind::Exact) => {
                let hash = java_hash(&corr.lower_case()).unsigned_abs();
                hash % 10 * 10 + hash / 10 % 10 < percentage.into()
            }
            (percentage, SamplerKind::JsonStreams) => {
                java_hash(corr.as_received()) % 10 <= (i32::from(percentage) - 1) / 10
            }
        }
    }
}

/// `String.hashCode`, as a sum of products, whose terms need not wait for each other.
fn java_hash(id: &[u8; 36]) -> i32 {
    const WEIGHTS: [i32; 36] = {
        let (mut weights, mut index) = ([0; 36], 0);
        while index < 36 {
            weights[index] = 31_i32.wrapping_pow(35 - index as u32);
            index += 1;
        }
        weights
    };
    id.iter().zip(WEIGHTS).fold(0, |sum, (&byte, weight)| sum.wrapping_add(weight.wrapping_mul(byte.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_json_streams_sampler_agrees_with_the_jvm() {
        let vectors: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/vectors/sampling.json")).unwrap();
        let mut checked = 0;
        for vector in vectors["ids"].as_array().unwrap() {
            let corr = Corr::parse(vector["uuid"].as_str().unwrap().as_bytes()).unwrap();
            assert_eq!(java_hash(corr.as_received()), vector["hashCode"]);
            for (percentage, kept) in vector["retained"].as_object().unwrap() {
                let sampler = Sampler::new(SamplerKind::JsonStreams, percentage.parse().unwrap());
                assert_eq!(sampler.keeps(corr), *kept, "{vector} at {percentage}");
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
            let keeps = |id: &str| sampler.keeps(Corr::parse(id.as_bytes()).unwrap());
            assert!(ids.iter().all(|id| keeps(id) == keeps(&id.to_uppercase())));
            let kept = ids.iter().filter(|id| keeps(id)).count();
            assert!(kept.abs_diff(usize::from(percentage) * 100) < 150, "{kept} at {percentage}");
        }
    }
}
