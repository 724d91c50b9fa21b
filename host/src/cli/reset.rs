//! `weir reset`: says what it will do, asks, and does it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::on_call_arguments::ResetOptions;
use super::process::{confirm, count_of, print_notice, progress_bar};
use super::setup;
use crate::cluster::{ControlClient, ControlTopic};
use crate::config::Config;
use crate::operations::StoredApplication;
use crate::operations::reset::{self, Move, Plan, Request};

pub fn run(mut config: Config, options: ResetOptions) -> Result<()> {
    let ResetOptions { application: name, to, state, topics, yes, wait, output } = options;
    let kafka = setup::connect_for_transactions(&mut config)?;
    let mut client = ControlClient::connect(&ControlTopic::new(kafka.clone(), &config))?;
    client.require_known(&name)?;

    let bar = progress_bar(format!("reading the positions of {name}"));
    let application = StoredApplication::read(&kafka, &config, &name)?;
    let plan = reset::plan(&application, &client, &Request { target: to, state, topics })?;
    drop(bar);
    confirm(&describe(&plan), yes)?;

    reset::apply(application, &mut client, &plan, wait.timeout, &progress_bar("resetting"))?;
    print_notice(format_args!("{name} is reset, and stays paused until `weir resume {name}`."));
    output.print(&plan)
}

fn describe(Plan { application, moves, cleared, kept, intermediate_topics, .. }: &Plan) -> String {
    let mut by_topic = BTreeMap::<_, Vec<_>>::new();
    moves.iter().for_each(|it| by_topic.entry(&it.topic).or_default().push(it));

    let mut lines = vec![format!("This resets {application}:")];
    for (topic, moves) in by_topic {
        let effects = [(going_back(&moves), "read again"), (going_on(&moves), "skipped, and never processed")];
        let effects = effects.into_iter().filter(|(count, _)| *count > 0);
        let effects =
            Vec::from_iter(effects.map(|(count, what)| format!("{} will be {what}", count_of(count, "offset"))));
        let effects = if effects.is_empty() { "no offset is read again or skipped".into() } else { effects.join("; ") };
        lines.push(format!("  {topic}, {}: {effects}", count_of(moves.len(), "partition")));
    }
    for topic in intermediate_topics {
        lines.push(format!("  {topic} does not move, since {application} writes it too; --topic would move it"));
    }
    if !cleared.is_empty() {
        lines.push(format!(
            "  the state of `{}` is deleted for good, with any open windows and timers",
            cleared.join("`, `")
        ));
    }
    if !kept.is_empty() && going_back(&Vec::from_iter(moves)) > 0 {
        lines.push(format!(
            "  the state of `{}` gets those records a second time; a closed window finds them late",
            kept.join("`, `")
        ));
    }
    lines.join("\n")
}

fn going_back(moves: &[&Move]) -> i64 {
    moves.iter().filter_map(|it| Some((it.from? - it.to).max(0))).sum()
}

fn going_on(moves: &[&Move]) -> i64 {
    moves.iter().map(|it| (it.to - it.from.unwrap_or(it.first_offset)).max(0)).sum()
}
