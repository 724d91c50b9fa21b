//! Drives each language's tools.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use serde_json::Value;

use super::Guest;

pub struct Compiled {
    pub component: Vec<u8>,
    /// Files that it was made from, wherever they lie, by their paths from the guest's sources.
    pub inputs: Vec<PathBuf>,
}

/// Runs a tool, and gives its standard output. `needs` says where to get one that is missing.
fn run(command: &mut Command, needs: &str) -> Result<Vec<u8>> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = match command.stdin(Stdio::null()).stderr(Stdio::inherit()).output() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            bail!("there is no `{name}` on the PATH; install {needs}")
        }
        other => other.with_context(|| format!("cannot run `{name}`"))?,
    };
    ensure!(output.status.success(), "`{name}` failed; mend what it says above, and build again");
    Ok(output.stdout)
}

/// As [`run`], for a tool that is silent while it works.
fn run_silent(doing: &str, command: &mut Command, needs: &str) -> Result<()> {
    let spinner = ProgressBar::new_spinner().with_message(format!("{doing}…"));
    if spinner.is_hidden() {
        let _ = writeln!(std::io::stderr(), "{doing}…");
    }
    spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    let outcome = run(command, needs);
    spinner.finish_and_clear();
    outcome.map(drop)
}

/// Runs `install` unless it has been run in `folder` for these pins.
fn once(folder: &Path, pins: &Path, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let (stamp, pins) = (folder.join(".weir-installed"), fs::read(pins)?);
    if fs::read(&stamp).is_ok_and(|installed| installed == pins) {
        return Ok(());
    }
    install()?;
    Ok(super::sdk::write_if_changed(&stamp, &pins).map(drop)?)
}

pub fn has_cargo() -> bool {
    Command::new("cargo").arg("--version").output().is_ok()
}

pub fn rust(guest: &Guest) -> Result<Compiled> {
    const NEEDS: &str = "Rust, from https://rustup.rs";
    let target = std::env::var("WEIR_GUEST_TARGET").unwrap_or_else(|_| "wasm32-wasip2".into());
    let libraries = run(
        Command::new("rustc").args(["--print", "target-libdir", "--target", &target]).current_dir(&guest.sources),
        NEEDS,
    )?;
    ensure!(
        Path::new(String::from_utf8_lossy(&libraries).trim()).exists(),
        "Rust lacks the target {target}; run `rustup target add {target}`"
    );

    let mut cargo = Command::new("cargo");
    cargo
        .args(["build", "--release", "--target", &target, "--message-format", "json-render-diagnostics"])
        .current_dir(&guest.sources);
    let messages: Vec<Value> =
        serde_json::Deserializer::from_slice(&run(&mut cargo, NEEDS)?).into_iter().map_while(Result::ok).collect();
    let files =
        messages.iter().filter_map(|message| message["filenames"].as_array()).flatten().filter_map(Value::as_str);
    let component = files.rev().find(|file| file.ends_with(".wasm"));
    let component =
        component.context("Cargo made no .wasm file; give the crate `crate-type = [\"cdylib\"]` under `[lib]`")?;
    Ok(Compiled { component: fs::read(component)?, inputs: vec!["Cargo.lock".into()] })
}

pub fn javascript(guest: &Guest, entry: &str, sdk: &Path) -> Result<Compiled> {
    const NEEDS: &str = "Node.js 20 or later, from https://nodejs.org";
    let (tools, output) = (sdk.join("guest-sdk/js"), tempfile::NamedTempFile::new()?);
    let npm = |doing, folder: &Path, verb| {
        run_silent(
            doing,
            Command::new("npm")
                .args([verb, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"])
                .current_dir(folder),
            NEEDS,
        )
    };
    once(&tools.join("node_modules"), &tools.join("package-lock.json"), || {
        npm("Fetching componentize-js into .weir", &tools, "ci")
    })?;
    let package = guest.sources.join("package.json");
    if package.exists() {
        once(&guest.sources.join("node_modules"), &package, || {
            npm("Fetching the part's packages", &guest.sources, "install")
        })?;
    }
    let (mut node, inputs) = (Command::new("node"), tempfile::NamedTempFile::new()?);
    node.arg(tools.join("build.mjs"))
        .args([entry, guest.world])
        .args([output.path(), inputs.path()])
        .current_dir(&guest.sources);
    run_silent(&format!("Compiling {}", guest.sources.display()), &mut node, NEEDS)?;
    Ok(Compiled { component: fs::read(output.path())?, inputs: serde_json::from_slice(&fs::read(inputs.path())?)? })
}

pub fn python(guest: &Guest, sdk: &Path) -> Result<Compiled> {
    const NEEDS: &str = "Python 3.10 or later with pip, from https://python.org";
    let (library, output) = (sdk.join("guest-sdk/python"), tempfile::NamedTempFile::new()?);
    let (tools, packages) = (
        sdk.with_file_name("python-tools"),
        sdk.with_file_name("python-packages").join(guest.sources.file_name().unwrap_or_default()),
    );
    let pip = |doing, folder: &Path, pins: &Path| {
        once(folder, pins, || {
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--quiet", "--upgrade", "--disable-pip-version-check", "--requirement"])
                .arg(pins)
                .arg("--target")
                .arg(folder);
            run_silent(doing, pip.env("PIP_ROOT_USER_ACTION", "ignore"), NEEDS)
        })
    };
    pip("Fetching componentize-py into .weir", &tools, &library.join("requirements.txt"))?;
    fs::create_dir_all(&packages)?;
    let requirements = guest.sources.join("requirements.txt");
    if requirements.exists() {
        pip("Fetching the part's packages", &packages, &requirements)?;
    }
    let mut componentize = Command::new("python3");
    componentize
        .args([
            "-c",
            "import componentize_py; componentize_py.script()",
            "--quiet",
            "--world",
            guest.world,
            "--wit-path",
        ])
        .arg(sdk.join("wit"));
    componentize.args(["componentize", "weir_component", "--output"]).arg(output.path()).env("PYTHONPATH", &tools);
    for folder in [&library, &guest.sources, &packages] {
        componentize.arg("--python-path").arg(folder);
    }
    // It would take an active environment's packages along.
    run_silent(&format!("Compiling {}", guest.sources.display()), componentize.env_remove("VIRTUAL_ENV"), NEEDS)?;
    Ok(Compiled { component: fs::read(output.path())?, inputs: Vec::new() })
}
