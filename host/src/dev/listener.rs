//! The ports of the embedded services, on the loopback address.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::runtime::Handle;

/// Asks the operating system for a port that is free.
const ANY_PORT: u16 = 0;

/// Listens on the port that `flag` chose. With none it takes `default`, or a free one if that is in use.
pub fn bind(chosen: Option<u16>, default: u16, flag: &str, runtime: &Handle) -> Result<TcpListener> {
    let bind = |port| runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)));
    match chosen {
        Some(port) => bind(port).with_context(|| format!("cannot listen on port {port}; choose another with {flag}")),
        None => Ok(bind(default).or_else(|_| bind(ANY_PORT))?),
    }
}
