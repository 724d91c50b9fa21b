use serde::Deserialize;
use weir_guest::{Context, Message, Result};

#[derive(Deserialize)]
struct Settings {
    vat: f64,
}

fn price(mut order: Message, cx: &mut Context<Settings>) -> Result {
    let quantity: u32 = order.get("quantity")?;
    let net = order.get::<f64>("price")? * f64::from(quantity);
    order.set("total", &(net + net * cx.settings().vat))?;
    cx.count("items", quantity.into());
    cx.emit(&order)?;
    Ok(())
}

weir_guest::stream!(price);

#[test]
fn vat_is_added_and_items_are_counted() -> Result {
    use weir_guest::{json, testing::Tester};

    let outcome = Tester::new(json!({"vat": 0.5}))?.stream(price, r#"{"price": 5, "quantity": 2}"#);
    assert_eq!(outcome.values()[0]["total"], 15.0);
    assert_eq!(outcome.counts["items"], 2);
    Ok(())
}
