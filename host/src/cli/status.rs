//! `weir status`: prints the cluster's instances and applications.

use std::io::Write;

use anyhow::Result;

use super::process::print_notice;
use super::setup;
use crate::cluster::{ApplicationOverview, ControlTopic, InstanceOverview, Overview};
use crate::config::Config;
use crate::dev::table;

pub fn run(config: &Config, as_json: bool) -> Result<()> {
    let state = ControlTopic::new(setup::connect(config)?, config).snapshot()?;
    let overview = Overview::of(&state);
    let mut out = std::io::stdout();
    if as_json {
        writeln!(out, "{}", serde_json::to_string_pretty(&overview)?)?;
        return Ok(());
    }

    let Overview { leader, instances, applications } = overview;
    if instances.is_empty() {
        print_notice(format_args!("No instance of {} is live; start one with `weir run`.", config.prefix()));
    } else {
        writeln!(out, "{}", instances_table(instances, leader.as_deref()))?;
    }
    let further_tables = [pause_table(&applications), times_table(&applications), debug_table(&applications)];
    if !applications.is_empty() {
        write!(out, "{}", applications_table(applications))?;
    }
    for table in further_tables.into_iter().flatten() {
        write!(out, "\n{table}")?;
    }
    Ok(())
}

fn instances_table(instances: Vec<InstanceOverview>, leader: Option<&str>) -> String {
    let mut rows = vec![["INSTANCE", "ROLE", "WEIR", "RUNS", "LAST HEARD"].map(String::from)];
    for instance in instances {
        let role = if leader == Some(instance.id.as_str()) { "leader" } else { "member" };
        rows.push([instance.id, role.into(), instance.version, instance.runs.into(), instance.last_heard]);
    }
    table(&rows)
}

fn applications_table(applications: Vec<ApplicationOverview>) -> String {
    let has_teams = applications.iter().any(|application| application.team.is_some());
    let mut rows = vec![
        ["TEAM", "APPLICATION", "VERSION", "REVISION", "STATE", "INSTANCES", "LAG", "LAST ERROR"].map(String::from),
    ];
    for application in applications {
        let lag = match application.lag {
            Some(lag) => lag.to_string(),
            None => "-".into(),
        };
        rows.push([
            application.team.unwrap_or("-".into()),
            application.name,
            application.version,
            application.revision.to_string(),
            application.state,
            application.instances.to_string(),
            lag,
            application.last_error.unwrap_or_default(),
        ]);
    }
    if has_teams { table(&rows) } else { table(&Vec::from_iter(rows.into_iter().map(|[_, rest @ ..]| rest))) }
}

/// Gives none if no application is paused.
fn pause_table(applications: &[ApplicationOverview]) -> Option<String> {
    let mut rows = vec![["PAUSED", "HOW"].map(String::from)];
    rows.extend(applications.iter().filter_map(|it| Some([it.name.clone(), it.paused.clone()?])));
    (rows.len() > 1).then(|| table(&rows))
}

/// Gives none if no application is debugged.
fn debug_table(applications: &[ApplicationOverview]) -> Option<String> {
    let mut rows = vec![["DEBUGGED", "LOG", "SAMPLE", "UNTIL"].map(String::from)];
    for application in applications {
        let Some(debug) = &application.debug else { continue };
        let sample = debug.sample_percentage.map_or("-".into(), |percentage| format!("{percentage}%"));
        rows.push([
            application.name.clone(),
            debug.log_level.clone().unwrap_or("-".into()),
            sample,
            debug.until.clone(),
        ]);
    }
    (rows.len() > 1).then(|| table(&rows))
}

/// Gives none if no part has a time.
fn times_table(applications: &[ApplicationOverview]) -> Option<String> {
    let mut rows = vec![["APPLICATION", "PART", "TIME LAG", "HELD BACK BY"].map(String::from)];
    for application in applications {
        for lag in &application.time_lags {
            let seconds = jiff::SignedDuration::from_secs((lag.lag_millis / 1000) as i64);
            let held_back_by = lag.held_back_by.as_ref().map_or("nothing: all are idle".into(), ToString::to_string);
            rows.push([application.name.clone(), lag.part.clone(), format!("{seconds:#}"), held_back_by]);
        }
    }
    (rows.len() > 1).then(|| table(&rows))
}
