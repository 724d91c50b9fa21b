//! Warms contenders up, measures them in turns on the same backlogs, and reports their throughput.

use crate::contender::{Contender, Started};
use crate::network::Network;
use crate::process::peak_megabytes;
use crate::rounds::{jit_spread, measure_in_rounds, spread};
use crate::settings;

/// The inputs for each CPU-second of every contender that ran, round by round.
pub struct Rates(Vec<(String, Vec<f64>)>);

/// Measures the contenders, and prints a table.
pub fn compare(contenders: Vec<Contender>) -> Rates {
    let chosen = contenders.into_iter().filter(|contender| settings::is_chosen(&contender.name));
    let mut all: Vec<_> = chosen.map(|contender| contender.warm_up(&Network::Plain)).collect();
    even_out_state(&mut all);
    let costs_by_contender = measure_in_rounds(&mut all, Started::run_round);

    println!("| Contender | Thousands a CPU-second | Thousands a second | Peak MB | JIT % | Warm-up, thousands |");
    println!("|---|---|---|---|---|---|");
    let mut rates = Vec::new();
    for (started, costs) in all.into_iter().zip(costs_by_contender) {
        let name = started.contender.name.clone();
        let thousands = started.contender.workload.input_count as f64 / 1e3;
        let warm_up = thousands * (started.rounds - costs.len()) as f64;
        let peak = peak_megabytes(&started.running.host);
        started.finish();

        let rate_by_round: Vec<_> = costs.iter().map(|cost| thousands / cost.cpu.seconds).collect();
        let per_cpu_second = spread(rate_by_round.iter().copied(), 1);
        let per_second = spread(costs.iter().map(|cost| thousands / cost.wall_seconds), 0);
        let jit = jit_spread(costs.iter().map(|cost| cost.cpu.jit_percentage()));
        println!("| {name} | {per_cpu_second} | {per_second} | {peak:.0} | {jit} | {warm_up:.0} |");
        rates.push((name, rate_by_round));
    }
    Rates(rates)
}

/// A contender that is warm early must not be measured with less state than the others.
fn even_out_state(all: &mut [Started]) {
    let most_rounds = all.iter().map(|started| started.rounds).max().unwrap_or(0);
    for started in all.iter_mut().filter(|started| started.contender.workload.adds_state) {
        while started.rounds < most_rounds {
            started.run_unchecked_round();
        }
    }
}

impl Rates {
    /// Prints one contender's rate as a multiple of another's in the same round, if both ran.
    pub fn print_ratio(&self, name: &str, baseline: &str) {
        let of = |wanted| self.0.iter().find(|(name, _)| name == wanted).map(|(_, rates)| rates);
        if let (Some(rates), Some(baseline_rates)) = (of(name), of(baseline)) {
            let ratios = rates.iter().zip(baseline_rates).map(|(rate, baseline_rate)| rate / baseline_rate);
            println!("\nFor each CPU-second, \"{name}\" does {} times what \"{baseline}\" does.", spread(ratios, 2));
        }
    }
}
