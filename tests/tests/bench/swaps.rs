//! How long a swap holds up a worker, and how soon a saved component gives its first output.

use std::time::Instant;

use rdkafka::Message;
use weir_tests::load::Load;
use weir_tests::*;

use crate::tail::Tail;

const SWAPS: usize = 200;
const MESSAGES_PER_SECOND: usize = 5000;

/// The two test guests that replace each other.
#[derive(Clone, Copy, PartialEq)]
enum Guest {
    /// It gives each output a field `mark`.
    Puppet,
    /// It does not.
    Bare,
}

impl Guest {
    fn name(self) -> &'static str {
        match self {
            Self::Puppet => "puppet",
            Self::Bare => "bare",
        }
    }
}

pub fn run() {
    let rig = Rig::real();
    let host = rig.configure("dataDirectory = data").stream("component: puppet.wasm, settings: { mark: 1 }").run();
    let tail = Tail::of(&rig, "out");
    let load = Load::start(&rig, "in", MESSAGES_PER_SECOND);
    await_output_of(Guest::Puppet, &tail);

    let mut delays = Vec::new();
    for swap in 0..SWAPS {
        let guest = if swap % 2 == 0 { Guest::Bare } else { Guest::Puppet };
        let component = distinct_guest(guest.name(), swap);
        let saved_at = Instant::now();
        rig.write("apps/app/puppet.wasm", component);
        await_output_of(guest, &tail);
        // The bare guest is much smaller than a real one, so only the puppet is timed.
        if guest == Guest::Puppet {
            delays.push(saved_at.elapsed());
        }
    }
    let sent = load.end();
    host.counted("app", &[("p.in", sent), ("p.out", sent)]);

    let buckets = host.series("weir_swap_duration_seconds_bucket", &[]);
    let p50 = upper_bound(&buckets, 0.5);
    let p99 = upper_bound(&buckets, 0.99);
    println!("handover, over {SWAPS} swaps: p50 at most {p50} s, p99 at most {p99} s");

    delays.sort();
    let kilobytes = guest("puppet").metadata().unwrap().len() / 1000;
    println!(
        "from a saved {kilobytes} kB component, not cached, to its first output: median {:.0?}, longest {:.0?}",
        delays[delays.len() / 2],
        delays[delays.len() - 1]
    );
}

fn await_output_of(guest: Guest, tail: &Tail) {
    loop {
        let output: Value = serde_json::from_slice(tail.next().payload().unwrap()).unwrap();
        let source = if output.get("mark").is_some() { Guest::Puppet } else { Guest::Bare };
        if source == guest {
            return;
        }
    }
}

/// The `le` label of a histogram's first bucket that has this share of the swaps.
fn upper_bound(buckets: &[(String, f64)], share: f64) -> String {
    let (labels, _) = buckets.iter().find(|(_, count)| *count >= share * SWAPS as f64).unwrap();
    labels.split("le=").nth(1).unwrap().replace('"', "")
}
