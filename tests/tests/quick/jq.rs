//! The jq guest: recorded results of jq, and what weir does on top. `toolchains/jq` compares with jq itself.

mod functions;

use std::collections::HashMap;
use std::fs;

use serde::Deserialize;
use serde_json::value::RawValue;
use weir_tests::*;

const CARD: &str = "4111111111111111";

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> T {
    serde_json::from_str(json).unwrap()
}

/// Writes a stream that gives each message to the filter whose index is its `n`.
fn write_filters(rig: &Rig, filters: impl IntoIterator<Item = String>) {
    let branches = filters.into_iter().enumerate().map(|(n, filter)| format!("elif .n == {n} then {filter}\n"));
    rig.stream("jq: p.jq");
    rig.write("apps/app/p.jq", format!("if false then . {} else . end", branches.collect::<String>()));
}

/// Runs each filter on its input, which is JSON text. Gives the text of an array of its outputs, or its error.
fn run(cases: &[(&str, &str)]) -> Vec<Result<String, String>> {
    let rig = Rig::embedded();
    write_filters(&rig, cases.iter().map(|(filter, _)| format!("{{n, outputs: [.input | ({filter})]}}")));
    let messages =
        cases.iter().enumerate().map(|(n, (_, input))| Record::of(format!(r#"{{"n":{n},"input":{input}}}"#)));
    let _host = rig.send("in", messages).run();

    let read_both = || (rig.read("out"), rig.read("weir.app.dead-letters"));
    until_equal(|| [read_both()].map(|(outputs, letters)| outputs.len() + letters.len()), [cases.len()]);
    let (outputs, letters) = read_both();

    let result_of = |n: usize| {
        let is_this_case =
            |letter: &&Record| letter.value.as_ref().unwrap().starts_with(format!(r#"{{"n":{n},"#).as_bytes());
        if let Some(letter) = letters.iter().find(is_this_case) {
            return Err(letter.header("weir.error"));
        }
        let start = format!(r#"{{"n":{n},"outputs":"#);
        let mut texts = outputs.iter().map(|output| str::from_utf8(output.value.as_ref().unwrap()).unwrap());
        Ok(texts.find_map(|text| text.strip_prefix(&start)?.strip_suffix('}')).unwrap().to_owned())
    };
    (0..cases.len()).map(result_of).collect()
}

/// Each case has a filter, an input and the text of the outputs.
#[track_caller]
fn assert_outputs(cases: &[(&str, &str, &str)]) {
    let results = run(&cases.iter().map(|&(filter, input, _)| (filter, input)).collect::<Vec<_>>());
    for ((filter, _, outputs), result) in cases.iter().zip(results) {
        assert_eq!(result, Ok(format!("[{outputs}]")), "{filter}");
    }
}

#[test]
fn filters_give_what_jq_gave() {
    // One input has half a surrogate pair, which a `Value` cannot hold.
    type Fields<'a> = HashMap<&'a str, &'a RawValue>;
    let text = fs::read_to_string(repository().join("tests/vectors/jq.json")).unwrap();
    let cases: Vec<Fields> = parse(parse::<Fields>(&text)["cases"].get());
    let filters: Vec<String> = cases.iter().map(|case| parse(case["filter"].get())).collect();
    let inputs = cases.iter().map(|case| case["input"].get());
    let results = run(&filters.iter().map(String::as_str).zip(inputs).collect::<Vec<_>>());

    assert!(cases.len() > 80);
    for (case, result) in cases.iter().zip(results) {
        let seen = result.ok().map(|outputs| with_doubles(&parse(&outputs)));
        let expected = case.get("outputs").map(|outputs| with_doubles(&parse(outputs.get())));
        assert_eq!(seen, expected, "{}", case["name"]);
    }
}

#[test]
fn a_number_that_passes_through_keeps_its_spelling() {
    let numbers = "[1.50,1e3,0.00000001,-0,1E+1000,1790000000000000123,0.12345678901234567890123]";
    assert_outputs(&[
        (".", numbers, numbers),
        ("{moved: .[2]}", numbers, r#"{"moved":0.00000001}"#),
        ("sort | .[-2]", numbers, "1790000000000000123"),
        // As text it is spelled as jq spells it.
        (".[:3] | tojson", numbers, r#""[1.50,1E+3,1E-8]""#),
        // jq reads spellings that JSON does not have.
        ("tonumber, fromjson", r#""+.5""#, "0.5,0.5"),
    ]);
}

#[test]
fn large_integers_are_exact() {
    const ID: &str = "1790000000000000123";
    assert_outputs(&[
        (". + 1, . - 1790000000000000000, . * 2, . % 1000", ID, "1790000000000000124,123,3580000000000000246,123"),
        ("(. - 3) / 10, fmod(.; 100)", ID, "179000000000000012,23"),
        ("floor, round, fabs, fmin(.; . + 1), -., (-. | abs)", ID, &format!("{ID},{ID},{ID},{ID},-{ID},{ID}")),
        ("[range(.; . + 2)]", ID, "[1790000000000000123,1790000000000000124]"),
        ("[., 1] | add | tostring", ID, r#""1790000000000000124""#),
        (". + 1", "1790000000000000123.0", "1790000000000000124"),
        // The operands are small, or constants.
        (".ms * 1000000 + .ns", r#"{"ms":1790000000123,"ns":456789}"#, "1790000000123456789"),
        (
            "9007199254740992 + 1, pow(2; 64) - 1, 1e18 + 1",
            "0",
            "9007199254740993,18446744073709551615,1000000000000000001",
        ),
        // A computed double and a written integer.
        ("(4503599627370496 * 2) as $d | [. == $d, . > $d]", "9007199254740993", "[false,true]"),
        // What is no integer stays as in jq.
        (". / 1e9 | ., todate", ID, r#"1790000000,"2026-09-21T14:13:20Z""#),
        (
            "6.02e23 + 1, 1e300 * 1e300, 1e18 / 3, 1e9 * 1e9",
            "0",
            "6.02e+23,1.7976931348623157e+308,333333333333333300,1e+18",
        ),
    ]);
}

#[test]
fn arithmetic_on_random_integers_is_exact() {
    let random = &mut fastrand::Rng::with_seed(1);
    let mut integer = || i128::from(random.i64(..) >> random.u32(..40));
    let pairs: Vec<_> = (0..500).map(|_| [integer(), integer()]).collect();
    let filter = ".[] as [$a, $b] | [$a + $b, $a - $b, $a * $b, $a % $b, $a * $b / $b, $a + $b > $a]";
    let results = run(&[(filter, &format!("{pairs:?}"))]);

    let outputs: Vec<Value> = parse(results[0].as_ref().unwrap());
    assert_eq!(outputs.len(), pairs.len());
    for ([a, b], output) in pairs.iter().zip(outputs) {
        assert_eq!(output.to_string(), format!("[{},{},{},{},{a},{}]", a + b, a - b, a * b, a % b, *b > 0));
    }
}

#[test]
fn a_calculation_that_would_round_a_large_integer_fails_by_name() {
    let cases = [
        (". + 0.5", "+"),
        (". * 1.5", "*"),
        (". / 10 | floor", "/"),
        (". % 2.5", "%"),
        ("drem(.; 7)", "drem"),
        ("modf", "modf"),
        ("fma(.; 1; 0)", "fma"),
        ("try (. * 1.5) catch 0", "*"),
        (". * 1.5 | empty", "*"),
    ];
    let mut inputs = cases.map(|(filter, _)| (filter, "1790000000000000123")).to_vec();
    inputs.push((". * 1.5", "2"));
    let mut results = run(&inputs);

    assert_eq!(results.pop(), Some(Ok("[3]".into())));
    for ((filter, name), result) in cases.iter().zip(results) {
        assert_has(&result.expect_err(filter), &[&format!("jq: `{name}` would round an integer")]);
    }
}

#[test]
fn the_manual_s_filter_reads_fractions_and_offsets() {
    let page = fs::read_to_string(repository().join("docs/jq.md")).unwrap();
    let filter = page.split("```").find_map(|block| block.strip_prefix("jq\ndef seconds")).unwrap();
    let filter = format!("def seconds{filter} | .at");
    assert_outputs(&[
        (&filter, r#"{"at":"2031-04-09T08:00:00Z"}"#, "1933488000"),
        (&filter, r#"{"at":"2031-04-09T10:00:00.25+02:00"}"#, "1933488000.25"),
        (&filter, r#"{"at":"2031-04-09T07:30:00-00:30"}"#, "1933488000"),
    ]);
}

#[test]
fn halt_ends_one_message_and_halt_error_fails_it() {
    let rig = Rig::embedded();
    write_filters(&rig, ["., halt, .", r#"., ("no stock" | halt_error)"#].map(String::from));
    let _host = rig.send("in", (0..3).map(|n| json!({"n": n}))).run();
    assert_eq!(field(&rig.values("out", 2), "n"), json!([0, 2]));
    assert_has(&rig.records("weir.app.dead-letters", 1)[0].header("weir.error"), &["jq: no stock"]);
}

#[test]
fn a_filter_that_never_ends_or_nests_too_deep_fails_only_its_message() {
    let results = run(&[
        ("last(repeat(1))", "0"),
        ("def f: [f]; f", "0"),
        ("reduce range(9000) as $i (0; [.]) | tojson | length", "0"),
        ("1", "0"),
    ]);
    assert_has(results[0].as_ref().unwrap_err(), &["limits."]);
    assert_has(results[1].as_ref().unwrap_err(), &["limits."]);
    assert_has(results[2].as_ref().unwrap_err(), &["nested too deep"]);
    assert_eq!(results[3], Ok("[1]".into()));
}

#[test]
fn check_refuses_by_name_what_a_sandbox_lacks() {
    let rig = Rig::embedded();
    let check = |filter: &str| {
        rig.stream("jq: p.jq").write("apps/app/p.jq", filter);
        rig.weir(&["check", "apps"])
    };
    for (filter, problem) in [
        ("{home: $ENV.HOME}", "`$ENV` needs environment variables"),
        ("def f: env.HOME; {home: f}", "`env` needs environment variables"),
        ("[inputs]", "`inputs` read further inputs"),
        ("input_line_number", "`input_line_number` needs files"),
        ("{n: (1790000000000000123 * 1.5)}", "`*` would round an integer"),
        (".a\n| tobytes", "tobytes/0 is not defined at line 2, column 3"),
        (".a | | .b", "syntax error, unexpected '|' at line 1, column 6"),
    ] {
        check(filter).failed(2, &["application.yaml:3", problem]);
    }
    check(r#"import "lib" as lib; ."#).failed(2, &["p.jq:1", "cannot read", "lib.jq"]);
    check("def env: 1; def input: 2; . as $ENV | {env: env, input: input, x: $ENV, y: $ARGS.named.settings}")
        .succeeded();
}

#[test]
fn an_error_shows_no_value_and_only_its_dead_letter_has_them() {
    let cases = [
        (r#""Dear " + .customer"#, "string and object cannot be added"),
        (".customer | floor", "object number required"),
        (".customer.card[]", "Cannot iterate over string"),
        (".n[.customer.card]", "Cannot index number with string"),
        ("{(.customer): 1}", "Cannot use object as object key"),
        ("path(.customer | tojson)", "Invalid path expression with result …"),
        (r#".customer.card + "x" | tonumber"#, "string cannot be parsed as a number"),
        (
            r#".customer.card + "x" | fromjson"#,
            "Invalid numeric literal at EOF at line 1, column 17 (while parsing '…')",
        ),
        (".customer.card | fromdate", r#"date "…" does not match format "…""#),
        (".customer.card | format(.)", "… is not a valid format"),
        (r#".customer.card | test("a"; .)"#, "… is not a valid modifier string"),
        (r#".customer.card | test("\\p{\(.)}")"#, "Regex failure: invalid character property name {}"),
        // The filter catches an error, and raises it again in another shape.
        (r#"try (.customer - 1) catch error("no name: " + .)"#, "no name: object and number cannot be subtracted"),
        ("try (.customer - 1) catch error({why: ascii_upcase})", r#"{"why":"OBJECT AND NUMBER CANNOT BE SUBTRACTED"}"#),
        ("try (.customer - 1) catch halt_error", "object and number cannot be subtracted"),
        (r#"try (.customer - 1) catch if test("4111") then error else empty end"#, "the filter raised an error"),
    ];
    let rig = Rig::embedded();
    rig.trace();
    let own_words = r#"debug("once") | error("no \(.n)")"#;
    write_filters(&rig, cases.iter().map(|(filter, _)| *filter).chain([own_words]).map(String::from));
    let message = |n| Record::of(json!({"_corr": uuid(), "n": n, "customer": {"card": CARD}}).to_string());
    let host = rig.send("in", (0..=cases.len()).map(message)).run();

    let letters = rig.records("weir.app.dead-letters", cases.len() + 1);
    for (index, (_, shown)) in cases.iter().enumerate() {
        assert_has(&host.says(&["WARNING", &format!("offset {index} ")]), &[&format!("jq: {shown}")]);
        assert_has(&letters[index].header("weir.error"), &[&CARD[..4]]);
    }
    host.says(&["WARNING", &format!("jq: no {}", cases.len())]);
    let traces = json!(rig.values("traces", 2 * letters.len())).to_string();
    assert_has(&traces, &[cases[0].1]);
    let log = host.stop();
    assert!(!traces.contains(CARD) && !log.contains(CARD));
    assert_eq!(log.matches(r#"["DEBUG:","once"]"#).count(), 1);
}

/// Gives an aggregate a `put` of a card, and then commands with `n` 1 and 2 for `reducer`. Returns the second reply.
fn reduce_card(rig: &Rig, reducer: &str) -> (Host, Value) {
    let commands = format!("{{ add: {{ reducer: '{reducer}' }} }}");
    let parts = format!("parts: [{{ type: aggregate, name: p, aggregateType: shop-t, commands: {commands} }}]");
    rig.aggregate_topics("shop-t", 1).application("app", &parts);
    let command = |name: &str, field: &str, value: Value| {
        let user = json!({"sub": "system"});
        json!({"_id": "x", "_type": "shop-t", "_command": name, "_corr": uuid(), "_jwt": user, field: value})
    };
    let commands = [command("put", "card", json!(CARD)), command("add", "n", json!(1)), command("add", "n", json!(2))];
    let host = rig.send("shop-t-command", commands).run();
    (host, rig.values("shop-t-reply", 2).remove(1))
}

#[test]
fn a_reducer_s_error_shows_no_state_in_the_log_or_the_reply() {
    let rig = Rig::embedded();
    let (host, reply) = reduce_card(&rig, "select(.command.n == 2) | .state.card + 1");
    assert_eq!(reply["exception"], "jq: string and number cannot be added");
    host.says(&["WARNING", "string and number cannot be added"]);
    assert!(!host.stop().contains(CARD));
}

#[test]
fn a_reducer_with_no_output_keeps_the_state() {
    let rig = Rig::embedded();
    let (_host, reply) = reduce_card(&rig, "select(.command.n == 2) | .state + {n: 2}");
    assert_eq!(json!([reply["card"], reply["n"], reply["_seq"]]), json!([CARD, 2, 1]));
}
