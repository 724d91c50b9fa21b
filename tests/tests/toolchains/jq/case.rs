//! A filter with its input, and the one program that runs many of them.

/// This many cases share a program. jq limits the size of a function.
pub const CASES_PER_PROGRAM: usize = 100;

pub struct Case {
    pub filter: String,
    /// JSON text.
    pub input: String,
}

/// The messages for [`program`], in order.
pub fn messages(cases: &[Case]) -> impl Iterator<Item = String> {
    cases.iter().enumerate().map(|(n, case)| format!(r#"{{"n":{n},"input":{}}}"#, case.input))
}

/// Gives each message's input to its case's filter. `around` is the program, in which that is the function `run`.
pub fn program(cases: &[Case], around: &str) -> String {
    let branch = |(n, case): (usize, &Case)| format!("elif .n == {n} then .input | ({})\n", case.filter);
    let branches: String = cases.iter().enumerate().map(branch).collect();
    format!("def run: if false then . {branches} else . end; {around}")
}

/// Lists the outputs, each also as jq's text, and then the error, if there is one.
pub const LIST_RESULTS: &str = "{results: [try (run | {value: ., text: tojson}) catch {error: .}]}";
