//! The host's configuration, checked whole when it is read.
//!
//! - `settings` has [`Config`], which loads the file and gives each section to its reader: `admin`, `converter`,
//!   `kafka`, `limits`, `logging`, `otlp`, `registry` and `tracing`.
//! - `entries` lists the names that a config may have, and reports any other.
//! - `secrets` keeps what must not be shown. `credentials` finds those values, and `masker` finds them in text.
//! - `endpoint`, `jaas`, `names` and `variables` have the types and the small parsers that the readers share.

mod admin;
mod converter;
mod credentials;
mod endpoint;
mod entries;
mod jaas;
mod kafka;
mod limits;
mod logging;
mod masker;
mod names;
mod otlp;
mod registry;
mod secrets;
mod settings;
#[cfg(test)]
pub(crate) mod tests;
mod tracing;
mod variables;

pub use admin::AdminSettings;
pub use converter::{ConverterComponent, ConverterSettings};
pub use endpoint::{Endpoint, Protocol, parse_url};
pub use kafka::{DEFAULT_BROKER, KafkaSettings};
pub use limits::Limits;
pub use logging::{Level, LogFormat, LogLevels};
pub use masker::MASK;
pub use names::{is_topic_name, topic_name};
pub use otlp::OtlpSettings;
pub use registry::{FilePolicy, RegistrySettings, SubjectStrategy};
pub use secrets::Secrets;
pub use settings::Config;
pub use tracing::{SamplerKind, TraceDetail, TraceSettings, TraceSource};
pub use variables::Variables;
