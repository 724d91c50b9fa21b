//! Random JSON for property tests.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// A short text that is rich in what JSON must escape, or could take for syntax.
pub fn text(random: &mut Rng) -> String {
    let alphabet = ['a', 'b', '"', '\\', '/', '{', ']', ',', 'é', '😀', '\n', '\u{1}', ' '];
    (0..random.usize(..24)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

/// An object that has others inside it, down to `depth` levels.
pub fn object(random: &mut Rng, depth: u32) -> Value {
    let mut members = Map::new();
    for _ in 0..random.usize(..6) {
        members.insert(text(random), value(random, depth));
    }
    Value::Object(members)
}

/// Cuts the bytes short, or removes, inserts or changes one of them.
pub fn damage(random: &mut Rng, bytes: &mut Vec<u8>) {
    let at = random.usize(..bytes.len());
    let meaningful = b"{}[]\",:\\0-e.u \x1f\xff";
    match random.u32(..4) {
        0 => bytes.truncate(at),
        1 => drop(bytes.remove(at)),
        2 => bytes.insert(at, meaningful[random.usize(..meaningful.len())]),
        _ => bytes[at] = random.u8(..),
    }
}

fn value(random: &mut Rng, depth: u32) -> Value {
    // The last two kinds are nested.
    let kinds = if depth == 0 { 4 } else { 6 };
    match random.u32(..kinds) {
        0 => serde_json::from_str(&number(random)).unwrap(),
        1 => json!(text(random)),
        2 => json!(random.bool()),
        3 => [json!(null), json!([])][random.usize(..2)].clone(),
        4 => json!([object(random, depth - 1), 0]),
        _ => object(random, depth - 1),
    }
}

fn number(random: &mut Rng) -> String {
    let sign = ["", "-"][random.usize(..2)];
    let whole = format!("{sign}{}{}", random.u8(1..10), digits(random));
    if random.bool() { whole } else { format!("{whole}.{}{}", random.digit(10), digits(random)) }
}

fn digits(random: &mut Rng) -> String {
    (0..random.usize(..30)).map(|_| random.digit(10)).collect()
}
