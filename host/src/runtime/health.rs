//! How a worker or an application is doing.

/// What a worker is doing, ordered from best to worst. The variants' names are shown to users and stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It has followed `weir pause`. This comes first, so that an instance which still runs is not hidden.
    Paused,
    Running,
    /// Its team has used its share of the CPU, so it rests at times.
    Throttled,
    Restoring,
    Starting,
    /// The worker waits for Kafka, a topic, the schema registry or the collector.
    Waiting,
    /// Nearly every record fails.
    Failing,
    /// The worker has not come round its loop for long.
    Stuck,
    Stopped,
    /// A host of a later release has reported a state that this release does not know.
    #[serde(other)]
    Unknown,
}

/// A state, with its explanation.
#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub state: State,
    pub detail: Option<String>,
}

/// Why an application has stopped.
#[derive(Clone, Debug)]
pub struct Stop {
    pub reason: String,
    /// In milliseconds since the epoch.
    pub time: i64,
}

impl State {
    pub fn is_healthy(self) -> bool {
        self <= Self::Starting
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Health {
    pub fn new(state: State, detail: impl Into<Option<String>>) -> Self {
        Self { state, detail: detail.into() }
    }
}
