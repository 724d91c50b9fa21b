//! `weir history`: prints a deployed application's revisions.

use std::io::Write;

use anyhow::Result;

use super::on_call_arguments::OutputOptions;
use super::setup;
use crate::cluster::RevisionOverview;
use crate::config::Config;
use crate::dev::table;

const SHOWN_DIGEST_DIGITS: usize = 12;

pub fn run(config: &Config, application: &str, output: OutputOptions) -> Result<()> {
    let client = setup::control_client(config)?;
    client.require_deployments(application)?;
    let revisions = client.state.revisions_of(application);
    if output.json {
        return output.print(&revisions);
    }

    let mut rows =
        vec![["REVISION", "TIME", "ACTION", "VERSION", "DIGEST", "USER", "MACHINE", "CAUSE"].map(String::from)];
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    for RevisionOverview { revision, action, time, user, machine, version, digest, cause, .. } in revisions {
        rows.push([
            revision.to_string(),
            time,
            format!("{action:?}").to_lowercase(),
            or_dash(version),
            or_dash(digest.map(|digest| digest.chars().take(SHOWN_DIGEST_DIGITS).collect())),
            or_dash(user),
            or_dash(machine),
            cause.unwrap_or_default(),
        ]);
    }
    Ok(write!(std::io::stdout(), "{}", table(&rows))?)
}
