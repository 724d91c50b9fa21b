//! The names of the limits that a record, a guest or a file can exceed.
//!
//! Errors carry a [`Limit`], so that nothing has to look for one in their text.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Memory,
    CpuTime,
    MessageSize,
    MessageDepth,
    BatchOutput,
    ComponentSize,
    TracePayload,
    LogRecord,
    LogRate,
    Series,
    TimeAhead,
    KafkaBuffers,
    FileSize,
    /// The number of subparts that a guest may count. It has no config entry.
    Subparts,
    /// The length of a label's value in a declared metric. It has no config entry.
    Label,
}

impl Limit {
    /// The entry under `limits`, and the value of the `limit` label. Both are public promises.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::CpuTime => "cpuTime",
            Self::MessageSize => "messageSize",
            Self::MessageDepth => "messageDepth",
            Self::BatchOutput => "batchOutput",
            Self::ComponentSize => "componentSize",
            Self::TracePayload => "tracePayload",
            Self::LogRecord => "logRecord",
            Self::LogRate => "logRate",
            Self::Series => "series",
            Self::TimeAhead => "timeAhead",
            Self::KafkaBuffers => "kafkaBuffers",
            Self::FileSize => "fileSize",
            Self::Subparts => "subparts",
            Self::Label => "label",
        }
    }
}

/// Writes the config entry's whole path, such as `limits.memory`.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "limits.{}", self.name())
    }
}
