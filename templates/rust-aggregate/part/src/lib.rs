use weir_guest::{Context, Error, Message, Result, json};

fn book<'a>(command: Message, mut account: Message<'a>, _: &mut Context) -> Result<Message<'a>> {
    let balance = account.get::<Option<i64>>("balance")?.unwrap_or(0) + command.get::<i64>("amount")?;
    if balance < 0 {
        return Err(Error::reject(json!([{"location": "/amount", "code": "OVERDRAWN"}])));
    }
    account.set("balance", &balance)?;
    Ok(account)
}

weir_guest::reducer!(book);

#[test]
fn an_account_cannot_be_overdrawn() -> Result {
    let outcome = weir_guest::testing::Tester::new(json!({}))?.reduce(book, r#"{"amount": -6}"#, r#"{"balance": 5}"#);
    assert_eq!(outcome.values()[0]["errors"][0]["code"], "OVERDRAWN");
    Ok(())
}
