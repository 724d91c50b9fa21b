//! The names of an application's internal topics.
//!
//! These are relative names. A topic's full name is the application's prefix, a dot, and the relative name.

/// The relative name of the topic that holds the layout and the positions.
pub const POSITIONS: &str = "positions";
pub const DEAD_LETTERS: &str = "dead-letters";

pub const CHANGELOG_SUFFIX: &str = ".changelog";
pub const REPARTITION_SUFFIX: &str = ".repartition";
pub const REPLAY_SUFFIX: &str = ".replay";

/// Whether this is the relative name of some application's topic. That of a team's control topic is not.
pub fn is_own_topic(relative_name: &str) -> bool {
    let has_suffix = |suffix| relative_name.ends_with(suffix);
    [POSITIONS, DEAD_LETTERS].contains(&relative_name)
        || [CHANGELOG_SUFFIX, REPARTITION_SUFFIX, REPLAY_SUFFIX].into_iter().any(has_suffix)
}

/// The relative name of a state's changelog.
pub fn changelog(state: &str) -> String {
    format!("{state}{CHANGELOG_SUFFIX}")
}

/// The relative name of a part's repartition topic.
pub fn repartition(part: &str) -> String {
    format!("{part}{REPARTITION_SUFFIX}")
}

/// The relative name of a part's replay topic.
pub fn replay(part: &str) -> String {
    format!("{part}{REPLAY_SUFFIX}")
}
