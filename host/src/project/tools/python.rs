//! Compiles a Python guest with the SDK's `build.py`, which runs componentize-py.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::command::{install_if_outdated, run_with_spinner};
use super::compiled::Compiled;
use crate::project::sources;

const INSTALL_HINT: &str = "Python 3.10 or later with pip, from https://python.org";

pub fn compile(source_folder: &Path, world: &str, sdk_folder: &Path) -> Result<Compiled> {
    let python_sdk = sdk_folder.join("guest-sdk/python");
    let component_file = NamedTempFile::new()?;

    let tools_folder = sdk_folder.with_file_name("python-tools");
    pip_install("Fetching componentize-py into .weir", &python_sdk.join("requirements.txt"), &tools_folder)?;

    let guest_name = source_folder.file_name().unwrap_or_default();
    let packages_folder = sdk_folder.with_file_name("python-packages").join(guest_name);
    let guest_requirements = source_folder.join("requirements.txt");
    if guest_requirements.exists() {
        pip_install("Fetching the part's packages", &guest_requirements, &packages_folder)?;
    } else {
        make_empty(&packages_folder)?;
    }

    let file_list = write_file_list(source_folder)?;
    let mut build = Command::new("python3");
    build.arg(python_sdk.join("build.py")).arg(world);
    build.args([source_folder, file_list.path(), &packages_folder, component_file.path()]);
    build.env("PYTHONPATH", &tools_folder);
    run_with_spinner(&format!("Compiling {}", source_folder.display()), &mut build, INSTALL_HINT)?;

    Ok(Compiled { component: fs::read(component_file.path())?, inputs: Vec::new() })
}

/// Lists the files to pack, as JSON. They are the ones whose change makes the component stale.
fn write_file_list(source_folder: &Path) -> Result<NamedTempFile> {
    let files = sources::list(source_folder);
    let paths: Vec<_> = files.iter().map(|file| file.path.strip_prefix(source_folder)).collect::<Result<_, _>>()?;
    let file_list = NamedTempFile::new()?;
    serde_json::to_writer(&file_list, &paths)
        .with_context(|| format!("cannot list the files in {}", source_folder.display()))?;
    Ok(file_list)
}

/// Makes the packages of a requirements file the only content of `folder`, unless they are already.
fn pip_install(activity: &str, requirements: &Path, folder: &Path) -> Result<()> {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]);
    // The conflicts would be with the packages on this machine, which a guest never sees.
    pip.arg("--no-warn-conflicts");
    pip.arg("--requirement").arg(requirements);
    pip.arg("--target").arg(folder);
    pip.env("PIP_ROOT_USER_ACTION", "ignore");
    install_if_outdated(folder, requirements, || {
        make_empty(folder)?;
        run_with_spinner(activity, &mut pip, INSTALL_HINT)
    })
}

/// A package that is no longer listed must not stay in the component.
fn make_empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}
