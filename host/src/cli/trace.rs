//! `weir trace`: prints the event traces of one correlation id.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::setup;
use crate::admin::traces::{self, Trace};
use crate::config::Config;
use crate::dev::timeline;
use crate::message::Corr;

pub fn run(config: &Config, corr: Corr, since: Duration, as_json: bool) -> Result<()> {
    let kafka = setup::connect(config)?;
    // `weir dev` needs no config, so neither does this beside it.
    let default_topic = kafka.default_traces_topic()?;
    let Some(topic) = config.traces.topic.as_deref().or(default_topic) else {
        let problem = "there is no `tracesTopic`; name the hosts' config with -C";
        return Err(config.location("tracesTopic").invalid(problem).into());
    };

    let partitions = setup::partition_count(&kafka, topic)?;
    let mut trace = Trace::whole();
    traces::visit(&kafka, topic, partitions, corr, since, |event| trace.add(event))?;
    let events = trace.into_events();

    let id = String::from_utf8_lossy(&corr.lower_case()).into_owned();
    ensure!(
        !events.is_empty(),
        "{topic} has no event of {id} in that time; try a longer --since, and check that the id is sampled"
    );
    let text =
        if as_json { events.iter().map(|event| format!("{}\n", event.text)).collect() } else { timeline(&id, &events) };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
