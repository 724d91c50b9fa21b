//! librdkafka's mock broker, behind a port that can be chosen.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use tokio::net::TcpStream;
use tokio::runtime::Handle;

/// Where clients look when they are told nothing.
const USUAL_PORT: u16 = 9092;

pub struct Broker {
    pub address: String,
    _cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Broker {
    pub fn start(port: Option<u16>, runtime: &Handle) -> Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = match port {
            Some(port) => {
                bind(port).with_context(|| format!("cannot listen on port {port}; choose another with --port"))?
            }
            None => bind(USUAL_PORT).or_else(|_| bind(0))?,
        };
        let (cluster, address) = (MockCluster::new(1)?, listener.local_addr()?.to_string());
        let (own_address, _entered) = (cluster.bootstrap_servers(), runtime.enter());
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        // Only a client's first connection comes this way. There it learns the broker's own port.
        runtime.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let own_address = own_address.clone();
                tokio::spawn(async move {
                    let mut broker = TcpStream::connect(own_address).await?;
                    client.set_nodelay(true).and(broker.set_nodelay(true))?;
                    tokio::io::copy_bidirectional(&mut client, &mut broker).await
                });
            }
        });
        Ok(Self { address, _cluster: cluster })
    }
}
