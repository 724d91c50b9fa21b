use std::net::{SocketAddr, ToSocketAddrs};

use crate::document::{Fields, Node, Result};

pub(super) const ENTRIES: &[&str] = &["listen", "token"];

#[derive(Clone)]
pub struct AdminSettings {
    pub listen: Option<SocketAddr>,
    /// What the console asks for.
    pub token: Option<String>,
}

impl AdminSettings {
    pub(super) fn read(fields: &Fields) -> Result<Self> {
        let address = |text: &str| match text {
            "off" | "" => Some(None),
            _ => text.to_socket_addrs().ok()?.next().map(Some),
        };
        let token = |node: &Node| match node.text()? {
            token if token.len() >= 16 && token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token.to_owned()),
            _ => Err(node
                .invalid("`token` needs at least 16 ASCII characters and no space; `openssl rand -hex 16` makes one")),
        };
        Ok(Self {
            listen: fields
                .optional("listen", |node| node.parsed("an address and a port, such as \"127.0.0.1:8080\"", address))?
                .flatten(),
            token: fields.optional("token", token)?,
        })
    }
}
