//! `limits.*`: how much a guest, a message and a file may take.
//!
//! The host's config sets them, for all applications or for one. A manifest may only lower them.

use std::time::Duration;

use crate::document::{Fields, Node, Result};
use crate::limit::Limit;
use crate::message::Bounds;

/// The limits that have an entry. The last [`HOST_ONLY`] apply before any application is known.
pub(super) const CONFIGURABLE: [Limit; 13] = [
    Limit::Memory,
    Limit::CpuTime,
    Limit::MessageSize,
    Limit::MessageDepth,
    Limit::BatchOutput,
    Limit::ComponentSize,
    Limit::TracePayload,
    Limit::LogRecord,
    Limit::LogRate,
    Limit::Series,
    Limit::TimeAhead,
    Limit::KafkaBuffers,
    Limit::FileSize,
];
const HOST_ONLY: usize = 2;

/// The names of the entries under the host's `limits`.
pub(super) const ENTRIES: &[&str] = &{
    let mut names = [""; CONFIGURABLE.len()];
    // A constant cannot use an iterator.
    let mut index = 0;
    while index < names.len() {
        names[index] = CONFIGURABLE[index].name();
        index += 1;
    }
    names
};
/// The names of the entries under an application's `limits`.
pub(super) const APPLICATION_ENTRIES: &[&str] = ENTRIES.split_at(ENTRIES.len() - HOST_ONLY).0;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

const MAX_MESSAGE_SIZE: usize = 900 * MIB;
const MAX_MESSAGE_DEPTH: usize = 512;
const MAX_LOG_RATE: usize = 100_000_000;
const MAX_SERIES: usize = 100_000;
/// By default, Kafka's buffers get at most one part in this many of the host's memory.
const KAFKA_BUFFERS_DIVISOR: usize = 8;

/// The value of each limit. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub memory: usize,
    pub cpu_time: Duration,
    pub message_size: usize,
    pub message_depth: usize,
    pub batch_output: usize,
    pub component_size: usize,
    pub trace_payload: usize,
    pub log_record: usize,
    /// In records a second.
    pub log_rate: usize,
    /// How many series one declared metric may have.
    pub series: usize,
    /// How far past the clock a message's time may be.
    pub time_ahead: Duration,
    pub kafka_buffers: usize,
    pub file_size: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 128 * MIB,
            cpu_time: Duration::from_secs(1),
            message_size: 16 * MIB,
            message_depth: 128,
            batch_output: 64 * MIB,
            component_size: 64 * MIB,
            trace_payload: 64 * KIB,
            log_record: 16 * KIB,
            log_rate: 1000,
            series: 2000,
            time_ahead: Duration::from_secs(3600),
            kafka_buffers: 256 * MIB,
            file_size: 4 * MIB,
        }
    }
}

impl Limits {
    /// The defaults for a host with so much memory.
    pub(super) fn for_host(host_memory: usize) -> Self {
        let usual = Self::default();
        Self { kafka_buffers: usual.kafka_buffers.min(host_memory / KAFKA_BUFFERS_DIVISOR), ..usual }
    }

    /// These limits, with the values that `fields` gives in their place.
    pub(super) fn overridden_by(self, fields: &Fields) -> Result<Self> {
        let size = |name, default| Ok(fields.optional(name, Node::size)?.unwrap_or(default));
        let count = |name, max, default| Ok(fields.optional(name, |node| node.integer(1..=max))?.unwrap_or(default));
        Ok(Self {
            memory: size("memory", self.memory)?,
            cpu_time: fields.optional("cpuTime", Node::positive_duration)?.unwrap_or(self.cpu_time),
            message_size: fields.optional("messageSize", message_size)?.unwrap_or(self.message_size),
            message_depth: count("messageDepth", MAX_MESSAGE_DEPTH, self.message_depth)?,
            batch_output: size("batchOutput", self.batch_output)?,
            component_size: size("componentSize", self.component_size)?,
            trace_payload: size("tracePayload", self.trace_payload)?,
            log_record: size("logRecord", self.log_record)?,
            log_rate: count("logRate", MAX_LOG_RATE, self.log_rate)?,
            series: count("series", MAX_SERIES, self.series)?,
            time_ahead: fields.optional("timeAhead", Node::duration)?.unwrap_or(self.time_ahead),
            kafka_buffers: size("kafkaBuffers", self.kafka_buffers)?,
            file_size: size("fileSize", self.file_size)?,
        })
    }

    /// Applies a manifest's `limits`, which may not raise any.
    pub fn lowered(self, node: &Node) -> Result<Self> {
        let fields = Fields::strict(node, APPLICATION_ENTRIES)?;
        let lowered = self.overridden_by(&fields)?;

        for limit in CONFIGURABLE {
            let allowed = self.value_of(limit);
            let asked = lowered.value_of(limit);
            if asked > allowed {
                let name = limit.name();
                let unit = unit_of(limit);
                return Err(fields.node(name).unwrap_or(node).invalid(format_args!(
                    "`{name}` asks for {asked}{unit}, but a manifest may only lower the host's {allowed}{unit}; \
                     raise it in the host's config, under applications.<application>.limits"
                )));
            }
        }
        Ok(lowered)
    }

    /// The value of one of the [`CONFIGURABLE`] limits, with durations in milliseconds.
    pub(super) fn value_of(self, limit: Limit) -> usize {
        match limit {
            Limit::Memory => self.memory,
            Limit::CpuTime => self.cpu_time.as_millis() as usize,
            Limit::MessageSize => self.message_size,
            Limit::MessageDepth => self.message_depth,
            Limit::BatchOutput => self.batch_output,
            Limit::ComponentSize => self.component_size,
            Limit::TracePayload => self.trace_payload,
            Limit::LogRecord => self.log_record,
            Limit::LogRate => self.log_rate,
            Limit::Series => self.series,
            Limit::TimeAhead => self.time_ahead.as_millis() as usize,
            Limit::KafkaBuffers => self.kafka_buffers,
            Limit::FileSize => self.file_size,
            _ => unreachable!("{limit} is not one of an application's"),
        }
    }

    /// The limits that apply to the text of one message.
    pub fn message(self) -> Bounds {
        Bounds { size: self.message_size, depth: self.message_depth }
    }
}

/// What follows a limit's value in an error.
fn unit_of(limit: Limit) -> &'static str {
    match limit {
        Limit::CpuTime | Limit::TimeAhead => " ms",
        Limit::MessageDepth | Limit::LogRate | Limit::Series => "",
        _ => " bytes",
    }
}

fn message_size(node: &Node) -> Result<usize> {
    let size = node.size()?;
    if size > MAX_MESSAGE_SIZE {
        return Err(node.invalid("`messageSize` may be at most 900MiB, as Kafka's clients go no further"));
    }
    Ok(size)
}
