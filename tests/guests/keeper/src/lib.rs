//! Keeps a running sum of `amount` for each `user`.

use std::time::Duration;

use weir_guest::{Context, Message, Result};

/// Misbehaves after the state was written, so that tests can see the write undone.
fn misbehave(message: &Message) -> Result {
    match message.get("then")? {
        Some("fail") => Err("told to fail".into()),
        Some("panic") => panic!("told to panic"),
        _ => Ok(()),
    }
}

fn sum(mut message: Message, cx: &mut Context) -> Result {
    let user: String = message.get("user")?;
    let sum = cx.state().get::<i64>(&user)?.unwrap_or(0) + message.get::<i64>("amount")?;
    match message.get("lifetime")? {
        Some(0) => cx.state().delete(&user),
        Some(millis) => cx.state().set_for(&user, &sum, Duration::from_millis(millis))?,
        None => cx.state().set(&user, &sum)?,
    }
    let value_bytes = message.get::<Option<usize>>("valueBytes")?.unwrap_or(1024);
    for index in 0..message.get::<Option<u32>>("flood")?.unwrap_or(0) {
        cx.state().set_bytes(index.to_be_bytes(), &[0; 1024][..value_bytes], None);
    }
    misbehave(&message)?;
    message.set("sum", &sum)?;
    cx.emit(&message)?;
    Ok(())
}

weir_guest::stream!(sum);
