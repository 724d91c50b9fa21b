//! Starts a tool as a child process, and explains its failure.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use crate::project::write::write_if_changed;

const SPINNER_INTERVAL: Duration = Duration::from_millis(100);

/// Runs a tool and returns its standard output. `install_hint` says where to get the tool if it is missing.
pub fn run(command: &mut Command, install_hint: &str) -> Result<Vec<u8>> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = match command.stdin(Stdio::null()).stderr(Stdio::inherit()).output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("there is no `{name}` on the PATH; install {install_hint}")
        }
        result => result.with_context(|| format!("cannot run `{name}`"))?,
    };
    ensure!(output.status.success(), "`{name}` failed; mend what it says above, and build again");
    Ok(output.stdout)
}

/// Runs a tool that prints nothing while it works, and shows `activity` meanwhile.
pub fn run_with_spinner(activity: &str, command: &mut Command, install_hint: &str) -> Result<()> {
    let spinner = ProgressBar::new_spinner().with_message(format!("{activity}…"));
    // The spinner is hidden when standard error is not a terminal.
    if spinner.is_hidden() {
        let _ = writeln!(io::stderr(), "{activity}…");
    }
    spinner.enable_steady_tick(SPINNER_INTERVAL);
    let result = run(command, install_hint);
    spinner.finish_and_clear();
    result?;
    Ok(())
}

/// Calls `install`, unless it has filled `folder` before while the file `package_list` had the same content.
pub fn install_if_outdated(folder: &Path, package_list: &Path, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let wanted = fs::read(package_list)?;
    let installed_list = folder.join(".weir-installed");
    if fs::read(&installed_list).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    install()?;
    write_if_changed(&installed_list, &wanted)?;
    Ok(())
}
