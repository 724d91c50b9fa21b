//! Makes up a shop's customers, deliveries and orders for the example applications.

use std::time::Duration;

use serde_json::{Value, json};

use crate::kafka::{self, Kafka, KafkaProducer};
use crate::message::traceparent::TRACEPARENT;
use crate::message::{Headers, Outgoing, Record, TopicId};

/// The ids below are indexes into this list.
const TOPICS: [&str; 4] = ["web-orders", "till-orders", "customers", "shop-product-command"];
const WEB_ORDERS: TopicId = TopicId(0);
const TILL_ORDERS: TopicId = TopicId(1);
const CUSTOMERS: TopicId = TopicId(2);
const PRODUCT_COMMANDS: TopicId = TopicId(3);

/// Something that the shop sells.
struct Product {
    id: &'static str,
    price: f64,
}

const PRODUCTS: [Product; 4] = [
    Product { id: "kettle", price: 39.0 },
    Product { id: "lamp", price: 24.5 },
    Product { id: "mug", price: 6.95 },
    Product { id: "rug", price: 129.0 },
];
/// At any time the shop has one customer in each city. Each is given with its country.
const CITIES: [(&str, &str); 5] = [("Ghent", "BE"), ("Leeds", "GB"), ("Lyon", "FR"), ("Nantes", "FR"), ("Porto", "PT")];

/// The embedded broker keeps 5 MiB of a partition. At this rate that is the traces of about eight minutes.
const ORDER_INTERVAL: Duration = Duration::from_millis(125);
/// New customers replace the old ones after this many orders, which is well within the join's window.
const ORDERS_PER_CUSTOMER_GROUP: u64 = 1000;
const ORDERS_PER_RESTOCK: u64 = 40;
/// This is a little less than is sold between two deliveries, so that some reservations are refused.
const RESTOCK_QUANTITY: u32 = 16;
/// One order in this many comes from the till, and the others come from the web.
const ORDERS_PER_TILL_ORDER: u64 = 3;
const MAX_ORDER_QUANTITY: u8 = 4;
const MAX_RECORD_BYTES: usize = 1 << 20;

/// Sends messages until Kafka fails.
pub fn run(kafka: &Kafka) -> kafka::Result<()> {
    // On the embedded broker, this creates the topics that are missing.
    kafka.partition_counts(&TOPICS)?;
    let mut producer = kafka.producer(&TOPICS, MAX_RECORD_BYTES)?;

    for order_number in 0_u64.. {
        if order_number.is_multiple_of(ORDERS_PER_CUSTOMER_GROUP) {
            send_customers(&mut producer, order_number)?;
        }
        if order_number.is_multiple_of(ORDERS_PER_RESTOCK) {
            send_restock_commands(&mut producer)?;
        }
        send_order(&mut producer, order_number)?;
        std::thread::sleep(ORDER_INTERVAL);
    }
    Ok(())
}

fn send_customers(producer: &mut KafkaProducer, order_number: u64) -> kafka::Result<()> {
    for (city_index, (city, country)) in CITIES.iter().enumerate() {
        let customer = json!({"_id": customer_id(order_number, city_index), "city": city, "country": country});
        send(producer, CUSTOMERS, customer)?;
    }
    Ok(())
}

fn send_restock_commands(producer: &mut KafkaProducer) -> kafka::Result<()> {
    for product in &PRODUCTS {
        let command = json!({
            "_id": product.id,
            "_type": "shop-product",
            "_command": "restock",
            "_jwt": {"sub": "system"},
            "quantity": RESTOCK_QUANTITY,
        });
        send(producer, PRODUCT_COMMANDS, command)?;
    }
    Ok(())
}

fn send_order(producer: &mut KafkaProducer, order_number: u64) -> kafka::Result<()> {
    let product = &PRODUCTS[fastrand::usize(..PRODUCTS.len())];
    let customer = customer_id(order_number, fastrand::usize(..CITIES.len()));
    let order = json!({
        "_id": format!("order-{order_number}"),
        "_jwt": {"sub": customer},
        "customer": customer,
        "product": product.id,
        "price": product.price,
        "quantity": fastrand::u8(0..=MAX_ORDER_QUANTITY),
    });
    let topic = if order_number.is_multiple_of(ORDERS_PER_TILL_ORDER) { TILL_ORDERS } else { WEB_ORDERS };
    send(producer, topic, order)
}

/// The id of the customer who lives in a city at the time of an order.
fn customer_id(order_number: u64, city_index: usize) -> String {
    let group = order_number / ORDERS_PER_CUSTOMER_GROUP;
    format!("customer-{}", group * CITIES.len() as u64 + city_index as u64)
}

/// Sends a message with a new `_corr` and with its `_id` as the key, and waits for its delivery.
fn send(producer: &mut KafkaProducer, topic: TopicId, mut message: Value) -> kafka::Result<()> {
    let corr = uuid::Uuid::new_v4();
    message["_corr"] = corr.to_string().into();
    let mut headers = Headers::default();
    // The till knows only `_corr`. The other senders are instrumented, so their messages come from a span.
    if topic != TILL_ORDERS {
        let traceparent = format!("00-{}-{:016x}-01", corr.simple(), fastrand::u64(1..));
        headers = headers.with_last(TRACEPARENT.as_bytes(), traceparent.as_bytes());
    }

    let key = message["_id"].as_str().map(|id| id.to_owned().into());
    let record = Record { key, value: Some(message.to_string().into()), headers, ..Record::default() };
    producer.send(&Outgoing { topic, partition: None, record })?;
    producer.flush()?;
    Ok(())
}
