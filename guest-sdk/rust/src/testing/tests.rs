//! Lookups, scans, timers and tombstones, as a part's unit tests see them.

use super::Tester;
use crate::{Context, Message, Result, TimeBase, Timer, Value, json};

#[test]
fn a_lookup_gives_the_row_or_none_and_an_error_names_the_table() {
    let enrich = |payment: Message, cx: &mut Context| {
        let customer: Option<std::collections::BTreeMap<String, u8>> =
            cx.table("customers").get(payment.get::<&str>("customer")?)?;
        cx.emit(&json!({"customer": customer})).map(drop)
    };
    let mut tester = Tester::new(json!({})).unwrap();
    tester.put_row("customers", "c1", r#"{"age":7}"#);
    tester.put_row("customers", "c2", r#"{"age":"old"}"#);

    assert_eq!(tester.stream(enrich, r#"{"customer":"c1"}"#).values(), [json!({"customer": {"age": 7}})]);
    assert_eq!(tester.stream(enrich, r#"{"customer":"c3"}"#).values(), [json!({"customer": null})]);
    assert!(tester.stream(enrich, r#"{"customer":"c2"}"#).error.unwrap().starts_with("a row of `customers`: invalid"));
}

#[test]
fn a_scan_goes_through_all_its_pages() {
    let fill_and_scan = |_: Message, cx: &mut Context| {
        for (prefix, number) in ["a", "b", "c"].into_iter().flat_map(|prefix| (0..250).map(move |n| (prefix, n))) {
            cx.state().set(format!("{prefix}{number:03}"), &number)?;
        }
        let numbers: Result<Vec<u32>> = cx.state().scan("b").after("b009").map(|entry| entry.parse()).collect();
        cx.emit(&json!({"numbers": numbers?})).map(drop)
    };
    let outcome = Tester::new(json!({})).unwrap().stream(fill_and_scan, "{}");
    assert_eq!(outcome.values(), [json!({"numbers": (10..250).collect::<Vec<_>>()})]);
}

#[test]
fn timers_fire_in_order_of_time_but_not_those_of_a_failed_message() {
    fn set(message: Message, cx: &mut Context) -> Result {
        cx.timers().set(message.get("name")?, TimeBase::RecordTime, message.get("time")?, &())?;
        if message.contains("fail") { Err("told to fail".into()) } else { Ok(()) }
    }
    fn on_timer(timer: Timer, cx: &mut Context) -> Result {
        cx.timers().cancel("cancelled");
        cx.emit(&json!({"name": timer.name, "payload": timer.payload::<Value>()?})).map(drop)
    }
    let mut tester = Tester::new(json!({})).unwrap();
    assert!(tester.stream(set, r#"{"name":"a","time":1}"#).error.unwrap().contains("needs a key"));

    tester.envelope.key = Some("k".into());
    tester.stream(set, r#"{"name":"a","time":3}"#);
    tester.stream(set, r#"{"name":"b","time":1}"#);
    tester.stream(set, r#"{"name":"cancelled","time":2}"#);
    tester.stream(set, r#"{"name":"failed","time":2,"fail":true}"#);

    assert!(tester.fire(on_timer, TimeBase::Clock, 9).is_none());
    let fired = std::iter::from_fn(|| tester.fire(on_timer, TimeBase::RecordTime, 9));
    let values: Vec<_> = fired.flat_map(|outcome| outcome.values()).collect();
    assert_eq!(values, [json!({"name": "b", "payload": null}), json!({"name": "a", "payload": null})]);
}

#[test]
fn a_function_that_cannot_take_a_tombstone_is_told_what_can() {
    let outcome = Tester::new(json!({})).unwrap().stream(|_: Message, _: &mut Context| Ok(()), "null");
    assert!(outcome.error.unwrap().contains("`Input<Message>`"));
}
