//! The time that telemetry is stamped with.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

/// Nanoseconds since the epoch. It never goes back, even if the system's clock does.
pub fn nanos() -> u64 {
    static LATEST: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    LATEST.fetch_max(now, Ordering::Relaxed).max(now)
}

pub fn millis() -> i64 {
    (nanos() / 1_000_000) as i64
}

/// RFC 3339 in UTC, to the millisecond.
pub fn text(nanos: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_nanosecond(nanos.into()).unwrap_or_default())
}
