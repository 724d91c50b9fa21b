//! Benchmarks on real Kafka. With no argument it runs them all, and otherwise those that are named.
//!
//! `comparisons`, `variations` and `telemetry` measure throughput. They give `throughput` a list of `contender`s, each
//! a program with one of the `workloads`, or with `avro_orders`, `lookups` or `sums`. `scale` measures how cost and
//! memory grow with state. `latency`, `converter`, `idle`, `swaps`, `diff`, `roots` and `teams` each measure one other
//! thing.
//!
//! The rest are their tools: `trial` sets up a program on a `network`, `running` gives it backlogs, `tail` follows its
//! output, and `process` reads what it has used. `rounds` warms up and repeats a measurement, and `settings` shrinks it.

mod avro_orders;
mod comparisons;
mod contender;
mod converter;
mod diff;
mod idle;
mod latency;
mod lookups;
mod network;
mod process;
mod roots;
mod rounds;
mod running;
mod scale;
mod settings;
mod sums;
mod swaps;
mod tail;
mod teams;
mod telemetry;
mod throughput;
mod trial;
mod variations;
mod workloads;

const BENCHMARKS: [(&str, fn()); 20] = [
    ("streams", comparisons::streams),
    ("avro", comparisons::avro),
    ("aggregate", comparisons::aggregate),
    ("join", comparisons::join),
    ("lookup", comparisons::lookup),
    ("sum", comparisons::sum),
    ("rows", scale::rows),
    ("windows", scale::windows),
    ("timers", scale::timers),
    ("variations", variations::run),
    ("pipeline", variations::pipeline),
    ("metrics", telemetry::metrics),
    ("w3c", telemetry::w3c),
    ("latency", latency::run),
    ("converter", converter::run),
    ("idle", idle::run),
    ("swaps", swaps::run),
    ("diff", diff::run),
    ("roots", roots::run),
    ("teams", teams::run),
];

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let known = BENCHMARKS.map(|(name, _)| name);
    assert!(chosen.iter().all(|name| known.contains(&name.as_str())), "choose from {known:?}");

    for (name, run) in BENCHMARKS {
        if chosen.is_empty() || chosen.contains(&name.to_owned()) {
            println!("== {name}");
            run();
        }
    }
}
