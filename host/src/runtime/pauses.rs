//! Which applications are paused, as the control topics say.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

/// Tells an application's workers to commit, leave their group and wait.
#[derive(Clone, Debug, PartialEq)]
pub struct PauseOrder {
    pub id: String,
    /// Who paused it and when, for its health.
    pub description: String,
    /// The topics whose records the workers must process first, as they do for a reset.
    pub topics_to_drain: Vec<String>,
}

/// Whether an application may work.
#[derive(Clone, Debug, PartialEq)]
pub enum Pause {
    No,
    /// Its team's control topic has not been read yet.
    Unknown,
    Ordered(Arc<PauseOrder>),
}

/// The orders in one control topic, by application.
pub type PauseOrders = BTreeMap<String, Arc<PauseOrder>>;

/// The orders of each control topic that has been read.
#[derive(Default)]
pub struct Pauses(RwLock<ByTopic>);

#[derive(Default)]
struct ByTopic {
    operator: PauseOrders,
    teams: BTreeMap<String, PauseOrders>,
}

/// One application's view of the [`Pauses`].
#[derive(Clone, Default)]
pub struct PauseWatch {
    pauses: Arc<Pauses>,
    application: String,
    team: Option<String>,
}

impl Pauses {
    /// Replaces the orders of a team's topic, or with none those of the operator's.
    pub fn set(&self, team: Option<&str>, orders: PauseOrders) {
        let mut topics = self.0.write();
        match team {
            Some(team) => _ = topics.teams.insert(team.into(), orders),
            None => topics.operator = orders,
        }
    }

    pub fn watch(self: &Arc<Self>, application: &str, team: Option<&str>) -> PauseWatch {
        PauseWatch { pauses: self.clone(), application: application.into(), team: team.map(String::from) }
    }
}

impl PauseWatch {
    /// The operator's order comes before the team's, and no other team's counts.
    pub fn current(&self) -> Pause {
        let topics = self.pauses.0.read();
        let order_in = |orders: &PauseOrders| orders.get(&self.application).cloned().map(Pause::Ordered);
        order_in(&topics.operator).unwrap_or_else(|| match &self.team {
            Some(team) => topics.teams.get(team).map_or(Pause::Unknown, |orders| order_in(orders).unwrap_or(Pause::No)),
            None => Pause::No,
        })
    }
}

impl Pause {
    pub fn order(&self) -> Option<&PauseOrder> {
        if let Self::Ordered(order) = self { Some(order) } else { None }
    }

    /// Whether workers have something to do under it.
    pub fn needs_workers(&self) -> bool {
        *self == Self::No || self.order().is_some_and(|order| !order.topics_to_drain.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn orders(application: &str, id: &str) -> PauseOrders {
        let order = PauseOrder { id: id.into(), description: String::new(), topics_to_drain: Vec::new() };
        [(application.to_owned(), Arc::new(order))].into()
    }

    #[test]
    fn only_the_operator_and_its_own_team_can_pause_an_application() {
        let pauses = Arc::new(Pauses::default());
        let watch = pauses.watch("pay-refunds", Some("pay"));
        let id = || watch.current().order().map(|order| order.id.clone());

        pauses.set(Some("search"), orders("pay-refunds", "stranger"));
        assert_eq!(watch.current(), Pause::Unknown);
        pauses.set(Some("pay"), PauseOrders::new());
        assert_eq!(watch.current(), Pause::No);
        pauses.set(Some("pay"), orders("pay-refunds", "team"));
        assert_eq!(id().unwrap(), "team");
        pauses.set(None, orders("pay-refunds", "operator"));
        assert_eq!(id().unwrap(), "operator");
    }
}
