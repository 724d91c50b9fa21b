//! The network between one host and its brokers, which a test can cut or slow down.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::net::server_runtime;

/// A connection is forwarded in pieces of at most this size.
const CHUNK_BYTES: usize = 16 << 10;

/// What a link does with the bytes that cross it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    /// Everything passes at once.
    Open,
    /// Connections are closed, and so is each new one.
    Closed,
    /// Requests and answers are held, and arrive late if the link opens.
    Silent,
    /// Requests arrive, and their answers are held.
    OneWay,
    /// Each 16 KiB of a connection, or less, takes this long.
    Slow(Duration),
}

/// A set of TCP proxies that share one [`Condition`].
pub struct Link {
    condition: watch::Sender<Condition>,
    addresses: Mutex<Vec<String>>,
    runtime: Runtime,
}

impl Link {
    /// A link that is open, and leads nowhere yet.
    pub fn open() -> Self {
        Self { condition: watch::Sender::new(Condition::Open), addresses: Mutex::default(), runtime: server_runtime() }
    }

    /// Starts a proxy for a server, and returns the address at which it listens.
    pub fn lead_to(&self, server: &str) -> String {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let server = server.to_owned();
        let condition = self.condition.subscribe();
        self.runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server.clone(), condition.clone()));
            }
        });
        self.addresses.lock().unwrap().push(address.clone());
        address
    }

    /// The addresses of all its proxies, joined as for `bootstrap.servers`.
    pub fn addresses(&self) -> String {
        self.addresses.lock().unwrap().join(",")
    }

    pub fn condition(&self) -> Condition {
        *self.condition.borrow()
    }

    /// Changes the condition of every connection, old and new.
    pub fn set(&self, condition: Condition) {
        self.condition.send_replace(condition);
    }
}

/// Serves one connection until either side ends it or the link closes.
async fn relay(mut client: TcpStream, server: String, mut condition: watch::Receiver<Condition>) -> io::Result<()> {
    const HOLDS_REQUESTS: &[Condition] = &[Condition::Closed, Condition::Silent];
    const HOLDS_ANSWERS: &[Condition] = &[Condition::Closed, Condition::Silent, Condition::OneWay];

    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();

    let requests = forward(from_client, to_server, condition.clone(), HOLDS_REQUESTS);
    let answers = forward(from_server, to_client, condition.clone(), HOLDS_ANSWERS);
    tokio::select! {
        result = requests => result,
        result = answers => result,
        _ = condition.wait_for(|current| *current == Condition::Closed) => Ok(()),
    }
}

/// Copies one direction of a connection, and holds its bytes while the condition is one of `held_under`.
async fn forward(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut condition: watch::Receiver<Condition>,
    held_under: &[Condition],
) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let length = from.read(&mut buffer).await?;
        if length == 0 {
            return Ok(());
        }
        let current = *condition.wait_for(|current| !held_under.contains(current)).await.map_err(io::Error::other)?;
        if let Condition::Slow(delay) = current {
            tokio::time::sleep(delay).await;
        }
        to.write_all(&buffer[..length]).await?;
    }
}
