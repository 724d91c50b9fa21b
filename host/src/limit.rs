//! The names of the limits that a record, a guest, a file or a team can exceed.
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
    TotalMemory,
    State,
    Cpu,
    Applications,
    CompileTime,
    HostMemory,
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
            Self::TotalMemory => "totalMemory",
            Self::State => "state",
            Self::Cpu => "cpu",
            Self::Applications => "applications",
            Self::CompileTime => "compileTime",
            Self::HostMemory => "hostMemory",
            Self::Subparts => "subparts",
            Self::Label => "label",
        }
    }

    /// The whole path of the entry that sets the limit for a team, or with none for the host.
    pub fn path_for(self, team: Option<&str>) -> String {
        match team {
            Some(team) => format!("teams.{team}.{self}"),
            None => self.to_string(),
        }
    }
}

/// Writes the config entry's whole path, such as `limits.memory`.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "limits.{}", self.name())
    }
}
