use std::time::Duration;

use weir_guest::serde_json::value::RawValue;
use weir_guest::{Context, Header, Input, Level, Message, Result, TimeBase, Timer, Value, json};

fn steps(input: Input<Message>, cx: &mut Context<Box<RawValue>>) -> Result {
    let Input::Message(mut message) = input else {
        cx.emit_tombstone().key("gone");
        return Ok(());
    };
    match message.get::<String>("step")?.as_str() {
        "touch" => message.set("touched", &true)?,
        "settings" => message.set("settings", cx.settings())?,
        "drop" => return Ok(()),
        "twice" => _ = cx.emit(&json!({"extra": "é"}))?,
        "route" => drop(cx.emit(&message)?.route("aside")),
        "restamp" => drop(
            cx.emit(&message)?
                .key("new")
                .headers(&[Header::new("h", "v"), Header { name: "n".into(), value: None }])
                .timestamp(7),
        ),
        "copy" => {
            let (id, lines, rate): (u64, &RawValue, &RawValue) =
                (message.get("id")?, message.get("lines")?, message.get("rate")?);
            let copied =
                RawValue::from_string(format!(r#"{{"orderId":{id},"ids":[{id}],"lines":{lines},"share":{rate}}}"#))?;
            cx.emit(&copied)?.key(id.to_string());
        }
        "unkey" => drop(cx.emit(&message)?.without_key()),
        "describe" => {
            let headers: Vec<_> = cx.headers().into_iter().map(|header| (header.name, header.value)).collect();
            message.set(
                "about",
                &json!([cx.key(), headers, cx.timestamp(), cx.topic().starts_with("in-"), cx.partition(), cx.offset()]),
            )?;
        }
        "telemetry" => {
            cx.count("own", 3);
            cx.trace("bare");
            cx.trace_with("laden", &json!({"a": [1]}));
            cx.log_with(
                Level::Config,
                "with attributes",
                [("t", "x".into()), ("i", 1.into()), ("r", 0.5.into()), ("b", true.into())],
            );
        }
        "record" => {
            for value in message.get::<Vec<Value>>("values")? {
                cx.record("sizes", value.as_f64().unwrap_or(f64::NAN), []);
            }
            for why in message.get::<Vec<Value>>("labels")? {
                cx.record("paid", 1.5, [("why", why.into())]);
            }
        }
        "language-logs" => {
            println!("printed");
            log::debug!("debugging");
            log::warn!("warned");
            log::error!("erred");
        }
        "remember" => cx.state().set_for("k", &message.get::<&RawValue>("value")?, Duration::from_secs(3600))?,
        "recall" => message.set("recalled", &cx.state().get::<Box<RawValue>>("k")?)?,
        "forget" => cx.state().delete("k"),
        "look-up" => {
            let row: Option<Box<RawValue>> = cx.table("t").get(message.get::<u64>("id")?.to_string())?;
            message.set("row", &row)?;
        }
        "scan" => {
            for number in 0..150 {
                cx.state().set(format!("n{number:03}"), &number)?;
            }
            let mut scanned = Vec::new();
            for entry in cx.state().scan("n").after("n009").step_by(60) {
                scanned.push(json!([str::from_utf8(&entry.key)?, entry.parse::<u32>()?]));
            }
            message.set("scanned", &scanned)?;
        }
        "set-timers" => {
            cx.timers().set("cancelled", TimeBase::Clock, 4, &())?;
            cx.timers().set("first", TimeBase::Clock, 5, &message)?;
            cx.timers().cancel("cancelled");
            message.set("isLater", &(cx.now() > 1000))?;
        }
        _ => {
            cx.state().set("k", "undone")?;
            cx.count("undone", 1);
            cx.emit(&message)?;
            panic!("told to fail");
        }
    }
    cx.emit(&message)?;
    Ok(())
}

fn on_timer(timer: Timer, cx: &mut Context<Box<RawValue>>) -> Result {
    if timer.name == "first" {
        cx.timers().set("second", TimeBase::RecordTime, 6, &())?;
    }
    let mut fired = Message::new();
    fired.set("timer", &json!([timer.name, timer.time, timer.base == TimeBase::Clock]))?;
    fired.set("payload", timer.payload::<&RawValue>()?)?;
    cx.emit(&fired)?;
    Ok(())
}

weir_guest::stream!(steps, on_timer = on_timer);
