//! `weir consume`: prints a topic's committed records as JSON lines.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::ops::{ControlFlow, Range};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::arguments::ConsumeOptions;
use super::process::print_notice;
use super::record_text::{RecordText, Shown};
use super::setup;
use crate::config::Config;
use crate::kafka::Kafka;
use crate::message::{Incoming, Partition, TopicId, object};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A partition's number, and the offsets that it had when the command began.
type PartitionRange = (i32, Range<i64>);

pub fn run(config: &Config, ConsumeOptions { topic, follow, count, envelope, format }: ConsumeOptions) -> Result<()> {
    let text = RecordText::new(format, &topic, config)?;
    let kafka = setup::connect(config)?;
    let partitions = 0..setup::partition_count(&kafka, &topic)?;
    let ranges: Vec<PartitionRange> = (0..).zip(kafka.offset_ranges(&topic, partitions, None)?).collect();

    let mut printer = Printer {
        out: BufWriter::new(io::stdout().lock()),
        text,
        with_envelope: envelope,
        remaining: count.unwrap_or(usize::MAX),
    };
    let waits_for_more = follow || count.is_some_and(|count| count > 0);
    if waits_for_more {
        print_until_done(&kafka, &topic, &ranges, &mut printer)?;
    } else {
        print_existing(&kafka, &topic, &ranges, &mut printer)?;
    }
    Ok(printer.out.flush()?)
}

/// Prints from the topic's start, and waits for more at its end.
fn print_until_done(kafka: &Kafka, topic: &str, ranges: &[PartitionRange], printer: &mut Printer) -> Result<()> {
    let mut reader = kafka.tail_reader(topic)?;
    let starts =
        ranges.iter().map(|(number, offsets)| (Partition { topic: TopicId(0), number: *number }, offsets.start));
    reader.assign(&starts.collect::<Vec<_>>())?;

    loop {
        for batch in reader.poll(POLL_INTERVAL)? {
            for incoming in batch.records {
                printer.print(batch.partition.number, &incoming)?;
                if printer.is_done() {
                    return Ok(());
                }
            }
        }
        printer.out.flush()?;
    }
}

/// Prints what the topic had when the command began.
fn print_existing(kafka: &Kafka, topic: &str, ranges: &[PartitionRange], printer: &mut Printer) -> Result<()> {
    let mut printed = Ok(());
    kafka.scan(topic, ranges, |partition, incoming| {
        printed = printer.print(partition, &incoming);
        if printed.is_err() || printer.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    printed
}

/// Writes records to standard output.
struct Printer {
    out: BufWriter<StdoutLock<'static>>,
    text: RecordText,
    with_envelope: bool,
    /// How many more lines were asked for.
    remaining: usize,
}

impl Printer {
    fn is_done(&self) -> bool {
        self.remaining == 0
    }

    /// Without an envelope, a value that is no message is only reported, and does not count.
    fn print(&mut self, partition: i32, incoming: &Incoming) -> Result<()> {
        let value = self.text.value(&incoming.record)?;
        let line = if self.with_envelope {
            envelope(partition, incoming, &self.text.key(&incoming.record)?, &value)
        } else if let Some(cause) = &value.error {
            let offset = incoming.offset;
            print_notice(format_args!(
                "weir: the value at partition {partition}, offset {offset} is {cause}; --envelope shows it"
            ));
            return Ok(());
        } else {
            value.json
        };

        // With `--count 0` it is done before the first line.
        if self.is_done() {
            return Ok(());
        }
        self.remaining -= 1;
        Ok(writeln!(self.out, "{line}")?)
    }
}

fn envelope(partition: i32, Incoming { offset, record }: &Incoming, key: &Shown, value: &Shown) -> String {
    let headers: Vec<_> =
        record.headers.iter().map(|(name, value)| (lossy_text(name), value.map(lossy_text))).collect();
    let metadata = json!({
        "partition": partition,
        "offset": offset,
        "timestamp": record.timestamp,
        "key": null,
        "headers": headers,
    });
    let metadata = metadata.to_string();
    let errors = [("error", value), ("keyError", key)].map(|(name, it)| (name, it.error.as_deref().map(object::quote)));

    // The value goes in as text, so that it stays just as it was written.
    let mut fields = object::Object::parse(metadata.as_bytes());
    fields.set("key", key.json.as_bytes());
    fields.set("value", value.json.as_bytes());
    for (name, error) in &errors {
        if let Some(error) = error {
            fields.set(name, error);
        }
    }
    lossy_text(&fields.write())
}

fn lossy_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
