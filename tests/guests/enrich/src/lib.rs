//! The benchmarks' filter: it reads three fields, and drops the order or adds two.

use weir_guest::{Context, Message, Result};

fn enrich(mut order: Message, cx: &mut Context) -> Result {
    if order.get::<&str>("status")? == "cancelled" {
        return Ok(());
    }
    let total = order.get::<f64>("price")? * f64::from(order.get::<u32>("quantity")?);
    order.set("total", &total)?;
    order.set("band", if total > 100.0 { "large" } else { "small" })?;
    cx.emit(&order)?;
    Ok(())
}

weir_guest::stream!(enrich);
