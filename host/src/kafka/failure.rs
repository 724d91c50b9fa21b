//! The driver's errors, sorted by what the caller must do next.

use rdkafka::error::KafkaError;

use crate::message::TopicId;
use crate::parts::WriteRefusal;
use crate::state::StateError;

/// The variant says what to do. The text is only for people.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Drop what is not committed, and read it again.
    #[error("{0}")]
    Aborted(String),
    /// As `Aborted`, and some record for this topic will be refused again.
    #[error("{}", refusal.reason)]
    Refused { topic: TopicId, refusal: WriteRefusal },
    /// Connect anew. Whether the last commit took effect is not known.
    #[error("{0}")]
    Broken(String),
    /// Stop the application.
    #[error("{0}")]
    Fatal(String),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<StateError> for Failure {
    fn from(error: StateError) -> Self {
        Self::Fatal(error.0)
    }
}

impl From<KafkaError> for Failure {
    fn from(error: KafkaError) -> Self {
        match error {
            // Its own text has the setting's value, which may be a secret.
            KafkaError::ClientConfig(_, problem, name, _) => Self::Fatal(format!("kafka.{name}: {problem}")),
            KafkaError::ClientCreation(problem) => Self::Fatal(format!("the kafka.* settings do not work: {problem}")),
            other => Self::Broken(other.to_string()),
        }
    }
}
