//! Whether a host may work, or must leave that to hosts of an earlier format.

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Standby {
    /// The other hosts' heartbeats have not been read yet.
    Unknown,
    /// This instance is live, and stores an earlier format.
    Behind(String),
    #[default]
    No,
}
