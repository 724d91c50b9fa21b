//! How often a measurement is repeated, and how its samples are shown.

const DEFAULT_ROUNDS: usize = 5;

/// How many times each contender runs. The variable `BENCH_ROUNDS` lowers it while tuning.
fn rounds() -> usize {
    match std::env::var("BENCH_ROUNDS") {
        Ok(rounds) => rounds.parse().unwrap(),
        Err(_) => DEFAULT_ROUNDS,
    }
}

/// Measures every contender once a round, and returns the samples of each.
///
/// The contenders alternate, so that a slow spell of the machine does not fall on one of them alone.
pub fn measure_in_rounds<C, Sample>(contenders: &[C], measure: impl Fn(&C) -> Sample) -> Vec<Vec<Sample>> {
    let mut samples_by_contender: Vec<_> = contenders.iter().map(|_| Vec::new()).collect();
    for _ in 0..rounds() {
        for (contender, samples) in contenders.iter().zip(&mut samples_by_contender) {
            samples.push(measure(contender));
        }
    }
    samples_by_contender
}

/// Writes `median (least–greatest)`.
pub fn spread(samples: impl Iterator<Item = f64>, decimals: usize) -> String {
    let mut sorted: Vec<_> = samples.collect();
    sorted.sort_by(f64::total_cmp);
    let median = sorted[sorted.len() / 2];
    let least = sorted[0];
    let greatest = sorted[sorted.len() - 1];
    format!("{median:.decimals$} ({least:.decimals$}–{greatest:.decimals$})")
}
