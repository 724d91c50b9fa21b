//! `weir trace`: prints the event traces of one trace, or of those that have a key.

use std::io::{self, BufWriter, Write};

use anyhow::{Result, bail, ensure};

use super::arguments::TraceOptions;
use super::process::print_notice;
use super::setup;
use crate::admin::traces::{KEY_ADVICE, Search, Trace, TraceQuery};
use crate::config::Config;
use crate::dev::timeline;
use crate::message::TraceId;

pub fn run(config: &Config, TraceOptions { trace, key, limit, since, json }: TraceOptions) -> Result<()> {
    let kafka = setup::connect(config)?;
    // `weir dev` needs no config, so neither does this beside it.
    let default_topic = kafka.default_traces_topic()?;
    let Some(topic) = config.traces.topic.as_deref().or(default_topic) else {
        let problem = "there is no `tracesTopic`; name the hosts' config with -C";
        return Err(config.location("tracesTopic").invalid(problem).into());
    };

    let search = Search { kafka: &kafka, topic, partitions: setup::partition_count(&kafka, topic)?, max_age: since };
    match (trace, key) {
        (Some(query), _) => print_one(&search, &query, json),
        (None, Some(key)) => print_with_key(&search, &key, limit.into(), json),
        (None, None) => bail!("name a trace, or give --key"),
    }
}

fn print_one(search: &Search, query: &TraceQuery, as_json: bool) -> Result<()> {
    let id = search.resolve(query, |_| true)?;
    let traces = read(search, &[id])?;
    ensure!(
        traces[0].count > 0,
        "{} has no event of that trace in that time; try a longer --since, and check that the id is sampled\n{}",
        search.topic,
        query.hint.unwrap_or_default()
    );
    print(&[id], traces, as_json)
}

fn print_with_key(search: &Search, key: &str, limit: usize, as_json: bool) -> Result<()> {
    let matches = search.traces_with_key(key, limit, |_| true)?;
    ensure!(
        !matches.ids.is_empty(),
        "{} has no event with the key {key:?} in that time; try a longer --since\n{KEY_ADVICE}",
        search.topic
    );
    print(&matches.ids, read(search, &matches.ids)?, as_json)?;
    if matches.has_more {
        print_notice(format_args!("weir: earlier traces with this key are left out; --limit {limit} keeps the latest"));
    }
    Ok(())
}

fn read(search: &Search, ids: &[TraceId]) -> Result<Vec<Trace>> {
    let mut traces: Vec<_> = ids.iter().map(|_| Trace::whole()).collect();
    search.visit(ids, |index, event| traces[index].add(event))?;
    Ok(traces)
}

fn print(ids: &[TraceId], traces: Vec<Trace>, as_json: bool) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for (index, (id, trace)) in ids.iter().zip(traces).enumerate() {
        let events = trace.into_events();
        if as_json {
            events.iter().try_for_each(|event| writeln!(out, "{}", event.text))?;
        } else {
            let gap = if index > 0 { "\n" } else { "" };
            write!(out, "{gap}{}", timeline(*id, &events))?;
        }
    }
    Ok(out.flush()?)
}
