//! How a program reaches Kafka: in the clear, or as on most clusters, over TLS and with lz4.

use weir_tests::nodes::Node;
use weir_tests::*;

const COMPRESSION: (&str, &str) = ("compression.type", "lz4");

/// A broker, and what its clients need.
pub enum Network {
    /// The broker of `make services`, with nothing encrypted or compressed.
    Plain,
    /// A broker of its own. The program has TLS, and all producers compress.
    Secured { broker: Box<Node>, tls_address: String, certificates: tempfile::TempDir },
}

impl Network {
    pub fn secured() -> Self {
        let certificates = certificates();
        let key_store = certificates.path().join("own.pem");
        let settings = ["ssl.keystore.type=PEM".into(), format!("ssl.keystore.location={}", key_store.display())];
        let (broker, mut addresses) = Node::alone(&[("TLS", "SSL")], &settings, "");
        Self::Secured { broker: Box::new(broker), tls_address: addresses.remove(0), certificates }
    }

    /// The benchmark's own clients never have TLS, which leaves more of the machine to the program.
    pub fn rig(&self) -> Rig {
        match self {
            Self::Plain => Rig::real(),
            Self::Secured { broker, .. } => Rig::on(&broker.address),
        }
    }

    /// The settings of a producer of inputs.
    pub fn sender_settings(&self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Plain => &[],
            Self::Secured { .. } => &[COMPRESSION],
        }
    }

    /// The settings of the program's clients, by the Java client's names, which weir takes too.
    pub fn program_settings(&self) -> Vec<(&'static str, String)> {
        let Self::Secured { tls_address, certificates, .. } = self else { return Vec::new() };
        vec![
            ("bootstrap.servers", tls_address.clone()),
            ("security.protocol", "SSL".into()),
            ("ssl.truststore.type", "PEM".into()),
            ("ssl.truststore.location", certificates.path().join("ca.crt").display().to_string()),
            (COMPRESSION.0, COMPRESSION.1.into()),
        ]
    }
}
