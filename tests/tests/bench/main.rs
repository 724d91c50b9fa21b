//! Benchmarks on real Kafka. With no argument it runs them all, and otherwise those that are named.

mod heat;
mod idle;
mod latency;
mod process;
mod race;
mod roots;
mod swaps;
mod tail;
mod variations;
mod works;

const BENCHMARKS: [(&str, fn()); 8] = [
    ("streams", works::streams),
    ("aggregate", works::aggregate),
    ("join", works::join),
    ("variations", variations::run),
    ("latency", latency::run),
    ("idle", idle::run),
    ("swaps", swaps::run),
    ("roots", roots::run),
];

fn main() {
    let names: Vec<_> = std::env::args().skip(1).collect();
    let known = BENCHMARKS.map(|(name, _)| name);
    assert!(names.iter().all(|name| known.contains(&name.as_str())), "choose from {known:?}");
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|own| own == name)) {
        println!("== {name}");
        run();
    }
}
