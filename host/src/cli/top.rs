//! `weir top`: prints what the cluster's teams, applications and parts use.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use indicatif::HumanBytes;

use super::arguments::TopOptions;
use super::setup;
use crate::cluster::{ControlTopic, TeamUsage, Usage, usage_by_team};
use crate::config::Config;
use crate::dev::table;

const REFRESH_INTERVAL: Duration = Duration::from_secs(2);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

pub fn run(config: &Config, options: &TopOptions) -> Result<()> {
    let mut follower = ControlTopic::new(setup::connect(config)?, config).follow()?;
    let mut out = std::io::stdout();
    let refreshes = out.is_terminal() && !options.once && !options.json;
    loop {
        let teams = follower.as_ref().map(|follower| usage_by_team(&follower.state)).unwrap_or_default();
        let text = if options.json { serde_json::to_string_pretty(&teams)? + "\n" } else { usage_table(&teams) };
        match &mut follower {
            Some(follower) if refreshes => {
                write!(out, "{CLEAR_SCREEN}{text}")?;
                follower.read_for(REFRESH_INTERVAL)?;
            }
            _ => return Ok(write!(out, "{text}")?),
        }
    }
}

/// Each level is indented below the one before, and has its busiest first.
fn usage_table(teams: &[TeamUsage]) -> String {
    let has_teams = teams.iter().any(|team| team.team.is_some());
    let heading = if has_teams { "TEAM, APPLICATION, PART" } else { "APPLICATION, PART" };
    let mut rows = vec![[heading, "IN/S", "OUT/S", "LAG", "CPU", "MEMORY", "STATE"].map(String::from)];

    let indent = if has_teams { "  " } else { "" };
    for team in teams {
        if has_teams {
            rows.push(row(team.team.clone().unwrap_or("(operator)".into()), &team.usage, Some(team.lag)));
        }
        for (name, application) in busiest_first(&team.applications, |application| &application.usage) {
            rows.push(row(format!("{indent}{name}"), &application.usage, application.lag));
            for (name, usage) in busiest_first(&application.parts, |usage| usage) {
                rows.push(row(format!("{indent}  {name}"), usage, None));
            }
        }
    }
    table(&rows)
}

fn busiest_first<'a, T>(
    by_name: impl IntoIterator<Item = (&'a String, &'a T)>,
    usage: fn(&T) -> &Usage,
) -> Vec<(&'a String, &'a T)> {
    let mut sorted = Vec::from_iter(by_name);
    sorted.sort_by(|(_, a), (_, b)| usage(b).cpu.total_cmp(&usage(a).cpu));
    sorted
}

fn row(name: String, usage: &Usage, lag: Option<u64>) -> [String; 7] {
    let size = |bytes| if bytes == 0 { "-".into() } else { HumanBytes(bytes).to_string() };
    [
        name,
        format!("{:.1}", usage.in_rate),
        format!("{:.1}", usage.out_rate),
        lag.map_or("-".into(), |lag| lag.to_string()),
        format!("{:.3}", usage.cpu),
        size(usage.memory),
        size(usage.state),
    ]
}
