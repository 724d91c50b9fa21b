//! Takes items out of a product's stock, unless there are too few.

use weir_guest::{Context, Error, Message, Result, json};

fn reserve<'a>(command: Message, mut product: Message<'a>, _: &mut Context) -> Result<Message<'a>> {
    let available = product.get::<Option<u64>>("available")?.unwrap_or(0);
    let Some(left) = available.checked_sub(command.get("quantity")?) else {
        return Err(Error::reject(json!([{"location": "/quantity", "code": "OUT_OF_STOCK"}])));
    };
    product.set("available", &left)?;
    Ok(product)
}

weir_guest::reducer!(reserve);
