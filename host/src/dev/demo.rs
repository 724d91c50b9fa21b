//! The example applications, and a shop's worth of traffic for them.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use serde_json::{Value, json};

use crate::kafka::{self, Kafka};
use crate::manifest::Bundle;
use crate::message::{Outgoing, Record, TopicId};
use crate::runtime::{Revision, Supervisor};

/// Each has a manifest, and a component with its name.
const APPLICATIONS: [(&[u8], &str, &[u8]); 2] = [
    (
        include_bytes!("../../../guests/shop/orders/application.yaml"),
        "price.wasm",
        include_bytes!(concat!(env!("OUT_DIR"), "/shop_price.wasm")),
    ),
    (
        include_bytes!("../../../guests/shop/stock/application.yaml"),
        "reserve.wasm",
        include_bytes!(concat!(env!("OUT_DIR"), "/shop_stock.wasm")),
    ),
];
const TOPICS: [&str; 4] = ["web-orders", "till-orders", "customers", "shop-product-command"];
const PRODUCTS: [(&str, f64); 4] = [("kettle", 39.0), ("lamp", 24.5), ("mug", 6.95), ("rug", 129.0)];
const CITIES: [&str; 4] = ["Ghent", "Leeds", "Lyon", "Porto"];

pub fn start(supervisor: &Arc<Supervisor>) -> Result<()> {
    for (manifest, name, component) in APPLICATIONS {
        let files = [("application.yaml", manifest), (name, component)]
            .map(|(name, bytes)| (name.into(), Bytes::from_static(bytes)));
        let bundle = Bundle { manifest: "application.yaml".into(), files: files.into() };
        let compiled = supervisor.load(bundle.load(Path::new("demo"), &supervisor.services.config)?)?;
        supervisor.run(Revision { number: 1, bundle: bundle.digest(), compiled }, false)?;
    }
    let services = supervisor.services.clone();
    std::thread::Builder::new().name("traffic".into()).spawn(move || {
        trade(&services.kafka).map_err(|failure| {
            services.telemetry.runtime_logger().severe(format_args!("the demo's traffic ends: {failure}"))
        })
    })?;
    Ok(())
}

fn trade(kafka: &Kafka) -> kafka::Result<()> {
    kafka.partition_counts(&TOPICS)?;
    let mut sink = kafka.sink(&TOPICS, 1 << 20, None)?;
    let mut send = |topic: usize, mut message: Value| {
        message["_corr"] = uuid::Uuid::new_v4().to_string().into();
        let key = message["_id"].as_str().map(|id| id.to_owned().into());
        let record = Record { key, value: Some(message.to_string().into()), ..Record::default() };
        sink.send(&Outgoing { topic: TopicId(topic), partition: None, record }).and_then(|()| sink.flush()).map(drop)
    };
    for order in 0_u64.. {
        // New customers come well within the join's window.
        let customer = |index: usize| format!("customer-{}", order / 1000 * CITIES.len() as u64 + index as u64);
        if order % 1000 == 0 {
            CITIES
                .iter()
                .enumerate()
                .try_for_each(|(index, city)| send(2, json!({"_id": customer(index), "city": city})))?;
        }
        // A little less than is sold, so that some reservations are refused.
        for (product, _) in PRODUCTS.iter().filter(|_| order % 40 == 0) {
            send(
                3,
                json!({"_id": product, "_type": "shop-product", "_command": "restock", "_jwt": {"sub": "system"}, "quantity": 16}),
            )?;
        }
        let ((product, price), customer) =
            (PRODUCTS[fastrand::usize(..PRODUCTS.len())], customer(fastrand::usize(..CITIES.len())));
        let quantity = fastrand::u8(0..5);
        let fields = json!({"_id": format!("order-{order}"), "_jwt": {"sub": customer}, "customer": customer, "product": product, "price": price, "quantity": quantity});
        send(usize::from(order % 3 == 0), fields)?;
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}
