use weir_guest::serde_json::value::RawValue;
use weir_guest::{Context, Error, Message, Result, json};

fn book<'a>(command: Message, mut account: Message<'a>, cx: &mut Context) -> Result<Message<'a>> {
    cx.count("reduced", 1);
    cx.record("bookings", 1, []);
    let amount = command.get::<Option<i64>>("amount")?.ok_or("told to fail")?;
    let balance = account.get::<Option<i64>>("balance")?.unwrap_or(0) + amount;
    if balance < 0 {
        return Err(Error::reject(json!([{"code": "OVERDRAWN"}])));
    }
    account.set("balance", &balance)?;
    if let Some(note) = command.get::<Option<&RawValue>>("note")? {
        account.set("note", note)?;
    }
    Ok(account)
}

weir_guest::reducer!(book);
