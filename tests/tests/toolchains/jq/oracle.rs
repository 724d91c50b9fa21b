//! The `jq` command and its manual, from conda-forge.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use weir_tests::*;

use super::case::{self, CASES_PER_PROGRAM, Case, LIST_RESULTS};

const PACKAGE: &str = "jq=1.8.2";

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = target().join(PACKAGE.replace('=', "-"));
    if !folder.join("bin/jq").exists() {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge", PACKAGE, "--prefix"]).arg(&folder);
        assert!(micromamba.status().expect("micromamba is needed, to fetch jq").success());
    }
    folder
});

fn jq(arguments: &[&str], input: &str) -> Vec<Value> {
    // A generated filter that never ends must fail the test, and not hang it.
    let mut command = Command::new("timeout");
    command.arg("60").arg(FOLDER.join("bin/jq")).arg("--compact-output").args(arguments);
    // jq would read `~/.jq`.
    command.env("TZ", "UTC").env_remove("HOME");
    Finished::of(&mut command, input.as_bytes()).succeeded().lines()
}

pub fn results(cases: &[Case]) -> Vec<Value> {
    let run = |cases| jq(&[&case::program(cases, LIST_RESULTS)], &case::messages(cases).collect::<String>());
    cases.chunks(CASES_PER_PROGRAM).flat_map(run).map(|mut output| output["results"].take()).collect()
}

/// Each is a name and a number of arguments, such as `map/1`.
pub fn builtins() -> Vec<String> {
    serde_json::from_value(jq(&["--null-input", "builtins | sort"], "").remove(0)).unwrap()
}

/// An example is `jq 'FILTER'` at the start of a line, and then an indented line with its input.
pub fn manual_examples() -> Vec<Case> {
    let manual = without_roff_escapes(&fs::read_to_string(FOLDER.join("share/man/man1/jq.1")).unwrap());
    let example = |text: &str| {
        let (filter, rest) = text.split_once("'\n   ").unwrap();
        Case { filter: filter.into(), input: rest.lines().next().unwrap().into() }
    };
    manual.split("\njq '").skip(1).map(example).collect()
}

fn without_roff_escapes(text: &str) -> String {
    let pieces: Vec<_> = text.split(r"\e").map(|piece| piece.replace(r"\&", "").replace('\\', "")).collect();
    pieces.join("\\")
}
