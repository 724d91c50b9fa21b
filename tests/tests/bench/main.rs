//! Benchmarks on real Kafka. With no argument it runs them all, and otherwise those that are named.
//!
//! `comparisons`, `variations` and `telemetry` measure throughput. They give `throughput` a list of contenders, each a
//! program with one of the `workloads`, or with `avro_orders`. `latency`, `idle`, `swaps` and `roots` each measure one
//! other thing.
//!
//! The rest are their tools: `trial` sets up one run of a program, `tail` follows its output, `process` reads what it
//! has used, and `rounds` sums up repeated runs.

mod avro_orders;
mod comparisons;
mod idle;
mod latency;
mod process;
mod roots;
mod rounds;
mod swaps;
mod tail;
mod telemetry;
mod throughput;
mod trial;
mod variations;
mod workloads;

const BENCHMARKS: [(&str, fn()); 11] = [
    ("streams", comparisons::streams),
    ("avro", comparisons::avro),
    ("aggregate", comparisons::aggregate),
    ("join", comparisons::join),
    ("variations", variations::run),
    ("metrics", telemetry::metrics),
    ("w3c", telemetry::w3c),
    ("latency", latency::run),
    ("idle", idle::run),
    ("swaps", swaps::run),
    ("roots", roots::run),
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
