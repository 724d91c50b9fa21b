//! The names of the attributes that say which message an event is about. They are a public promise.

pub const CORRELATION: &str = "weir.correlation";
pub const COMPONENT: &str = "weir.component";
pub const REASON: &str = "weir.reason";

// These are OpenTelemetry's names for the source record.
pub const SYSTEM: &str = "messaging.system";
pub const TOPIC: &str = "messaging.destination.name";
pub const PARTITION: &str = "messaging.destination.partition.id";
pub const OFFSET: &str = "messaging.kafka.offset";
pub const KEY: &str = "messaging.kafka.message.key";
