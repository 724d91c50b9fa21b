//! Runs the example applications of `guests/shop`, which are embedded in the binary.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;

use super::demo_traffic;
use crate::manifest::Bundle;
use crate::runtime::{Revision, RevisionFiles, Supervisor};

const MANIFEST_NAME: &str = "application.yaml";

/// The files of an example application.
struct Example {
    manifest: &'static [u8],
    /// The name by which the manifest refers to the component.
    component_name: &'static str,
    component: &'static [u8],
}

const EXAMPLES: [Example; 2] = [
    Example {
        manifest: include_bytes!("../../../guests/shop/orders/application.yaml"),
        component_name: "price.wasm",
        component: include_bytes!(concat!(env!("OUT_DIR"), "/shop_price.wasm")),
    },
    Example {
        manifest: include_bytes!("../../../guests/shop/stock/application.yaml"),
        component_name: "reserve.wasm",
        component: include_bytes!(concat!(env!("OUT_DIR"), "/shop_stock.wasm")),
    },
];

impl Example {
    fn bundle(&self) -> Bundle {
        let files = [
            (MANIFEST_NAME.into(), Bytes::from_static(self.manifest)),
            (self.component_name.into(), Bytes::from_static(self.component)),
        ];
        Bundle { manifest: MANIFEST_NAME.into(), files: files.into() }
    }
}

/// Starts the example applications, and a thread that sends them messages until the process ends.
pub fn start(supervisor: &Arc<Supervisor>) -> Result<()> {
    for example in EXAMPLES {
        let bundle = example.bundle();
        let manifest = bundle.load(Path::new("demo"), &supervisor.services.config())?;
        let compiled = supervisor.load(manifest)?;
        let digest = bundle.digest();
        let files = Some(Arc::new(RevisionFiles { bundle, folder: "demo".into() }));
        let on_probation = false;
        supervisor.run(Revision { number: 1, bundle: digest, compiled, files }, on_probation)?;
    }

    let services = supervisor.services.clone();
    std::thread::Builder::new().name("traffic".into()).spawn(move || {
        if let Err(failure) = demo_traffic::run(&services.kafka()) {
            services.telemetry.runtime_logger().severe(format_args!("the demo's traffic ends: {failure}"));
        }
    })?;
    Ok(())
}
