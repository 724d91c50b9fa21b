//! `weir new`, `build` and `test`: the commands of someone who writes an application.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::process::print_notice;
use super::setup;
use crate::config::{Config, Secrets};
use crate::document::Location;
use crate::manifest::{self, Disk};
use crate::project::{self, Built, PartKind, Template, test};
use crate::sandbox::Sandbox;
use crate::telemetry::printable;

pub fn new(folder: &Path, template: Template, kind: PartKind) -> Result<()> {
    let files = project::create(folder, template, kind)?;

    let folder = folder.display().to_string();
    let build_step = if template == Template::Jq { "" } else { "  weir build\n" };
    print_notice(format_args!(
        "{} has:\n  {}\nNext:\n  cd {}\n{build_step}  weir test\n  weir dev .",
        printable(&folder),
        files.join("\n  "),
        printable(&shell_quoted(&folder))
    ));
    Ok(())
}

/// Adds quotes only where a shell needs them.
fn shell_quoted(path: &str) -> String {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte));
    if is_plain { path.to_owned() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

pub fn build(config: &Config, paths: &[PathBuf]) -> Result<()> {
    for manifest_path in setup::find_manifests(paths)? {
        let guests = project::guests(&manifest_path, config)?;
        if guests.is_empty() {
            print_notice(format_args!("{} has nothing to build.", manifest_path.display()));
        }
        for guest in guests {
            let built = guest.build()?;
            print_notice(built.describe(&guest));
        }
    }
    Ok(())
}

/// How many test cases have run, and how many of those have failed.
#[derive(Default)]
struct CaseCounts {
    total: usize,
    failed: usize,
}

pub fn test(config: Config, paths: &[PathBuf]) -> Result<()> {
    let sandbox = Sandbox::new(&config.data_directory, setup::telemetry(&config).runtime_logger())?;
    let config = test::configure(config);

    let mut counts = CaseCounts::default();
    for manifest_path in setup::find_manifests(paths)? {
        test_application(&manifest_path, &config, &sandbox, &mut counts)?;
    }

    let CaseCounts { total, failed } = counts;
    if total == 0 {
        let problem = "there is nothing to test; put messages in test/topics/from/<topic>/ and test/topics/to/<topic>/";
        return Err(Location::whole(&paths[0]).invalid(problem).into());
    }
    ensure!(failed == 0, "{failed} of {total} cases failed; mend the part, or what the case expects");
    Ok(())
}

fn test_application(manifest_path: &Path, config: &Config, sandbox: &Sandbox, counts: &mut CaseCounts) -> Result<()> {
    let cases = test::cases(manifest_path)?;
    rebuild_stale_guests(manifest_path, config)?;
    let manifest = manifest::load(manifest_path, &Disk, config)?;
    if cases.is_empty() {
        print_notice(format_args!("{} has no test case.", manifest.name));
    }

    for case in cases {
        let problems = test::run(&case, manifest.clone(), config, sandbox)?;
        print_case(&case, problems.as_deref(), &manifest.secrets)?;
        counts.total += 1;
        if problems.is_some() {
            counts.failed += 1;
        }
    }
    Ok(())
}

fn rebuild_stale_guests(manifest_path: &Path, config: &Config) -> Result<()> {
    for guest in project::guests(manifest_path, config)? {
        // A component that was never built is for the manifest to report.
        if !guest.component.exists() {
            continue;
        }
        let built = guest.refresh()?;
        if matches!(built, Built::Changed(_)) {
            print_notice(built.describe(&guest));
        }
    }
    Ok(())
}

fn print_case(folder: &Path, problems: Option<&str>, secrets: &Secrets) -> io::Result<()> {
    let mut out = io::stdout();
    let outcome = if problems.is_some() { "FAILED" } else { "passed" };
    writeln!(out, "{outcome} {}", printable(&folder.display().to_string()))?;
    for line in problems.unwrap_or_default().lines() {
        writeln!(out, "  {}", printable(&secrets.mask(line)))?;
    }
    Ok(())
}
