//! Compiles a JavaScript or TypeScript guest with the SDK's `build.mjs`, which calls componentize-js.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::NamedTempFile;

use super::command::{install_if_outdated, run_with_spinner};
use super::compiled::Compiled;

const INSTALL_HINT: &str = "Node.js 20 or later, from https://nodejs.org";

pub fn compile(source_folder: &Path, entry_file: &str, world: &str, sdk_folder: &Path) -> Result<Compiled> {
    let javascript_sdk = sdk_folder.join("guest-sdk/js");
    let component_file = NamedTempFile::new()?;

    let sdk_packages = javascript_sdk.join("package-lock.json");
    install_if_outdated(&javascript_sdk.join("node_modules"), &sdk_packages, || {
        run_npm("Fetching componentize-js into .weir", &javascript_sdk, "ci")
    })?;
    // npm is always asked, since the lock file may have changed too. It fetches nothing that is there already.
    if source_folder.join("package.json").exists() {
        run_npm("Fetching the part's packages", source_folder, "install")?;
    }

    // The script writes a JSON list of the files that it bundled here.
    let inputs_file = NamedTempFile::new()?;
    let mut node = Command::new("node");
    node.arg(javascript_sdk.join("build.mjs"));
    node.args([entry_file, world]);
    node.args([component_file.path(), inputs_file.path()]);
    node.current_dir(source_folder);
    run_with_spinner(&format!("Compiling {}", source_folder.display()), &mut node, INSTALL_HINT)?;

    let component = fs::read(component_file.path())?;
    let mut inputs: Vec<PathBuf> = serde_json::from_slice(&fs::read(inputs_file.path())?)?;
    // npm may write it during the build, so it counts as it is afterwards.
    inputs.push("package-lock.json".into());
    Ok(Compiled { component, inputs })
}

fn run_npm(activity: &str, folder: &Path, subcommand: &str) -> Result<()> {
    let mut npm = Command::new("npm");
    npm.args([subcommand, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]);
    npm.current_dir(folder);
    run_with_spinner(activity, &mut npm, INSTALL_HINT)
}
