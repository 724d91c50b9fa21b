//! How a measurement is warmed up and repeated, and how its samples are shown.

use crate::settings;

/// A JVM is warm when its JIT compiler takes less than this percentage of its CPU time.
const WARM_JIT_PERCENTAGE: f64 = 3.0;
/// The compiler works in bursts, so one round without it says little.
const WARM_ROUNDS_IN_A_ROW: usize = 2;

/// Repeats `round`, which returns the JIT compiler's percentage, until the program is warm.
pub fn warm_up(mut round: impl FnMut() -> f64) {
    let mut warm_rounds = 0;
    for _ in 0..settings::most_warm_up_rounds() {
        warm_rounds = if round() < WARM_JIT_PERCENTAGE { warm_rounds + 1 } else { 0 };
        if warm_rounds == WARM_ROUNDS_IN_A_ROW {
            return;
        }
    }
}

/// Measures every contender once a round, and returns the samples of each.
///
/// The contenders alternate, so that a slow spell of the machine does not fall on one of them alone.
pub fn measure_in_rounds<C, Sample>(contenders: &mut [C], measure: impl Fn(&mut C) -> Sample) -> Vec<Vec<Sample>> {
    let mut samples_by_contender: Vec<_> = contenders.iter().map(|_| Vec::new()).collect();
    for _ in 0..settings::rounds() {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples_by_contender) {
            samples.push(measure(contender));
        }
    }
    samples_by_contender
}

fn sorted(samples: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sorted: Vec<_> = samples.collect();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// Writes `median (least–greatest)`.
pub fn spread(samples: impl Iterator<Item = f64>, decimals: usize) -> String {
    let sorted = sorted(samples);
    let median = sorted[sorted.len() / 2];
    let least = sorted[0];
    let greatest = sorted[sorted.len() - 1];
    format!("{median:.decimals$} ({least:.decimals$}–{greatest:.decimals$})")
}

/// Writes the [`spread`] of the JIT compiler's percentages, and says so if their median is not that of a warm JVM.
pub fn jit_spread(percentages: impl Iterator<Item = f64>) -> String {
    let sorted = sorted(percentages);
    let warning = if sorted[sorted.len() / 2] < WARM_JIT_PERCENTAGE { "" } else { ", **not warm**" };
    spread(sorted.into_iter(), 1) + warning
}
