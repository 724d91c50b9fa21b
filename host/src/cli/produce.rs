//! `weir produce`: writes the JSON lines of standard input to a topic.

use anyhow::{Context, Result, anyhow, bail};

use super::arguments::ProduceOptions;
use super::json_lines::{JsonLines, Line};
use super::setup::{self, RECORD_OVERHEAD};
use crate::config::Config;
use crate::message::{Codec, FieldPath, Headers, Outgoing, Record, TopicId, object};

/// The producer's only topic.
const TOPIC: TopicId = TopicId(0);

/// Sends each line as it comes, and stops at the first that is not a message.
pub fn run(config: &Config, ProduceOptions { topic, key, format, headers }: ProduceOptions) -> Result<()> {
    let bounds = config.limits.message();
    let codec = Codec::new(format.map(Into::into).unwrap_or(config.serialisation), bounds);
    let headers: Headers = headers.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes()))).collect();

    let kafka = setup::connect(config)?;
    // This refuses a topic that does not exist.
    setup::partition_count(&kafka, &topic)?;
    let mut producer = kafka.producer(&[&topic], bounds.size + headers.packed().len() + RECORD_OVERHEAD)?;

    let mut lines = JsonLines::new(std::io::stdin().lock(), bounds);
    let mut sent = 0;
    while let Some(line) = lines.next_line()? {
        let number = line.number;
        let record = match to_record(line, &key, &codec) {
            Ok(record) => Record { headers: headers.clone(), ..record },
            Err(error) => {
                producer.flush()?;
                bail!("line {number} is {error}\nThe {sent} records before it were written, and none after.");
            }
        };
        let outgoing = Outgoing { topic: TOPIC, partition: None, record };
        producer.send(&outgoing).with_context(|| format!("line {number} or one before it is not written"))?;
        sent += 1;
    }
    producer.flush().context("not every record is written")?;
    Ok(())
}

fn to_record(line: Line, key_field: &FieldPath, codec: &Codec) -> Result<Record> {
    let message = line.message.map_err(|cause| anyhow!("{cause}; give one JSON object on each line"))?;
    let key = key_field.find(message.bytes()).map(|value| object::as_text(value).into_owned().into());
    Ok(Record { key, value: Some(codec.encode(message.bytes())?), ..Record::default() })
}
