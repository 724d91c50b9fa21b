//! Performs the steps in a message's `do`, and those in the `do` of a timer's payload.
//!
//! A message gives only the outputs that its steps do. A timer first gives one that describes it, and a tombstone is
//! passed on under the key `was-<key>`.

use std::time::Duration;

use weir_guest::{Context, Input, Result, TimeBase, Timer, Value, json};

fn on_message(input: Input<Value>, cx: &mut Context) -> Result {
    match input {
        Input::Message(message) => perform(&message, cx),
        Input::Tombstone => {
            let key = format!("was-{}", key_of(cx)?);
            cx.emit_tombstone().key(key);
            Ok(())
        }
    }
}

fn on_timer(timer: Timer, cx: &mut Context) -> Result {
    let payload: Value = timer.payload()?;
    cx.emit(&json!({"fired": timer.name, "key": key_of(cx)?, "time": timer.time}))?;
    if let Some(millis) = payload["again"].as_i64() {
        cx.timers().set(&timer.name, timer.base, timer.time + millis, &payload)?;
    }
    perform(&payload, cx)
}

fn key_of(cx: &Context) -> Result<String> {
    Ok(String::from_utf8(cx.key().unwrap_or_default())?)
}

fn perform(message: &Value, cx: &mut Context) -> Result {
    for step in message["do"].as_array().into_iter().flatten() {
        let text = |index: usize| step[index].as_str().unwrap_or_default();
        let number = |index: usize| step[index].as_i64().unwrap_or_default();
        match text(0) {
            "at" => cx.timers().set(text(1), TimeBase::RecordTime, number(2), &step[3])?,
            "after" => cx.timers().set(text(1), TimeBase::Clock, cx.now() + number(2), &step[3])?,
            "cancel" => cx.timers().cancel(text(1)),
            "put" if step[3].is_null() => cx.state().set(text(1), &step[2])?,
            "put" => cx.state().set_for(text(1), &step[2], Duration::from_millis(number(3) as u64))?,
            "delete" => cx.state().delete(text(1)),
            "need" => cx.state().get::<Value>(text(1))?.map(drop).ok_or("the state lacks a key")?,
            "scan" => {
                let entries = cx.state().scan(text(1));
                let pairs = entries.map(|entry| Ok(json!([str::from_utf8(&entry.key)?, entry.parse::<Value>()?])));
                let pairs: Vec<Value> = pairs.collect::<Result<_>>()?;
                cx.emit(&json!({"scanned": pairs}))?;
            }
            "lookup" => {
                let row: Option<Value> = cx.table(text(1)).get(text(2))?;
                cx.emit(&json!({"row": row}))?;
            }
            "describe" => {
                let about = json!([cx.headers().len(), cx.timestamp(), cx.topic(), cx.partition(), cx.offset()]);
                cx.emit(&json!({"about": about}))?;
            }
            "emit" => _ = cx.emit(&step[1])?,
            "tombstone" if step[1].is_null() => _ = cx.emit_tombstone(),
            "tombstone" => _ = cx.emit_tombstone().key(text(1)),
            "count" => cx.count(text(1), 1),
            "fail" => return Err(text(1).into()),
            "panic" => panic!("{}", text(1)),
            other => return Err(format!("no such step: {other}").into()),
        }
    }
    Ok(())
}

weir_guest::stream!(on_message, on_timer = on_timer);
