//! What the tests need to drive the `weir` binary from outside.

pub mod collector;
mod files;
mod host;
pub mod kafka;
pub mod link;
pub mod load;
pub mod nodes;
mod rig;
pub mod services;
pub mod workload;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use files::{binary, distinct_guest, guest, release_binary, repository, target};
pub use host::{Finished, Host};
pub use kafka::Record;
pub use rig::Rig;
pub use serde_json::{Value, json};

/// Only a test that is about to fail waits this long.
fn patience() -> Duration {
    let given = std::env::var("WEIR_PATIENCE").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(given.unwrap_or(size(120, 900) as u64))
}

/// The size for CI, or the full one under `make soak`.
pub fn size(usual: usize, full: usize) -> usize {
    if std::env::var_os("WEIR_SOAK").is_some() { full } else { usual }
}

/// Looks until what it sees is good, and gives that.
#[track_caller]
pub fn until<T: Debug>(mut look: impl FnMut() -> T, is_good: impl Fn(&T) -> bool) -> T {
    let (deadline, mut delay) = (Instant::now() + patience(), Duration::from_millis(10));
    loop {
        let seen = look();
        if is_good(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "gave up waiting, and last saw {:.3000}", format!("{seen:?}"));
        std::thread::sleep(delay);
        delay = Duration::from_millis(400).min(delay * 2);
    }
}

#[track_caller]
pub fn until_equal<T: Debug + PartialEq<U>, U>(look: impl FnMut() -> T, expected: U) {
    until(look, |seen| *seen == expected);
}

#[track_caller]
pub fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in:\n{text}");
    }
}

pub fn uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// One field of each value.
pub fn field(values: &[Value], name: &str) -> Value {
    values.iter().map(|value| value[name].clone()).collect()
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn http() -> reqwest::blocking::Client {
    #[expect(deprecated, reason = "the other provider needs CMake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// The status and the body.
#[track_caller]
pub fn get(url: &str) -> (u16, String) {
    let response = http().get(url).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}
