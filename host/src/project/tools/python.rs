//! Compiles a Python guest with componentize-py.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tempfile::NamedTempFile;

use super::command::{install_if_outdated, run_with_spinner};
use super::compiled::Compiled;

const INSTALL_HINT: &str = "Python 3.10 or later with pip, from https://python.org";

pub fn compile(source_folder: &Path, world: &str, sdk_folder: &Path) -> Result<Compiled> {
    let python_sdk = sdk_folder.join("guest-sdk/python");
    let component_file = NamedTempFile::new()?;

    let tools_folder = sdk_folder.with_file_name("python-tools");
    pip_install("Fetching componentize-py into .weir", &python_sdk.join("requirements.txt"), &tools_folder)?;

    let guest_name = source_folder.file_name().unwrap_or_default();
    let packages_folder = sdk_folder.with_file_name("python-packages").join(guest_name);
    fs::create_dir_all(&packages_folder)?;
    let guest_requirements = source_folder.join("requirements.txt");
    if guest_requirements.exists() {
        pip_install("Fetching the part's packages", &guest_requirements, &packages_folder)?;
    }

    let mut componentize = Command::new("python3");
    componentize.args(["-c", "import componentize_py; componentize_py.script()", "--quiet"]);
    componentize.args(["--world", world]);
    componentize.arg("--wit-path").arg(sdk_folder.join("wit"));
    componentize.args(["componentize", "weir_component"]);
    componentize.arg("--output").arg(component_file.path());
    for folder in [&python_sdk, source_folder, &packages_folder] {
        componentize.arg("--python-path").arg(folder);
    }
    componentize.env("PYTHONPATH", &tools_folder);
    // componentize-py would put the packages of an active virtual environment into the component.
    componentize.env_remove("VIRTUAL_ENV");
    run_with_spinner(&format!("Compiling {}", source_folder.display()), &mut componentize, INSTALL_HINT)?;

    Ok(Compiled { component: fs::read(component_file.path())?, inputs: Vec::new() })
}

/// Installs the packages of a requirements file into `folder`, unless they are there already.
fn pip_install(activity: &str, requirements: &Path, folder: &Path) -> Result<()> {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--upgrade", "--disable-pip-version-check"]);
    pip.arg("--requirement").arg(requirements);
    pip.arg("--target").arg(folder);
    pip.env("PIP_ROOT_USER_ACTION", "ignore");
    install_if_outdated(folder, requirements, || run_with_spinner(activity, &mut pip, INSTALL_HINT))
}
