//! Keeps a case for each card with unusual spending: asks its holder, and blocks the card unless they confirm in time.

use serde::Deserialize;
use weir_guest::{Context, Result, TimeBase, Timer, Value, json};

/// The name of a case's timer. Each card has its own.
const DEADLINE: &str = "deadline";

/// The part's `settings` in the manifest.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    minutes_to_answer: i64,
}

/// Unusual spending, or a holder's answer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    card: String,
    spending: Option<Value>,
    was_me: Option<bool>,
}

/// A row of the table `cards`.
#[derive(Deserialize)]
struct Card {
    phone: Option<String>,
}

fn on_event(Event { card, spending, was_me }: Event, cx: &mut Context<Settings>) -> Result {
    let open_case: Option<Value> = cx.state().get(&card)?;
    match (spending, was_me, open_case) {
        (Some(spending), _, None) => open(&card, &spending, cx),
        (None, Some(true), Some(_)) => close(&card, "confirmed", cx),
        (None, Some(false), Some(spending)) => block(&card, &spending, "denied", cx),
        (None, None, _) => Err("an answer needs `wasMe`".into()),
        // More spending must not put off the deadline, and an answer without a case comes too late.
        _ => Ok(()),
    }
}

fn on_deadline(timer: Timer, cx: &mut Context<Settings>) -> Result {
    let card: String = timer.payload()?;
    let spending: Value = cx.state().get(&card)?.ok_or("the case is gone")?;
    block(&card, &spending, "unanswered", cx)
}

fn open(card: &str, spending: &Value, cx: &mut Context<Settings>) -> Result {
    let Some(Card { phone: Some(phone) }) = cx.table("cards").get(card)? else {
        return block(card, spending, "unreachable", cx);
    };
    cx.emit(&json!({"card": card, "phone": phone, "spending": spending}))?.key(card).route("question");
    cx.state().set(card, spending)?;

    // The holder's time runs from the question, so this goes by the clock and not by the payments' time.
    let deadline = cx.now() + 60_000 * cx.settings().minutes_to_answer;
    cx.timers().set(DEADLINE, TimeBase::Clock, deadline, card)
}

fn block(card: &str, spending: &Value, reason: &str, cx: &mut Context<Settings>) -> Result {
    cx.emit(&json!({"card": card, "reason": reason, "spending": spending}))?.key(card);
    close(card, reason, cx)
}

fn close(card: &str, outcome: &str, cx: &mut Context<Settings>) -> Result {
    cx.state().delete(card);
    cx.timers().cancel(DEADLINE);
    cx.record("closed", 1.0, [("outcome", outcome.into())]);
    Ok(())
}

weir_guest::stream!(on_event, on_timer = on_deadline);
