//! How much of the host's own memory an application takes, apart from its guests and their code.

use crate::budgets::Need;
use crate::manifest::{CONVERTER, Manifest};

/// A busy worker's threads and clients, with the records that it has polled.
const WORKER_BYTES: usize = 8 << 20;
/// A part's topics in one worker's clients, and its series.
const PART_BYTES: usize = 128 << 10;
/// A table's buffer, its filters, its directories and its reader.
const TABLE_BYTES: usize = 40 << 20;

pub fn footprint_of(manifest: &Manifest, workers: usize) -> Need {
    let tables = manifest.parts.iter().filter(|part| part.is_table()).count();
    Need {
        applications: usize::from(manifest.name != CONVERTER),
        bytes: workers * (WORKER_BYTES + manifest.parts.len() * PART_BYTES) + tables * TABLE_BYTES,
    }
}
