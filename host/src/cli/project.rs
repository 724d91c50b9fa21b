//! `weir new`, `build` and `test`: the commands of someone who writes an application.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::arguments::TestOptions;
use super::process::print_notice;
use super::setup;
use crate::config::{Config, Secrets};
use crate::document::{Location, suggestion};
use crate::manifest::{self, Disk, ManifestPath};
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
    for manifest_path in setup::find_applications(paths, config)? {
        let guests = project::guests(&manifest_path, config)?;
        if guests.is_empty() {
            print_notice(format_args!("{} has nothing to build.", manifest_path.file.display()));
        }
        for guest in guests {
            let built = guest.build()?;
            print_notice(built.describe(&guest));
        }
    }
    Ok(())
}

/// A manifest, and the folders of those of its cases that are to run.
struct Suite {
    manifest_path: ManifestPath,
    /// The folder under which its cases are.
    folder: PathBuf,
    cases: Vec<PathBuf>,
}

pub fn test(config: Config, options: &TestOptions) -> Result<()> {
    let sandbox = Sandbox::configured(&config, setup::telemetry(&config).runtime_logger())?;
    let config = test::configure(config);

    let mut suites = Vec::new();
    let applications = setup::find_applications(&options.paths, &config)?;
    for manifest_path in &applications {
        let folder = test::folder_of_cases(manifest_path, &applications, &config)?;
        suites.push(Suite { cases: test::cases(&folder)?, folder, manifest_path: manifest_path.clone() });
    }
    if let Some(name) = &options.case {
        keep_only_case(&mut suites, name, &options.paths[0])?;
    }

    let mut failed = 0;
    for suite in &suites {
        failed += run_suite(suite, options.update, &config, &sandbox)?;
    }

    let total: usize = suites.iter().map(|suite| suite.cases.len()).sum();
    if total == 0 {
        let problem = "there is nothing to test; put messages in test/topics/from/<topic>/ and \
                       test/topics/to/<topic>/, or write test/script.yaml";
        return Err(Location::whole(&options.paths[0]).invalid(problem).into());
    }
    ensure!(failed == 0, "{failed} of {total} cases failed; mend the part, or what the case expects");
    Ok(())
}

/// `name` is a case's path under `test`, or any path to its folder. An error points at `searched`.
fn keep_only_case(suites: &mut Vec<Suite>, name: &Path, searched: &Path) -> Result<()> {
    let real_path = name.canonicalize().ok();
    let mut known_names = BTreeSet::new();
    suites.retain_mut(|Suite { folder, cases, .. }| {
        cases.retain(|case| {
            let case_name = test::case_name(case, folder);
            known_names.insert(case_name.display().to_string());
            case_name == name || (real_path.is_some() && case.canonicalize().ok() == real_path)
        });
        !cases.is_empty()
    });
    if !suites.is_empty() || known_names.is_empty() {
        return Ok(());
    }

    let name = name.display().to_string();
    let advice = suggestion(&name, known_names.iter().map(String::as_str))
        .unwrap_or_else(|| format!("; write one of {}", Vec::from_iter(known_names).join(", ")));
    Err(Location::whole(searched).invalid(format_args!("no case is named `{name}`{advice}")).into())
}

/// Returns how many cases have failed. One that is updated runs again, which shows what an update cannot mend.
fn run_suite(
    Suite { manifest_path, cases, .. }: &Suite,
    update: bool,
    config: &Config,
    sandbox: &Sandbox,
) -> Result<usize> {
    rebuild_stale_guests(manifest_path, config)?;
    let manifest = manifest::load(manifest_path, &Disk, config)?;
    if cases.is_empty() {
        print_notice(format_args!("{} has no test case.", manifest.name));
    }

    let mut failed = 0;
    for case in cases {
        let notes = if update { test::update(case, manifest.clone(), config, sandbox)? } else { Vec::new() };
        let problems = test::run(case, manifest.clone(), config, sandbox)?;
        print_case(case, &notes, problems.as_deref(), &manifest.secrets)?;
        failed += usize::from(problems.is_some());
    }
    Ok(failed)
}

fn rebuild_stale_guests(manifest_path: &ManifestPath, config: &Config) -> Result<()> {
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

fn print_case(folder: &Path, notes: &[String], problems: Option<&str>, secrets: &Secrets) -> io::Result<()> {
    let mut out = io::stdout();
    let outcome = if problems.is_some() { "FAILED" } else { "passed" };
    writeln!(out, "{outcome} {}", printable(&folder.display().to_string()))?;
    for line in notes.iter().map(String::as_str).chain(problems.unwrap_or_default().lines()) {
        writeln!(out, "  {}", printable(&secrets.mask(line)))?;
    }
    Ok(())
}
