use std::time::Duration;

use crate::document::{Fields, Node, Result};
use crate::message::Bounds;

pub(super) const ENTRIES: &[&str] = &[
    "memory",
    "cpuTime",
    "messageSize",
    "messageDepth",
    "batchOutput",
    "componentSize",
    "tracePayload",
    "logRecord",
    "logRate",
    "kafkaBuffers",
    "fileSize",
];
/// All but the two that apply before any application is known.
pub(super) const APPLICATION_ENTRIES: &[&str] = ENTRIES.split_at(ENTRIES.len() - 2).0;

/// Sizes are in bytes.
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
    /// Records a second.
    pub log_rate: usize,
    pub kafka_buffers: usize,
    pub file_size: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 128 << 20,
            cpu_time: Duration::from_secs(1),
            message_size: 16 << 20,
            message_depth: 128,
            batch_output: 64 << 20,
            component_size: 64 << 20,
            trace_payload: 64 << 10,
            log_record: 16 << 10,
            log_rate: 1000,
            kafka_buffers: 256 << 20,
            file_size: 4 << 20,
        }
    }
}

impl Limits {
    pub(super) fn with(self, fields: &Fields) -> Result<Self> {
        let size = |name, default| Ok(fields.optional(name, Node::size)?.unwrap_or(default));
        Ok(Self {
            memory: size("memory", self.memory)?,
            cpu_time: fields.optional("cpuTime", Node::positive_duration)?.unwrap_or(self.cpu_time),
            message_size: fields.optional("messageSize", message_size)?.unwrap_or(self.message_size),
            message_depth: fields.optional("messageDepth", |node| node.integer(1..=512))?.unwrap_or(self.message_depth),
            batch_output: size("batchOutput", self.batch_output)?,
            component_size: size("componentSize", self.component_size)?,
            trace_payload: size("tracePayload", self.trace_payload)?,
            log_record: size("logRecord", self.log_record)?,
            log_rate: fields.optional("logRate", |node| node.integer(1..=100_000_000))?.unwrap_or(self.log_rate),
            kafka_buffers: size("kafkaBuffers", self.kafka_buffers)?,
            file_size: size("fileSize", self.file_size)?,
        })
    }

    /// Applies a manifest's `limits`, which may not raise any.
    pub fn lowered(self, node: &Node) -> Result<Self> {
        let fields = Fields::strict(node, APPLICATION_ENTRIES)?;
        let lowered = self.with(&fields)?;
        match self.entries().into_iter().zip(lowered.entries()).find(|((_, host), (_, asked))| asked > host) {
            Some(((name, host), (_, asked))) => {
                let unit = match name {
                    "cpuTime" => " ms",
                    "messageDepth" | "logRate" => "",
                    _ => " bytes",
                };
                Err(fields.node(name).unwrap_or(node).invalid(format_args!(
                    "`{name}` asks for {asked}{unit}, but a manifest may only lower the host's {host}{unit}; \
                     raise it in the host's config, under applications.<application>.limits"
                )))
            }
            None => Ok(lowered),
        }
    }

    /// Each limit by its name, with `cpuTime` in milliseconds.
    pub(super) fn entries(self) -> [(&'static str, usize); ENTRIES.len()] {
        let values = [
            self.memory,
            self.cpu_time.as_millis() as usize,
            self.message_size,
            self.message_depth,
            self.batch_output,
            self.component_size,
            self.trace_payload,
            self.log_record,
            self.log_rate,
            self.kafka_buffers,
            self.file_size,
        ];
        std::array::from_fn(|index| (ENTRIES[index], values[index]))
    }

    pub fn message(self) -> Bounds {
        Bounds { size: self.message_size, depth: self.message_depth }
    }
}

fn message_size(node: &Node) -> Result<usize> {
    let too_large = || node.invalid("`messageSize` may be at most 900MiB, as Kafka's clients go no further");
    Some(node.size()?).filter(|&size| size <= 900 << 20).ok_or_else(too_large)
}
