use std::time::Duration;

use weir_guest::serde_json::value::RawValue;
use weir_guest::{Context, Header, Level, Message, Result, Value, json};

fn steps(mut message: Message, cx: &mut Context<Box<RawValue>>) -> Result {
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

weir_guest::stream!(steps);
