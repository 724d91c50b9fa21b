//! The network between one host and its brokers, which a test can cut or slow down.

use std::sync::Mutex;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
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

pub struct Link {
    condition: watch::Sender<Condition>,
    addresses: Mutex<Vec<String>>,
    runtime: Runtime,
}

impl Link {
    pub fn open() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { condition: watch::Sender::new(Condition::Open), addresses: Mutex::default(), runtime }
    }

    /// Gives a new address, whose connections go on to the server.
    pub fn lead_to(&self, server: &str) -> String {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (server, condition) = (server.to_owned(), self.condition.subscribe());
        self.runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server.clone(), condition.clone()));
            }
        });
        self.addresses.lock().unwrap().push(address.clone());
        address
    }

    /// All its addresses, as for `bootstrap.servers`.
    pub fn addresses(&self) -> String {
        self.addresses.lock().unwrap().join(",")
    }

    pub fn condition(&self) -> Condition {
        *self.condition.borrow()
    }

    pub fn set(&self, condition: Condition) {
        self.condition.send_replace(condition);
    }
}

async fn relay(mut client: TcpStream, server: String, mut condition: watch::Receiver<Condition>) -> Option<()> {
    let mut server = TcpStream::connect(server).await.ok()?;
    client.set_nodelay(true).and_then(|()| server.set_nodelay(true)).ok()?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let requests = pass(from_client, to_server, condition.clone(), &[Condition::Closed, Condition::Silent]);
    let answers =
        pass(from_server, to_client, condition.clone(), &[Condition::Closed, Condition::Silent, Condition::OneWay]);
    tokio::select! {
        end = requests => end,
        end = answers => end,
        _ = condition.wait_for(|now| *now == Condition::Closed) => None,
    }
}

async fn pass(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut condition: watch::Receiver<Condition>,
    held_under: &[Condition],
) -> Option<()> {
    let mut buffer = vec![0; 16 << 10];
    loop {
        let count = from.read(&mut buffer).await.ok().filter(|&count| count > 0)?;
        let now = *condition.wait_for(|now| !held_under.contains(now)).await.ok()?;
        if let Condition::Slow(delay) = now {
            tokio::time::sleep(delay).await;
        }
        to.write_all(&buffer[..count]).await.ok()?;
    }
}
