//! `weir produce` and `weir consume`.

use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::arguments::{Consume, Produce, WireFormat};
use super::json_lines::{JsonLines, Line};
use crate::config::Config;
use crate::kafka::Kafka;
use crate::message::{Body, Incoming, Outgoing, Partition, Record, TopicId, json, object};
use crate::message::{Codec, Format};

pub fn partition_count(kafka: &Kafka, topic: &str) -> Result<i32> {
    kafka
        .partition_count(topic)?
        .with_context(|| format!("the topic {topic} does not exist; check its name, or create it"))
}

pub fn produce(config: &Config, Produce { topic, key, format }: Produce) -> Result<()> {
    let format = format.map_or(config.serialisation, |format| {
        if let WireFormat::Json = format { Format::Json } else { Format::CborGzip }
    });
    let (kafka, bounds) = (super::connect(config)?, config.limits.message());
    partition_count(&kafka, &topic)?;
    let mut sink = kafka.sink(&[&topic], bounds.size + (1 << 20), None)?;
    let codec = Codec::new(format, bounds);
    let to_outgoing = |line: Line| -> Result<Outgoing> {
        let message = line.message?;
        let key = key.find(message.bytes()).map(|value| object::as_text(value).into_owned().into());
        let record = Record { key, value: Some(codec.encode(message.bytes())?), ..Record::default() };
        Ok(Outgoing { topic: TopicId(0), partition: None, record })
    };
    let mut lines = JsonLines::new(std::io::stdin().lock(), bounds)?;
    let mut sent = 0;
    while let Some(line) = lines.next_line()? {
        let number = line.number;
        match to_outgoing(line) {
            Ok(outgoing) => {
                sink.send(&outgoing).with_context(|| format!("line {number} or one before it is not written"))?
            }
            Err(error) => {
                sink.flush()?;
                bail!("line {number} is {error}\nThe {sent} records before it were written, and none after.");
            }
        }
        sent += 1;
    }
    sink.flush().context("not every record is written")?;
    Ok(())
}

pub fn consume(config: &Config, Consume { topic, follow, count, envelope }: Consume) -> Result<()> {
    let kafka = super::connect(config)?;
    let offset_ranges: Vec<_> =
        (0..).zip(kafka.offset_ranges(&topic, 0..partition_count(&kafka, &topic)?, None)?).collect();
    let (mut out, mut left) = (BufWriter::new(std::io::stdout().lock()), count.unwrap_or(usize::MAX));
    let mut print = |out: &mut BufWriter<_>, partition, incoming| -> ControlFlow<std::io::Result<()>> {
        if let Some(line) = line(config, partition, &incoming, envelope).filter(|_| left > 0) {
            left -= 1;
            if let Err(error) = writeln!(out, "{line}") {
                return ControlFlow::Break(Err(error));
            }
        }
        if left == 0 { ControlFlow::Break(Ok(())) } else { ControlFlow::Continue(()) }
    };
    let mut ended = Ok(());
    if follow || count.is_some_and(|count| count > 0) {
        let mut reader = kafka.reader(vec![topic.into()], true)?;
        reader.go_to(
            &offset_ranges
                .iter()
                .map(|(number, extent)| (Partition { topic: TopicId(0), number: *number }, extent.start))
                .collect::<Vec<_>>(),
        )?;
        ended = loop {
            let batches = reader.poll(Duration::from_millis(500))?.into_iter();
            let mut records =
                batches.flat_map(|batch| batch.records.into_iter().map(move |record| (batch.partition.number, record)));
            if let ControlFlow::Break(ended) =
                records.try_for_each(|(partition, record)| print(&mut out, partition, record))
            {
                break ended;
            }
            out.flush()?;
        };
    } else {
        kafka.scan(&topic, &offset_ranges, |partition, record| {
            print(&mut out, partition, record).map_break(|outcome| ended = outcome)
        })?;
    }
    Ok(ended.and_then(|()| out.flush())?)
}

/// A tombstone is `null`. Without an envelope, a value that is no message is only reported.
fn line(config: &Config, partition: i32, Incoming { offset, record }: &Incoming, envelope: bool) -> Option<String> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (value, error) = match Codec::new(config.serialisation, config.limits.message()).decode(record.value.as_ref()) {
        Body::Object(message) => (json::compact(message.bytes()), None),
        Body::Tombstone => ("null".into(), None),
        Body::Undecodable(cause) => (json!(record.value.as_deref().map(text)).to_string(), Some(cause.to_string())),
    };
    if !envelope {
        error.as_ref().inspect(|cause| {
            super::tell(format_args!(
                "weir: the value at partition {partition}, offset {offset} is {cause}; --envelope shows it"
            ))
        });
        return error.is_none().then_some(value);
    }
    let headers: Vec<_> = record.headers.iter().map(|(name, value)| (text(name), value.map(text))).collect();
    let around = json!({"partition": partition, "offset": offset, "timestamp": record.timestamp, "key": record.key.as_deref().map(text), "headers": headers});
    let (around, error) = (around.to_string(), error.as_deref().map(object::quote));
    let mut fields = object::Object::parse(around.as_bytes());
    error.iter().fold(fields.set("value", value.as_bytes()), |fields, error| fields.set("error", error));
    Some(text(&fields.write()))
}
