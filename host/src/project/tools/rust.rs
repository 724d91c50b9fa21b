//! Compiles a Rust guest with Cargo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::command::run;
use super::compiled::Compiled;

const INSTALL_HINT: &str = "Rust, from https://rustup.rs";

pub fn has_cargo() -> bool {
    Command::new("cargo").arg("--version").output().is_ok()
}

pub fn compile(source_folder: &Path) -> Result<Compiled> {
    let target = std::env::var("WEIR_GUEST_TARGET").unwrap_or_else(|_| "wasm32-wasip2".into());
    check_target_is_installed(source_folder, &target)?;

    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--target", &target, "--message-format", "json-render-diagnostics"]);
    cargo.current_dir(source_folder);
    let cargo_output = run(&mut cargo, INSTALL_HINT)?;

    let component = last_wasm_artifact(&cargo_output)
        .context("Cargo made no .wasm file; give the crate `crate-type = [\"cdylib\"]` under `[lib]`")?;
    Ok(Compiled { component: fs::read(component)?, inputs: vec!["Cargo.lock".into()] })
}

fn check_target_is_installed(source_folder: &Path, target: &str) -> Result<()> {
    let mut rustc = Command::new("rustc");
    rustc.args(["--print", "target-libdir", "--target", target]);
    // The folder may choose its own toolchain.
    rustc.current_dir(source_folder);
    let library_folder = run(&mut rustc, INSTALL_HINT)?;

    let is_installed = Path::new(String::from_utf8_lossy(&library_folder).trim()).exists();
    ensure!(is_installed, "Rust lacks the target {target}; run `rustup target add {target}`");
    Ok(())
}

/// Finds the component in Cargo's JSON messages, which name a crate's files after those of its dependencies.
fn last_wasm_artifact(cargo_output: &[u8]) -> Option<PathBuf> {
    let messages: Vec<Value> =
        serde_json::Deserializer::from_slice(cargo_output).into_iter().map_while(Result::ok).collect();
    let artifacts = messages.iter().filter_map(|message| message["filenames"].as_array()).flatten();
    artifacts.filter_map(Value::as_str).rfind(|path| path.ends_with(".wasm")).map(PathBuf::from)
}
