//! The functions and variables that weir gives a filter. `libjq/functions.c` binds their names.
//!
//! No error here quotes an argument, since that may come from the message.

use std::fmt;

use weir_guest::{Context, LabelValue, Level};

use crate::libjq::{Call, Kind, Value, is_redacting};
use crate::marks::Marks;
use crate::{integers, table_key};

/// The SDKs of the other languages take no larger amount either.
const AMOUNT_LIMIT: f64 = (1_u64 << 63) as f64;

/// What the calls of one run share.
#[derive(Default)]
pub struct Functions {
    pub marks: Marks,
    key: Option<Value>,
    headers: Option<Value>,
}

impl Functions {
    /// With a `key`, that is `$key`, whatever the input's is.
    pub fn new(key: Option<Value>) -> Self {
        Self { key, ..Self::default() }
    }

    /// Gives a variable's value or a table's row, and `null` for any other function.
    pub fn call(&mut self, call: Call, cx: &Context) -> Result<Value, String> {
        // The run that redacts an error must raise the same errors as the first, and add nothing to its telemetry.
        let telemetry = (!is_redacting()).then_some(cx);

        match (call.name, call.arguments) {
            (b"$key", []) => return Ok(self.key.get_or_insert_with(|| text_or_null(cx.key())).clone()),
            (b"$headers", []) => return Ok(self.headers.get_or_insert_with(|| headers(cx)).clone()),
            (b"$timestamp", []) => return Ok(cx.timestamp().map_or_else(Value::null, |at| Value::number(at as f64))),
            (b"lookup", [table, key]) => return lookup(cx, table, key),
            (b"route", [name]) if matches!(name.kind(), Kind::String | Kind::Null) => {
                self.marks.push(call.marks, |mark| mark.route = Some(name.clone()));
            }
            (b"route", _) => return Err("`route` needs a string or null".into()),
            (b"setkey", [key]) => self.marks.push(call.marks, |mark| mark.key = Some(key.clone())),
            (b"count", [name, amount]) => count(telemetry, name, amount)?,
            (b"trace", [name, payload]) => trace(telemetry, name, payload)?,
            (b"record", [name, value, labels]) => record(telemetry, name, value, labels),
            (b"log", [level, text]) => log(telemetry, level, text)?,
            _ => unreachable!("functions.c has no other"),
        }
        Ok(Value::null())
    }
}

/// jq's strings are UTF-8, so other bytes become U+FFFD.
fn text_or_null(bytes: Option<Vec<u8>>) -> Value {
    bytes.map_or_else(Value::null, |bytes| Value::string(&String::from_utf8_lossy(&bytes)))
}

fn headers(cx: &Context) -> Value {
    let headers = cx.headers().into_iter();
    Value::object(
        headers.map(|header| (String::from_utf8_lossy(&header.name).into_owned(), text_or_null(header.value))),
    )
}

/// A field that is missing gives the key `null`, which has no row.
fn lookup(cx: &Context, table: &Value, key: &Value) -> Result<Value, String> {
    let table = table.as_str().ok_or("`lookup` needs the name of a table first, as in `lookup(\"customers\"; .id)`")?;
    if key.kind() == Kind::Null {
        return Ok(Value::null());
    }
    let key = table_key::text_of(key).map_err(|error| error.to_string())?;
    let Some(row) = cx.table(table).get_json(key) else { return Ok(Value::null()) };
    Value::parse(&row).map_err(|_| "`lookup` found a row that jq cannot read".into())
}

fn count(cx: Option<&Context>, name: &Value, amount: &Value) -> Result<(), String> {
    let name = name.as_str().ok_or("`count` needs a string as its name")?;
    let amount = amount.as_double().filter(|amount| (0.0..AMOUNT_LIMIT).contains(amount) && amount.fract() == 0.0);
    let amount = amount.ok_or("`count` needs a whole number from 0 as its amount")?;
    if let Some(cx) = cx {
        cx.count(name, amount as u64);
    }
    Ok(())
}

fn trace(cx: Option<&Context>, name: &Value, payload: &Value) -> Result<(), String> {
    let name = name.as_str().ok_or("`trace` needs a string as its name")?;
    match cx {
        Some(cx) if payload.kind() == Kind::Null => cx.trace(name),
        Some(cx) => cx.trace_with(name, payload),
        None => {}
    }
    Ok(())
}

/// A mistake becomes one that the host leaves out and counts: no metric or label has an empty name.
fn record(cx: Option<&Context>, name: &Value, value: &Value, labels: &Value) {
    let Some(cx) = cx else { return };
    let fields: Vec<_> = match labels.kind() {
        Kind::Object | Kind::Null => labels.fields().collect(),
        _ => vec![(Value::string(""), Value::null())],
    };
    let labels = fields.iter().map(|(name, value)| (name.as_str().unwrap_or_default(), label_value(value)));
    cx.record(name.as_str().unwrap_or_default(), value.as_double().unwrap_or(f64::NAN), labels);
}

fn label_value(value: &Value) -> LabelValue {
    match value.as_double() {
        Some(double) => integers::written_integer(value).map_or(double.into(), |exact| exact.to_string().into()),
        None if value.kind() == Kind::Null => LabelValue::default(),
        None => value.to_text().into(),
    }
}

/// The levels have the names that the host's configuration takes.
fn log(cx: Option<&Context>, level: &Value, text: &Value) -> Result<(), String> {
    let level = match level.as_str().unwrap_or_default().to_ascii_lowercase().as_str() {
        "finest" | "trace" | "all" => Level::Finest,
        "finer" => Level::Finer,
        "fine" | "debug" => Level::Fine,
        "config" => Level::Config,
        "info" => Level::Info,
        "warning" | "warn" => Level::Warning,
        "severe" | "error" => Level::Severe,
        "off" => return Ok(()),
        _ => return Err("`log` needs a level first: severe, warning, info, config, fine, finer or finest".into()),
    };
    if let Some(cx) = cx {
        cx.log(level, LazyText(text));
    }
    Ok(())
}

/// Becomes text only if its level is on.
struct LazyText<'a>(&'a Value);

impl fmt::Display for LazyText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.to_text())
    }
}
