//! The host's configuration, checked whole when it is read.
//!
//! - `settings` has [`Config`], which loads the file and gives each section to its reader: `admin`,
//!   `applications`, `budgets`, `converter`, `kafka`, `limits`, `logging`, `otlp`, `registry`, `teams` and `tracing`.
//!   `team_kafka` lays a team's `kafka` over the host's.
//! - `login`, `registry_auth` and `tls` read how clients sign in, from `options`, into `token_settings`.
//! - `entries` lists the names that a config may have, and reports any other. `kafka_names` has those under `kafka`.
//! - `secrets` keeps what must not be shown. `credentials` finds those values, and `masker` finds them in text.
//! - `endpoint`, `jaas`, `names` and `variables` have the types and the small parsers that the readers share.

mod admin;
mod applications;
mod budgets;
mod converter;
mod credentials;
mod endpoint;
mod entries;
mod jaas;
mod kafka;
mod kafka_names;
mod limits;
mod logging;
mod login;
mod masker;
mod names;
mod options;
mod otlp;
mod registry;
mod registry_auth;
mod secrets;
mod settings;
#[cfg(test)]
mod sign_in_tests;
mod team_kafka;
#[cfg(test)]
mod team_tests;
mod teams;
#[cfg(test)]
pub(crate) mod tests;
mod tls;
mod token_settings;
mod tracing;
mod variables;

pub use admin::AdminSettings;
pub use budgets::BudgetLimits;
pub use converter::{ConverterComponent, ConverterSettings};
pub use endpoint::{Endpoint, Protocol, parse_url};
pub use kafka::{Clients, DEFAULT_BROKER, KafkaSettings};
pub use limits::Limits;
pub use logging::{Level, LogFormat, LogLevels};
pub use login::TokenLogin;
pub use masker::MASK;
pub use names::{is_name, is_topic_name, topic_name};
pub use options::Setting;
pub use otlp::OtlpSettings;
pub use registry::{FilePolicy, RegistrySettings, SubjectStrategy};
pub use registry_auth::Credentials;
pub use secrets::Secrets;
pub use settings::Config;
pub use teams::{Team, Teams, check_own_name, is_named_after};
pub use tls::{Store, TlsSettings};
pub use token_settings::{AwsRole, ClientCredentials, MskSettings, TokenSettings};
pub use tracing::{SamplerKind, TraceDetail, TraceSettings, TraceSource};
pub use variables::Variables;
