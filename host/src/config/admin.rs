//! `admin.*`: the HTTP server that has the console, the metrics and the probes.

use std::net::{SocketAddr, ToSocketAddrs};

use crate::document::{Fields, Node, Result};

pub(super) const ENTRIES: &[&str] = &["listen", "token"];

const MIN_TOKEN_LENGTH: usize = 16;

/// Where the admin server listens, and who may use its console.
#[derive(Clone)]
pub struct AdminSettings {
    /// With none, there is no server.
    pub listen: Option<SocketAddr>,
    /// The bearer token that the console asks for.
    pub token: Option<String>,
}

impl AdminSettings {
    pub(super) fn read(fields: &Fields) -> Result<Self> {
        Ok(Self { listen: fields.optional("listen", address)?.flatten(), token: fields.optional("token", token)? })
    }
}

/// Gives `None` if the server is switched off.
fn address(node: &Node) -> Result<Option<SocketAddr>> {
    if matches!(node.text(), Ok("off" | "")) {
        return Ok(None);
    }
    let resolve = |text: &str| text.to_socket_addrs().ok()?.next();
    node.parsed("an address and a port, such as \"127.0.0.1:8080\"", resolve).map(Some)
}

pub(super) fn token(node: &Node) -> Result<String> {
    let token = node.string()?;
    if token.len() < MIN_TOKEN_LENGTH || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(
            node.invalid("`token` needs at least 16 ASCII characters and no space; `openssl rand -hex 16` makes one")
        );
    }
    Ok(token)
}
