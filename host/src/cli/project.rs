//! `weir new`, `build` and `test`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::tell;
use crate::config::Config;
use crate::document::Location;
use crate::manifest::{self, Disk};
use crate::project::{self, Built, PartKind, Template, test};
use crate::sandbox::Sandbox;
use crate::telemetry::printable;

pub fn new(folder: &Path, template: Template, kind: PartKind) -> Result<()> {
    let files = project::create(folder, template, kind)?;
    let shown = folder.display().to_string();
    let is_plain = shown.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte));
    let quoted = if is_plain { shown.clone() } else { format!("'{}'", shown.replace('\'', r"'\''")) };
    let build = if template == Template::Jq { "" } else { "  weir build\n" };
    tell(format_args!(
        "{} has:\n  {}\nNext:\n  cd {}\n{build}  weir test\n  weir dev .",
        printable(&shown),
        files.join("\n  "),
        printable(&quoted)
    ));
    Ok(())
}

pub fn build(config: &Config, paths: &[PathBuf]) -> Result<()> {
    for manifest in super::manifests(paths)? {
        let guests = project::guests(&manifest, config)?;
        if guests.is_empty() {
            tell(format_args!("{} has nothing to build.", manifest.display()));
        }
        for guest in guests {
            tell(guest.build()?.describe(&guest));
        }
    }
    Ok(())
}

pub fn test(config: Config, paths: &[PathBuf]) -> Result<()> {
    let sandbox = Sandbox::new(&config.data_directory, super::telemetry(&config).runtime_logger())?;
    let (config, mut out) = (test::configure(config), std::io::stdout());
    let (mut passed, mut failed) = (0, 0);
    for manifest in super::manifests(paths)? {
        let cases = test::cases(&manifest)?;
        // A component that was never built is for the manifest to report.
        for guest in project::guests(&manifest, &config)?.iter().filter(|guest| guest.component.exists()) {
            if let built @ Built::Changed(_) = guest.refresh()? {
                tell(built.describe(guest));
            }
        }
        let application = manifest::load(&manifest, &Disk, &config)?;
        if cases.is_empty() {
            tell(format_args!("{} has no test case.", application.name));
        }
        for folder in cases {
            let problems = test::run(&folder, application.clone(), &config, &sandbox)?;
            writeln!(
                out,
                "{} {}",
                if problems.is_some() { "FAILED" } else { "passed" },
                printable(&folder.display().to_string())
            )?;
            problems
                .iter()
                .flat_map(|text| text.lines())
                .try_for_each(|line| writeln!(out, "  {}", printable(&application.secrets.mask(line))))?;
            *(if problems.is_some() { &mut failed } else { &mut passed }) += 1;
        }
    }
    if passed + failed == 0 {
        return Err(Location::whole(&paths[0])
            .invalid("there is nothing to test; put messages in test/topics/from/<topic>/ and test/topics/to/<topic>/")
            .into());
    }
    ensure!(failed == 0, "{failed} of {} cases failed; mend the part, or what the case expects", passed + failed);
    Ok(())
}
