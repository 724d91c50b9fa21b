//! Hosts that share a namespace, with a compacted topic as their only common ground.

mod board;
mod control;
mod deployer;
mod follower;
mod leader;
mod member;
mod obstacles;
mod overview;
mod plan;
mod records;
mod upgrade;

pub use board::Board;
pub use control::Control;
pub use deployer::{Change, Deployer, Verdict};
pub use follower::Follower;
pub use member::Member;
pub use overview::Overview;
pub use plan::Plan;
