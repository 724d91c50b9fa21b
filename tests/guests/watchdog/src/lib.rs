//! The benchmarks' timer: it reports a key that has had no message for a day.

use weir_guest::{Context, Message, Result, TimeBase, Timer, json};

const DAY_MILLIS: i64 = 86_400_000;

fn on_message(_: Message, cx: &mut Context) -> Result {
    let time = cx.timestamp().ok_or("it has no timestamp")?;
    cx.timers().set("silent", TimeBase::RecordTime, time + DAY_MILLIS, &())
}

fn on_timer(timer: Timer, cx: &mut Context) -> Result {
    let key = String::from_utf8(cx.key().unwrap_or_default())?;
    cx.emit(&json!({"_id": key, "time": timer.time}))?;
    Ok(())
}

weir_guest::stream!(on_message, on_timer = on_timer);
