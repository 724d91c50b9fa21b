//! How long `weir diff` takes against a deployed Rust part, and its memory.

use std::time::Instant;

use weir_tests::*;

use crate::rounds::spread;
use crate::settings;
use crate::trial::PARTITIONS;
use crate::workloads::{ENRICH_PART, numbered_order};

const SIZES: [usize; 2] = [10_000, 1_000_000];

pub fn run() {
    let rig = Rig::real();
    rig.configure("dataDirectory = data").topics(&["in", "out"], PARTITIONS);
    rig.application("app", &format!("parts: [{{ name: p, {ENRICH_PART} }}]"));
    rig.weir(&["deploy", "apps/app"]).succeeded();
    rig.send("in", (0..SIZES[1]).map(|n| numbered_order(n, "")));

    for size in SIZES {
        let (mut seconds, mut peak) = (Vec::new(), 0);
        for round in 0..settings::rounds() {
            // As on a machine that has never compiled either version.
            let _ = std::fs::remove_dir_all(rig.path("data"));
            rig.write("apps/app/enrich.wasm", distinct_guest("enrich", round));

            let began = Instant::now();
            let (out, bytes) =
                peak_memory_of(rig.command(&["diff", "apps/app", "--json", "--last", &size.to_string()]));
            seconds.push(began.elapsed().as_secs_f64());
            peak = peak.max(bytes);
            assert_eq!(serde_json::from_str::<Value>(&out).unwrap()["same"], size);
        }
        println!("{size} records: {} s, in at most {} MB", spread(seconds.into_iter(), 1), peak / 1_000_000);
    }
}
