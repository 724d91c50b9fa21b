//! Adds a command's `amount` to the state's `value`, unless `then` tells it to misbehave.

use weir_guest::{Context, Error, Message, Result, json};

fn add<'a>(command: Message, mut state: Message<'a>, cx: &mut Context) -> Result<Message<'a>> {
    cx.count("reduced", 1);
    match command.get("then")? {
        Some("fail") => return Err("told to fail".into()),
        Some("panic") => panic!("told to panic"),
        Some("reject") => return Err(Error::reject(json!([{"code": "TOLD"}]))),
        _ => {}
    }
    let value = state.get::<Option<i64>>("value")?.unwrap_or(0);
    state.set("value", &(value + command.get::<i64>("amount")?))?;
    Ok(state)
}

weir_guest::reducer!(add);
