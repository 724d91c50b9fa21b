//! Compares the jq guest with the `jq` command: on the examples of its manual, and on seeded, generated cases.
//!
//! `oracle` is the command, and `guest` runs the same `case` in weir. `filters` and `times` generate cases.
//! `WEIR_SEEDS=100..200` runs other seeds.

mod case;
mod filters;
mod guest;
mod oracle;
mod times;

use fastrand::Rng;
use weir_tests::*;

use case::Case;
use filters::Generator;

const CASES_PER_SEED: usize = 5000;

fn for_each_seed(test: impl Fn(&mut Rng)) {
    let seeds = std::env::var("WEIR_SEEDS").unwrap_or("0..1".into());
    let (start, end) = seeds.split_once("..").expect("WEIR_SEEDS is a range");
    for seed in start.parse().unwrap()..end.parse().unwrap() {
        println!("seed {seed}");
        test(&mut Rng::with_seed(seed));
    }
}

/// Describes each case whose results are not alike.
fn differences(cases: &[Case], are_alike: impl Fn(&Value, &Value) -> bool) -> Vec<String> {
    let expected = oracle::results(cases);
    let seen = guest::results(cases);
    let succeeding = expected.iter().filter(|results| results[0].get("value").is_some()).count();
    assert!(succeeding > cases.len() / 4, "only {succeeding} cases have an output");

    let mut differences = Vec::new();
    for ((case, expected), seen) in cases.iter().zip(expected).zip(seen) {
        if !are_alike(&expected, &seen) {
            differences.push(format!("{}\n  on   {}\n  jq   {expected}\n  weir {seen}", case.filter, case.input));
        }
    }
    differences
}

/// The order of fields counts too.
fn are_equal(expected: &Value, seen: &Value) -> bool {
    let [expected, seen] = [expected, seen].map(|results| with_doubles(results).to_string());
    expected == seen
}

#[track_caller]
fn assert_none(differences: &[String]) {
    assert!(differences.is_empty(), "{} cases differ:\n{:.20000}", differences.len(), differences.join("\n"));
}

#[test]
fn the_examples_of_jq_s_manual_give_what_jq_gives() {
    let mut examples = oracle::manual_examples();
    assert_eq!(examples.len(), 250);
    examples.retain(|example| !["$ENV.PAGER", "env.PAGER"].contains(&example.filter.as_str()));

    // This example shows how jq rounds a large integer, which weir does not.
    let (rounding, others): (Vec<_>, Vec<_>) = differences(&examples, are_equal)
        .into_iter()
        .partition(|text| text.starts_with(". as $big | [$big, $big + 1]"));
    assert_none(&others);
    assert_eq!(rounding.len(), 1);
}

#[test]
fn generated_filters_give_what_jq_gives() {
    let builtins = oracle::builtins();
    for_each_seed(|random| {
        let mut generator = Generator::new(random, &builtins);
        let cases: Vec<_> = (0..CASES_PER_SEED).map(|_| generator.case()).collect();
        assert_none(&differences(&cases, are_equal));
    });
}

#[test]
fn generated_times_are_formatted_and_parsed_as_in_jq() {
    for_each_seed(|random| {
        let cases: Vec<_> = (0..CASES_PER_SEED).map(|_| times::case(random)).collect();
        assert_none(&differences(&cases, are_equal));
    });
}

/// jq takes these from the C library, so their last digits depend on its platform.
#[test]
fn transcendental_functions_agree_with_jq_to_fourteen_digits() {
    let numbers = "[-2.5, -1, -0.3, 0, 0.001, 0.5, 1, 2, 3.7, 8, 10, 12.25]";
    let case = |filter| Case { filter, input: numbers.into() };
    let cases = filters::TRANSCENDENTAL.map(|function| match function.split_once('/').unwrap() {
        (name, "0") => case(format!("[.[] | {name}] | flatten")),
        (name, _) => case(format!("[{name}(.[]; .[])]")),
    });
    let are_close = |expected: &Value, seen: &Value| {
        let [expected, seen] = [expected, seen].map(|results| results[0]["value"].as_array().unwrap());
        let mut pairs = expected.iter().zip(seen).map(|(expected, seen)| (expected.as_f64(), seen.as_f64()));
        expected.len() == seen.len()
            && pairs.all(|pair| match pair {
                (Some(expected), Some(seen)) => (expected - seen).abs() <= expected.abs() * 1e-14,
                (expected, seen) => expected == seen,
            })
    };
    assert_none(&differences(&cases, are_close));
}

#[test]
fn the_errors_of_generated_filters_bring_no_value_into_the_log() {
    const SECRET: &str = "s3cr3t";
    let builtins = oracle::builtins();
    for_each_seed(|random| {
        let mut generator = Generator::new(random, &builtins);
        let input = json!({"a": SECRET, "b": [SECRET], "c": {SECRET: SECRET}, "xs": [{"a": SECRET}]}).to_string();
        let mut cases: Vec<_> =
            (0..CASES_PER_SEED).map(|_| Case { input: input.clone(), ..generator.case() }).collect();
        // What a filter passes to `error` is its author's to show.
        cases.retain(|case| !case.filter.contains("error"));

        let (errors, log) = guest::failures(&cases);
        assert!(errors.iter().filter(|error| error.contains(SECRET)).count() > 100);
        assert_eq!(log.matches("goes to the dead letters").count(), errors.len());
        assert_eq!(log.lines().find(|line| line.contains(SECRET)), None);
    });
}
