//! Seeded property tests of the parsers and the arithmetic. The host's tests run the vectors.

mod native;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use weir_pipeline::Value;

fn value(json: &Json) -> Value {
    Value::parse(&json.to_string()).unwrap()
}

fn evaluate(expression: Json, input: Json) -> Option<Json> {
    native::evaluate(value(&expression), &value(&input))
}

fn jslt(script: &str, input: Json) -> Option<Json> {
    native::run_jslt(script, &value(&input))
}

fn text_of(pieces: &[&str], most: usize, random: &mut Rng) -> String {
    (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

fn random_json(depth: u8, random: &mut Rng) -> Json {
    let text = |random: &mut Rng| text_of(&["a", "é", "😀", "\"", "\\", "\n", "\u{1}", "{", " "], 6, random);
    match random.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => Json::Null,
        1 => random.bool().into(),
        2 => random.i64(..).into(),
        3 => (f64::from(random.i32(..)) / 8.0).into(),
        4 => text(random).into(),
        5 => (0..random.usize(..4)).map(|_| random_json(depth - 1, random)).collect(),
        _ => (0..random.usize(..4)).map(|_| (text(random), random_json(depth - 1, random))).collect(),
    }
}

fn vectors(file: &str) -> Vec<Json> {
    // Cargo runs a test in the folder of its package.
    let path = format!("../../tests/vectors/pipelines/{file}.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn json_is_read_just_where_serde_json_reads_it_and_is_written_back() {
    let random = &mut Rng::with_seed(1);
    for _ in 0..5000 {
        let json = random_json(3, random);
        let text = if random.bool() { json.to_string() } else { format!("{json:#}") };
        assert_eq!(serde_json::from_str::<Json>(&Value::parse(&text).unwrap().to_json()).unwrap(), json);

        let mut damaged: Vec<_> = text.chars().collect();
        let at = random.usize(..damaged.len());
        damaged[at] = random.choice(['{', '}', '[', ']', '"', ',', ':', '\\', '0', '-', 'e', '.', ' ', '\n']).unwrap();
        let damaged = String::from_iter(damaged);
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&damaged).is_ok();
        assert_eq!(Value::parse(&damaged).is_some(), is_json, "{damaged}");
    }
}

#[test]
fn decimals_add_multiply_and_compare_as_whole_thousandths_do() {
    let random = &mut Rng::with_seed(2);
    let written = |units: i128, digits: u32| {
        let (sign, scale) = (if units < 0 { "-" } else { "" }, 10_i128.pow(digits));
        format!("{sign}{}.{:02$}", units.abs() / scale, units.abs() % scale, digits as usize)
    };
    for _ in 0..3000 {
        let [a, b] = [(); 2].map(|()| i128::from(random.i64(..) >> random.u8(..63)));
        let spelled =
            |units: i128, random: &mut Rng| if random.bool() { written(units, 3) } else { format!("{units}e-3") };
        let (left, right) = (spelled(a, random), spelled(b, random));
        for (operator, expected) in [
            ("$add", written(a + b, 3)),
            ("$subtract", written(a - b, 3)),
            ("$multiply", written(a * b, 6)),
            ("$mod", written(a.checked_rem(b).unwrap_or(0), 3)),
            ("$cmp", (a.cmp(&b) as i8).to_string()),
        ] {
            let expression = format!(r#"{{"$eq":[{{"{operator}":[{left},{right}]}},{expected}]}}"#);
            let outcome = native::evaluate(Value::parse(&expression).unwrap(), &value(&json!({})));
            assert_eq!(outcome, (operator != "$mod" || b != 0).then_some(json!(true)), "{expression}");
        }
    }
}

#[test]
fn cmp_is_a_total_order() {
    let random = &mut Rng::with_seed(3);
    let cmp = |a: &Json, b: &Json| {
        evaluate(json!({"$cmp": ["$a", "$b"]}), json!({"a": a, "b": b})).unwrap().as_i64().unwrap()
    };
    for _ in 0..2000 {
        let [a, b, c] = [(); 3].map(|()| random_json(2, random));
        assert_eq!((cmp(&a, &a), cmp(&a, &b)), (0, -cmp(&b, &a)), "{a} {b}");
        assert!(cmp(&a, &b) > 0 || cmp(&b, &c) > 0 || cmp(&a, &c) <= 0, "{a} {b} {c}");
    }
}

#[test]
fn texts_come_back_from_their_encodings_and_times_from_their_texts() {
    let random = &mut Rng::with_seed(4);
    for _ in 0..1000 {
        let text = text_of(&["a", "é", "😀", " ", "+", "%", "&", "*", "\n", "."], 8, random);
        for (encode, decode) in [("$base64Encode", "$base64Decode"), ("$uriEncode", "$uriDecode")] {
            assert_eq!(evaluate(json!({decode: {encode: "$t"}}), json!({"t": text})), Some(json!(text)));
        }
        let quoted = json!({"$regexMatch": {"input": "$t", "regex": format!(r"\A\Q{text}\E\z")}});
        assert_eq!(evaluate(quoted, json!({"t": text})), Some(json!(true)), "{text:?}");

        let millis = random.i64(..253_402_300_800_000);
        let millis = if millis < 0 { millis % 30_000_000_000_000 } else { millis };
        assert_eq!(evaluate(json!({"$toEpochMillis": {"$fromEpochMillis": millis}}), json!({})), Some(json!(millis)));
        let format =
            random.choice(["yyyy-MM-dd'T'HH:mm:ssX", "EEE, d MMM yyyy hh:mm:ss a Z", "yyyyMMddHHmmssXXX"]).unwrap();
        let input =
            json!({"t": random.u32(..), "f": format, "z": random.choice(["UTC", "Asia/Tokyo", "America/New_York"])});
        let script = "round(parse-time(format-time(.t, .f, .z), .f))";
        assert_eq!(jslt(script, input.clone()), Some(input["t"].clone()), "{input}");
    }
}

#[test]
fn jslt_computes_by_precedence() {
    /// A script with no more brackets than it needs, and its value. The higher `level`, the tighter it binds.
    fn sum(level: u8, depth: u8, random: &mut Rng) -> (String, i64) {
        if level == 2 {
            let (inner, value) = if depth > 0 && random.bool() { sum(0, depth - 1, random) } else { (".n".into(), 3) };
            return (format!("({inner})"), value);
        }
        let (mut text, mut value) = sum(level + 1, depth, random);
        for _ in 0..random.u8(..2) {
            let (next_text, next) = sum(level + 1, depth, random);
            let (operator, result) = match (level, random.bool()) {
                (0, true) => ("+", value + next),
                (0, false) => ("-", value - next),
                _ => ("*", value * next),
            };
            (text, value) =
                (format!("{text} {operator}{}{next_text}", random.choice([" ", " // note\n"]).unwrap()), result);
        }
        (text, value)
    }
    let random = &mut Rng::with_seed(5);
    for _ in 0..2000 {
        let (script, expected) = sum(0, 2, random);
        assert_eq!(jslt(&script, json!({"n": 3})), Some(json!(expected)), "{script}");
    }
}

#[test]
fn no_text_makes_a_parser_panic() {
    const SCRIPT: &[&str] = &[
        ".",
        "a",
        "$a",
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        "\"",
        "\\",
        "\"a\"",
        ":",
        ",",
        "*",
        "-",
        "1",
        "e9",
        "|",
        " if ",
        " else ",
        " for ",
        "let a = ",
        "def a(a) ",
        "size(",
        "//",
        "\n",
        "é",
    ];
    const PATTERN: &[&str] = &[
        "a", "(", ")", "[", "]", "^", "$", "\\", "Q", "E", "p{", "}", "&&", "-", "(?", "i", "x", "<", "#", "/", "é",
        "+",
    ];
    const TIME: &[&str] =
        &["y", "M", "MMM", "d", "H", "h", "S", "a", "E", "X", "Z", "'", "1", "99", "+", ":", "Jan", "é"];
    const URL: &[&str] = &["http", ":", "//", "/", "a", "@", "?", "#", "&", "=", "%", "8", "[", "]", "é"];

    let random = &mut Rng::with_seed(6);
    let mut results = [0; 5];
    for _ in 0..20_000 {
        let seconds = random.i64(..) >> random.u8(..63);
        let times = json!({"t": text_of(TIME, 4, random), "f": text_of(TIME, 3, random), "n": seconds});
        let pattern = json!({"$regexFindAll": {"input": "aé-\n", "regex": {"$literal": text_of(PATTERN, 6, random)}}});
        let outcomes = [
            jslt(&text_of(SCRIPT, 6, random), json!({"a": [1, "é"]})),
            evaluate(pattern, json!({})),
            jslt("parse-time(.t, .f)", times.clone()),
            jslt("format-time(.n, .f)", times),
            jslt("parse-url(.u)", json!({"u": format!("http:{}", text_of(URL, 6, random))})),
        ];
        results.iter_mut().zip(outcomes).for_each(|(count, outcome)| *count += usize::from(outcome.is_some()));
    }
    assert!(results.iter().all(|count| (10..20_000).contains(count)), "{results:?}");
}

/// Replaces one value somewhere inside.
fn mutate(json: &mut Json, random: &mut Rng) {
    let mut inner: Vec<_> = match json {
        Json::Array(items) => items.iter_mut().collect(),
        Json::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    if !inner.is_empty() && random.u8(..6) > 0 {
        let index = random.usize(..inner.len());
        return mutate(inner[index], random);
    }
    let edges =
        [json!(0), json!(-1), json!(i64::MIN), json!(i64::MAX), json!(1e308), json!(""), json!("$"), json!("$$ROOT")];
    *json = if random.bool() { random_json(1, random) } else { random.choice(edges).unwrap() };
}

#[test]
fn no_vector_with_other_arguments_or_inputs_panics() {
    let mut cases = Vec::new();
    for case in ["expressions", "queries", "stages", "validators", "jslt"].into_iter().flat_map(vectors) {
        let stages = match ["expression", "query", "validator", "script"].map(|name| case.get(name)) {
            [Some(expression), ..] => json!([{"$set": {"value": expression}}]),
            [_, Some(query), ..] => json!([{"$match": query}]),
            [.., Some(validator), _] => json!([{"$validate": validator}]),
            [.., Some(text)] => json!([{"$set": {"value": {"$jslt": {"script": {"text": text}}}}}]),
            _ => case["pipeline"].clone(),
        };
        let inputs = case.get("inputs").cloned().unwrap_or(json!([case["input"]]));
        cases.extend(stages.as_array().unwrap().iter().map(|stage| json!([stage, inputs])));
    }

    let random = &mut Rng::with_seed(7);
    let mut finished = 0;
    for mut case in cases.iter().cycle().take(40_000).cloned() {
        mutate(&mut case[random.usize(..2)], random);
        let run = std::panic::catch_unwind(|| {
            let inputs =
                Vec::from_iter(case[1].as_array().into_iter().flatten().filter(|it| it.is_object()).map(value));
            native::run_stage(value(&case[0]), &inputs)
        });
        finished += usize::from(run.unwrap_or_else(|_| panic!("{case}")).is_some());
    }
    assert!(finished > 10_000, "{finished}");
}

#[test]
fn what_is_nested_too_deeply_is_refused() {
    let nested = |open: &str, middle: &str, close: &str, depth| open.repeat(depth) + middle + &close.repeat(depth);
    assert!(
        Value::parse(&nested("[", "", "]", 1024)).is_some() && Value::parse(&nested("[", "", "]", 100_000)).is_none()
    );

    for (depth, is_taken) in [(40, true), (400, false)] {
        for stage in [
            format!(r#"{{"$set":{{"a":{}}}}}"#, nested(r#"{"$not":["#, "1", "]}", depth)),
            format!(r#"{{"$match":{}}}"#, nested(r#"{"$or":["#, "{}", "]}", depth)),
            format!(
                r#"{{"$validate":{}}}"#,
                nested(r#"{"conditions":[{"a":"#, r#"{"conditions":[]}"#, "}]}", depth * 3 / 4)
            ),
        ] {
            assert_eq!(native::run_stage(Value::parse(&stage).unwrap(), &[]).is_some(), is_taken, "{stage}");
        }
    }
    for (open, close) in [("(", ")"), ("[", "]"), ("{\"a\":", "}"), ("if (true) ", ""), ("not(", ")")] {
        assert!(jslt(&nested(open, "1", close, 40), json!({})).is_some(), "{open}");
        assert!(jslt(&nested(open, "1", close, 100_000), json!({})).is_none(), "{open}");
    }
    for step in [" + 1", ".a", " | ."] {
        assert!(jslt(&format!(".a{}", step.repeat(40)), json!({})).is_some(), "{step}");
        jslt(&format!(".a{}", step.repeat(100_000)), json!({}));
    }
}
