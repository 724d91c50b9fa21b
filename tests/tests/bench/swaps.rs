//! How long a swap holds up a worker, and how soon a saved component gives its first output.

use std::time::Instant;

use rdkafka::Message;
use weir_tests::load::Load;
use weir_tests::*;

use crate::tail::Tail;

const SWAPS: usize = 200;

pub fn run() {
    let rig = Rig::real();
    let host = rig.configure("dataDirectory = data").stream("component: puppet.wasm, settings: { mark: 1 }").run();
    let tail = Tail::of(&rig, "out");
    // The puppet marks its outputs, and the bare guest does not.
    let await_output = |is_marked: bool| {
        let fits = |value: &[u8]| serde_json::from_slice::<Value>(value).unwrap().get("mark").is_some() == is_marked;
        while !fits(tail.next().payload().unwrap()) {}
    };
    let (load, mut delays) = (Load::start(&rig, "in", 5000), Vec::new());
    await_output(true);
    for swap in 0..SWAPS {
        let is_puppet = swap % 2 == 1;
        let (component, saved) = (distinct_guest(if is_puppet { "puppet" } else { "bare" }, swap), Instant::now());
        rig.write("apps/app/puppet.wasm", component);
        await_output(is_puppet);
        delays.extend(is_puppet.then(|| saved.elapsed()));
    }
    let sent = load.end();
    host.counted("app", &[("p.in", sent), ("p.out", sent)]);

    let buckets = host.series("weir_swap_duration_seconds_bucket", &[]);
    let bound = |share: f64| {
        buckets
            .iter()
            .find(|(_, count)| *count >= share * SWAPS as f64)
            .unwrap()
            .0
            .split("le=")
            .nth(1)
            .unwrap()
            .replace('"', "")
    };
    println!("handover, over {SWAPS} swaps: p50 at most {} s, p99 at most {} s", bound(0.5), bound(0.99));
    delays.sort();
    let size = guest("puppet").metadata().unwrap().len() / 1000;
    println!(
        "from a saved {size} kB component, not cached, to its first output: median {:.0?}, longest {:.0?}",
        delays[delays.len() / 2],
        delays[delays.len() - 1]
    );
}
