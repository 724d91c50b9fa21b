//! Ports, HTTP requests and a runtime for the servers that tests start on the loopback address.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

/// Linux starts the ports that it picks itself at 32768, so no other test's socket can take one of these by chance.
const PORTS: Range<u16> = 20_000..32_000;

/// A port that was free a moment ago, for a server that starts later. Each call gives another.
pub fn free_port() -> u16 {
    // It starts at random, since another run of the tests may be under way.
    static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| fastrand::usize(..PORTS.len()).into());
    let next = || PORTS.start + (NEXT.fetch_add(1, Relaxed) % PORTS.len()) as u16;
    let mut candidates = std::iter::repeat_with(next).take(PORTS.len());
    candidates.find(|&port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("no port is free")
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

/// Serves TLS on a free port in front of a plain HTTP server, and returns that URL.
pub(crate) fn serve_tls(runtime: &Runtime, config: rustls::ServerConfig, plain_url: &str) -> String {
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let plain_address = plain_url.replace("http://", "");

    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(terminate_tls(client, acceptor.clone(), plain_address.clone()));
        }
    });
    url
}

/// Passes one TLS connection on to the plain port.
async fn terminate_tls(client: TcpStream, acceptor: TlsAcceptor, plain_address: String) -> io::Result<()> {
    let mut client = acceptor.accept(client).await?;
    let mut server = TcpStream::connect(plain_address).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}
