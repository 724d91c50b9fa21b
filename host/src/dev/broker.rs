//! librdkafka's mock broker, behind a port that can be chosen.
//!
//! The mock picks its own port, so a small proxy listens on the chosen one. Only a client's first connection goes
//! through the proxy, since the broker's metadata then tells the client the mock's own port.

use std::io;

use anyhow::Result;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;

use super::listener;

/// The port at which Kafka's clients look when they are told of none.
const DEFAULT_PORT: u16 = 9092;
const BROKER_COUNT: i32 = 1;

/// The embedded broker. Dropping it stops the mock.
pub struct Broker {
    /// The `host:port` for `bootstrap.servers`.
    pub address: String,
    _cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Broker {
    /// Without a `port`, the broker takes Kafka's default port, or a free one if that is in use.
    pub fn start(port: Option<u16>, runtime: &Handle) -> Result<Self> {
        let listener = listener::bind(port, DEFAULT_PORT, "--port", runtime)?;
        let cluster = MockCluster::new(BROKER_COUNT)?;
        let address = listener.local_addr()?.to_string();
        runtime.spawn(run_proxy(listener, cluster.bootstrap_servers()));
        Ok(Self { address, _cluster: cluster })
    }
}

async fn run_proxy(listener: TcpListener, mock_address: String) {
    while let Ok((client, _)) = listener.accept().await {
        tokio::spawn(forward(client, mock_address.clone()));
    }
}

/// Copies bytes both ways between a client and the mock, until they hang up.
async fn forward(mut client: TcpStream, mock_address: String) -> io::Result<()> {
    let mut mock = TcpStream::connect(mock_address).await?;
    client.set_nodelay(true)?;
    mock.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut mock).await?;
    Ok(())
}
