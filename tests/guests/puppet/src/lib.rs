//! Performs the steps in a message's `do`, then passes the message on unless one of them is `drop`.

use std::hint::black_box;
use std::time::{Duration, SystemTime};

use weir_guest::{Context, Header, Level, Message, Result, Value, json};

fn perform(mut message: Message, cx: &mut Context<Value>) -> Result {
    if let Some(reason) = cx.settings().get("panic") {
        panic!("{reason}");
    }
    if let Some(reason) = cx.settings().get("reject") {
        return Err(reason.to_string().into());
    }
    for step in message.get::<Option<Vec<Vec<Value>>>>("do")?.unwrap_or_default() {
        let text = |index: usize| step[index].as_str().unwrap_or_default();
        let number = |index: usize| step[index].as_u64().unwrap_or_default();
        match text(0) {
            "drop" => return Ok(()),
            "fail" => return Err(text(1).into()),
            "panic" => panic!("{}", text(1)),
            "count" => cx.count(text(1), number(2)),
            "trace" if step.len() == 2 => cx.trace(text(1)),
            "trace" => cx.trace_with(text(1), &step[2]),
            "log" => {
                let claims = ["application", "part", "instance", "own"].map(|name| (name, "claimed".into()));
                cx.log_with(Level::Info, text(1), claims);
            }
            "log-real" => cx.log_with(Level::Info, text(1), [("real", text(1).parse::<f64>()?.into())]),
            "log-fine" => cx.log(Level::Fine, text(1)),
            "log-settings" => cx.log(Level::Info, cx.settings()),
            "print" => println!("{}", text(1)),
            "emit" => _ = cx.emit(&step[1])?,
            "emit-padding" => _ = cx.emit(&json!({"padding": "x".repeat(number(1) as usize)}))?,
            "route" => drop(cx.emit(&step[2])?.route(text(1))),
            "restamp" => {
                _ = cx.emit(&json!({}))?.key("new").headers(&[Header::new("h", "v")]).timestamp(number(1) as i64)
            }
            "headers" => {
                let headers = step[1..].chunks(2).map(|pair| {
                    Header::new(pair[0].as_str().unwrap_or_default(), pair[1].as_str().unwrap_or_default())
                });
                _ = cx.emit(&json!({}))?.headers(&headers.collect::<Vec<_>>())
            }
            "describe" => {
                let key = cx.key().map(String::from_utf8).transpose()?;
                let about = json!([key, cx.headers().len(), cx.timestamp(), cx.topic(), cx.partition(), cx.offset()]);
                message.set("about", &about)?;
            }
            "draw" => {
                let random = getrandom::u64().expect("WASI has random numbers").to_string();
                let clock = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().to_string();
                message.set("drawn", &json!([random, clock]))?;
            }
            "spin" => loop {
                black_box(());
            },
            "burn" => _ = black_box(burn(number(1))),
            "sleep" => std::thread::sleep(Duration::from_millis(number(1))),
            "leak" => std::mem::forget(black_box(vec![1_u8; number(1) as usize])),
            "recurse" => _ = black_box(recurse(number(1))),
            "flood" => (0..number(2)).try_for_each(|index| flood(text(1), index, cx))?,
            "reach" => {
                let file = std::fs::read_dir("/").is_ok();
                let socket = std::net::TcpStream::connect(text(1)).is_ok();
                message.set("reached", &json!([file, socket, std::env::vars().count(), std::env::args().count()]))?;
            }
            other => return Err(format!("no such step: {other}").into()),
        }
    }
    if let Some(mark) = cx.settings().get("mark") {
        message.set("mark", mark)?;
    }
    cx.emit(&message)?;
    Ok(())
}

#[inline(never)]
fn recurse(depth: u64) -> u64 {
    if depth == 0 { 0 } else { recurse(depth - 1) ^ recurse(depth / 2).rotate_left(1) }
}

/// Takes CPU time in step with `rounds`, in a function that a profile can name.
#[inline(never)]
fn burn(rounds: u64) -> u64 {
    (0..rounds).fold(1, |state: u64, round| (state ^ round).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23))
}

fn flood(what: &str, index: u64, cx: &mut Context<Value>) -> Result {
    match what {
        "outputs" => _ = cx.emit(&json!({}))?,
        "logs" => cx.log(Level::Info, "flood"),
        "traces" => cx.trace("flood"),
        "counts" => cx.count("flood", 1),
        _ => cx.count(&format!("name-{index}"), 1),
    }
    Ok(())
}

weir_guest::stream!(perform);
