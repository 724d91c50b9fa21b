//! Hosts that share a namespace. All that they know of each other comes from one compacted topic, the control topic.
//! Each team has one more, of the same format, for its own deployments.
//!
//! - `records` is the format of those topics, `topic` reads and writes one, and `state` is what it says, within a
//!   `state_limit`. `chunks` stores files in it. `overview`, `history` and `top` show the state to people.
//!   A `signature` says who has made a change.
//! - A host is a [`ClusterMember`], with a `link` to each topic. `membership` starts a link's threads: `heartbeat`
//!   publishes the `own_heartbeat` and follows the topic, and `leader` does the duties of the one elected host.
//!   `upgrade` decides whether a host must stand by for one of an earlier release.
//! - `reconciler` decides which deployments count, and `apply` carries one out after the checks of `preflight`.
//! - `observer` sees to `debugging`, `profiling` and `usage`.
//! - `client` is the other side, which the commands use: the `deployer`, with its `plan`, `pausing`, and the
//!   other `requests`. `deployed` has what they only read.

mod apply;
mod chunks;
mod client;
mod debugging;
mod deployed;
mod deployer;
mod heartbeat;
mod history;
mod leader;
mod link;
mod member;
mod membership;
mod observer;
mod overview;
mod own_heartbeat;
mod pausing;
mod plan;
mod preflight;
mod profiling;
mod reconciler;
mod records;
mod requests;
mod signature;
mod state;
mod state_limit;
mod top;
mod topic;
mod upgrade;
mod usage;

pub use client::ControlClient;
pub use debugging::MAX_DEBUG_TIME;
pub use deployer::{Deployer, RollbackPlan, Rollout, RolloutResult, UploadProgress};
pub use history::RevisionOverview;
pub use member::{ApplicationSource, ClusterMember};
pub use membership::{follow_teams, join};
pub use overview::{ApplicationOverview, InstanceOverview, Overview};
pub use plan::DeploymentPlan;
pub use profiling::MAX_PROFILE_TIME;
pub use reconciler::Reconciler;
pub use records::{Action, DebugRequest, Usage};
pub use requests::{ClusterProfile, ProfileFile};
pub use state::ClusterState;
pub use top::{TeamUsage, usage_by_team};
pub use topic::{ControlTopic, Follower};
