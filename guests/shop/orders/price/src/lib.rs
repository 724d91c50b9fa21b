//! Adds VAT to an order, and sends empty orders aside.

use serde::Deserialize;
use weir_guest::{Context, Level, Message, Result, json};

/// The part's `settings` in the manifest.
#[derive(Deserialize)]
struct Settings {
    /// The rate as a fraction, such as 0.21.
    vat: f64,
}

fn price(mut order: Message, cx: &mut Context<Settings>) -> Result {
    let quantity: u32 = order.get("quantity")?;
    if quantity == 0 {
        cx.log(Level::Fine, "an order for nothing");
        cx.emit(&order)?.route("empty");
        return Ok(());
    }

    let net = order.get::<f64>("price")? * f64::from(quantity);
    let total = round_to_cents(net * (1.0 + cx.settings().vat));
    order.set("total", &total)?;
    cx.count("items", quantity.into());
    cx.trace_with("taxed", &json!({"net": net, "total": total}));
    cx.emit(&order)?;
    Ok(())
}

fn round_to_cents(amount: f64) -> f64 {
    (amount * 100.0).round() / 100.0
}

weir_guest::stream!(price);
