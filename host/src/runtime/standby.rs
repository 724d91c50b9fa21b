//! Whether a host may work, or must leave that to hosts of an earlier format.

/// Why a host stands by, if it does.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Standby {
    /// The other hosts' heartbeats have not been read yet.
    Unknown,
    /// The instance with this name is live, and stores an earlier format.
    Behind(String),
    /// The host may work.
    #[default]
    No,
}

impl Standby {
    /// Why the host must not work. Returns `None` if it may.
    pub(super) fn reason(&self) -> Option<String> {
        match self {
            Self::Unknown => Some(
                "it has not read the other hosts' heartbeats in the control topic yet; the log says what is in the way"
                    .into(),
            ),
            Self::Behind(instance) => {
                Some(format!("it stands by while the instance {instance}, of an earlier release of weir, is live"))
            }
            Self::No => None,
        }
    }
}
