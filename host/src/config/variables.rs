//! Environment variables, which fill in substitutions and give some settings.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;

/// Environment variables by name.
pub type Variables = HashMap<String, String>;

/// The variables of this process. Those that are not UTF-8 are left out.
pub fn of_process() -> Variables {
    let mut variables = Variables::new();
    for (name, value) in std::env::vars_os() {
        if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) {
            variables.insert(name, value);
        }
    }
    variables
}

/// A variable's value without the white space around it. An empty one counts as unset.
pub fn get<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// Reads `name=value,name=value` with percent-encoded values, as OpenTelemetry's variables have it.
pub fn parse_pairs(text: &str) -> Option<Vec<(String, String)>> {
    text.split(',').filter(|item| !item.trim().is_empty()).map(parse_pair).collect()
}

/// Reads one item of such a list into its name and its decoded value.
pub fn parse_pair(item: &str) -> Option<(String, String)> {
    let (name, value) = item.split_once('=')?;
    let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
    Some((name.trim().to_owned(), value.into_owned()))
}
