//! Ports, HTTP requests and a runtime for the servers that tests start on the loopback address.

use tokio::runtime::Runtime;

/// A port that was free a moment ago.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// An HTTP client that uses no proxy and trusts no certificate.
pub fn http() -> reqwest::blocking::Client {
    #[expect(deprecated, reason = "the other provider needs CMake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// Sends a GET request, and returns the status and the body.
#[track_caller]
pub fn get(url: &str) -> (u16, String) {
    let response = http().get(url).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

/// A runtime with one thread of its own, so that a server keeps answering while the test blocks.
pub(crate) fn server_runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}
