//! Each language from an empty folder, with the binary from the archive.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use weir_tests::*;

/// An empty folder, with the archive unpacked beside it.
pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        let mut pack = Command::new(repository().join("scripts/pack.sh"));
        let archive = Finished::of(pack.arg(binary()).arg(desk.0.path()), b"").succeeded().out;
        let mut unpack = Command::new("tar");
        Finished::of(unpack.args(["--strip-components=1", "-xf", archive.trim_end()]).current_dir(&desk.0), b"")
            .succeeded();
        fs::create_dir(desk.path("")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    /// A shell command, with `weir` on the PATH.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-euc", script]).current_dir(self.path(""));
        command.env("PATH", format!("{}:{}", self.0.path().display(), std::env::var("PATH").unwrap()));
        command.env("XDG_STATE_HOME", target().join("tmp")).env("CARGO_TARGET_DIR", target().join("projects"));
        command
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Finished {
        Finished::of(&mut self.shell(script), b"")
    }
}

fn edit(file: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert_has(&text, &[from]);
    fs::write(file, text.replace(from, to)).unwrap();
}

/// `sum` is how the template's source writes `net + net * vat` up to the rate.
fn from_nothing_to_an_edit(language: &str, source: &str, sum: &str) {
    let (desk, port) = (Desk::new(), free_port());
    let (name, broker) = (format!("shop-{language}"), format!("--broker 127.0.0.1:{port}"));
    desk.run(&format!("weir new {name} --lang {language} && weir build {name} && weir test {name}")).succeeded();
    assert_has(
        &desk.run(&format!("weir build {name}")).succeeded().err,
        &[if language == "jq" { "nothing to build" } else { "up to date" }],
    );
    let mentions =
        desk.run(&format!("grep -rlF {:?} . --exclude-dir=node_modules --exclude-dir=python-tools", repository()));
    assert_eq!(mentions.out, "", "nothing leads back to the checkout");

    let dev = Host::start(&mut desk.shell(&format!("exec weir dev --port {port} {name}")));
    dev.says(&[&format!("{name} starts")]);
    let mut sent = 0;
    let mut total = || {
        sent += 1;
        let script = format!(
            r#"echo '{{"_id":"1","price":50,"quantity":2}}' | weir produce {broker} orders && weir consume {broker} -n {sent} priced-orders"#
        );
        desk.run(&script).succeeded().lines().pop().unwrap()["total"].as_f64()
    };
    assert_eq!(total(), Some(121.0));
    let source = desk.path(&name).join(source);
    edit(&source, sum, &format!("{sum} ) ("));
    dev.says(&[if language == "jq" { "keeps version" } else { "The version before runs on" }]);
    assert_eq!(total(), Some(121.0));
    edit(&source, &format!("{sum} ) ("), &sum.replacen('+', "-", 1));
    dev.says(&[&format!("{name} swaps")]);
    assert_eq!(total(), Some(79.0));
    dev.stop();
    assert_has(
        &desk.run(&format!("weir test {name}")).failed(1, &["1 of 1 cases failed"]).out,
        &["-   \"total\": 121", "+   \"total\": 79"],
    );

    // With no build after the edit, and no stamp of the last, as in a fresh clone.
    edit(&source, &sum.replacen('+', "-", 1), sum);
    desk.run(&format!("rm -rf {name}/.weir/built && weir test {name}")).succeeded();

    // The tools that were fetched are taken along, to save fetching them again.
    let bank = format!("bank-{language}");
    desk.run(&format!("weir new {bank} --lang {language} --kind aggregate && if [ -d {name}/.weir ]; then rm -r {bank}/.weir && mv {name}/.weir {bank}; fi")).succeeded();
    desk.run(&format!("weir build {bank} && weir test {bank}")).succeeded();
    if language == "rust" {
        desk.run(&format!("weir build {name}; for app in {name} {bank}; do (cd $app/part && cargo fmt --check -- --config max_width=120,use_small_heuristics=Max); done")).succeeded();
        assert_has(&desk.run(&format!("cd {bank}/part && cargo test")).succeeded().out, &["1 passed"]);
    }
}

#[test]
fn rust() {
    from_nothing_to_an_edit("rust", "part/src/lib.rs", "net + net *");
}

#[test]
fn javascript() {
    from_nothing_to_an_edit("js", "part/index.ts", "net + net *");
}

#[test]
fn python() {
    from_nothing_to_an_edit("python", "part/main.py", "net + net *");
}

#[test]
fn jq() {
    from_nothing_to_an_edit("jq", "part.jq", "$net + $net *");
}

#[test]
fn the_archive_has_the_dashboards_and_completions_that_work() {
    let desk = Desk::new();
    assert!(desk.path("../dashboards/overview.json").is_file());
    let completed = desk.run("set +eu; source ../completions/weir.bash; COMP_WORDS=(weir dep); COMP_CWORD=1; _weir weir dep weir; echo ${COMPREPLY[@]}");
    assert_eq!(completed.succeeded().out, "deploy\n");
}
