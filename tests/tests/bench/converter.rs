//! The converter's throughput, against that of the last release.

use std::path::PathBuf;

use weir_tests::collector::Behaviour;
use weir_tests::*;

use crate::network::Network;
use crate::process::peak_megabytes;
use crate::roots::{converted, event_trace};
use crate::rounds::{measure_in_rounds, spread, warm_up};
use crate::running::Running;
use crate::settings;
use crate::trial::{Program, Telemetry, Trial};

/// As many as a stream gives a message: one on its way in, and one on its way out.
const EVENTS_PER_TRACE: usize = 2;

/// One binary's converter, with the number of event traces that it has had.
struct Converter {
    name: &'static str,
    running: Running,
    events: usize,
}

pub fn run() {
    let binaries: [(_, fn() -> PathBuf); 2] = [("weir", binary), ("the last release", release_binary)];
    let chosen = binaries.into_iter().filter(|(name, _)| settings::is_chosen(name));
    let mut converters: Vec<_> = chosen.map(|(name, binary)| Converter::start(name, binary)).collect();
    let rates = measure_in_rounds(&mut converters, Converter::run_round);

    println!("| Converter | Thousands of spans a CPU-second | Peak MB |\n|---|---|---|");
    for (Converter { name, running, .. }, rates) in converters.iter().zip(&rates) {
        println!("| {name} | {} | {:.0} |", spread(rates.iter().copied(), 1), peak_megabytes(&running.host));
    }
    if let [now, before] = &rates[..] {
        let ratios = now.iter().zip(before).map(|(now, before)| now / before);
        println!("\nFor each CPU-second, weir converts {} times what the last release does.", spread(ratios, 2));
    }
}

impl Converter {
    fn start(name: &'static str, binary: fn() -> PathBuf) -> Self {
        let trial = Trial::prepare(&Network::Plain, Program::Converter { binary }, Telemetry::Off, &[], |_| {});
        trial.collector.received().behaviour = Behaviour::Discarding;
        let mut converter = Self { name, running: Running::start(trial), events: 0 };
        warm_up(|| {
            converter.run_round();
            0.0
        });
        converter
    }

    /// Gives the thousands of spans for each CPU-second.
    fn run_round(&mut self) -> f64 {
        let count = settings::inputs(300_000);
        let events = (self.events..self.events + count).map(|n| event_trace(n / EVENTS_PER_TRACE));
        self.events += count;

        let cost = self.running.measure([("traces", events)], || converted(&self.running.host) >= self.events);
        assert_eq!(converted(&self.running.host), self.events, "the spans of {}", self.name);
        count as f64 / 1e3 / cost.cpu.seconds
    }
}
