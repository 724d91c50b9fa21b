//! `weir trace`.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::admin::traces::{self, Trace};
use crate::config::Config;
use crate::message::Corr;

pub fn run(config: &Config, corr: Corr, since: Duration, as_json: bool) -> Result<()> {
    let kafka = super::connect(config)?;
    // `weir dev` needs no config, so neither does this beside it.
    let topic = config.traces.topic.as_deref().or(kafka.default_traces_topic()?);
    let topic = topic.ok_or_else(|| {
        config.location("tracesTopic").invalid("there is no `tracesTopic`; name the hosts' config with -C")
    })?;
    let (partitions, mut trace) = (super::records::partition_count(&kafka, topic)?, Trace::whole());
    traces::visit(&kafka, topic, partitions, corr, since, |event| trace.add(event))?;
    let events = trace.into_events();
    let id = String::from_utf8_lossy(&corr.lower_case()).into_owned();
    ensure!(
        !events.is_empty(),
        "{topic} has no event of {id} in that time; try a longer --since, and check that the id is sampled"
    );
    let text = match as_json {
        true => events.iter().map(|event| format!("{}\n", event.text)).collect(),
        false => crate::dev::timeline(&id, &events),
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
