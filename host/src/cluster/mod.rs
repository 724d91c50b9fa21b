//! Hosts that share a namespace. All that they know of each other comes from one compacted topic, the control topic.
//!
//! - `records` is the format of that topic, `topic` reads and writes it, and `state` is what it says. `chunks` stores
//!   applications' files in it, and `overview` shows the state to people.
//! - A host is a [`ClusterMember`]. `membership` starts its two threads: `heartbeat` publishes its status and follows
//!   the topic, and `leader` does the duties of the one elected host. `upgrade` decides whether it must stand by for a
//!   host of an earlier release.
//! - `reconciler` makes a host run what is deployed, after the checks of `preflight`.
//! - `deployer` is the other side, which the commands use. `plan` tells them beforehand what the hosts will do.

mod chunks;
mod deployer;
mod heartbeat;
mod leader;
mod member;
mod membership;
mod overview;
mod plan;
mod preflight;
mod reconciler;
mod records;
mod state;
mod topic;
mod upgrade;

pub use deployer::{Deployer, RollbackPlan, Rollout, RolloutResult, UploadProgress};
pub use member::{ApplicationSource, ClusterMember};
pub use membership::join;
pub use overview::{ApplicationOverview, InstanceOverview, Overview};
pub use plan::DeploymentPlan;
pub use reconciler::Reconciler;
pub use state::ClusterState;
pub use topic::ControlTopic;
