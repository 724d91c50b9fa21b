//! Decides whether this host must leave the work to one that stores an earlier format.

use super::records::HOST_FORMAT;
use super::state::{ClusterState, Instance, heartbeat_timeout};
use crate::runtime::Standby;

/// Keeps watch for live hosts of an earlier format.
///
/// It measures their silence up to the last time at which this host was surely reading the control topic, and not up to
/// now. So an outage of Kafka does not pass for the end of an earlier host. Times are milliseconds since the epoch.
#[derive(Default)]
pub struct EarlierHosts {
    /// The latest time at which this host was surely reading.
    read_at: Option<i64>,
    /// The first such time after the latest outage.
    resumed_at: Option<i64>,
    is_behind: bool,
}

impl EarlierHosts {
    /// Notes that the topic was read to its end, or that this host's own heartbeat has come back.
    pub fn note_read(&mut self, now: i64, interval_millis: u64) {
        // One heartbeat may be late. An outage that could make another host look silent is longer.
        let longest_gap = heartbeat_timeout(interval_millis) / 2;
        if self.read_at.is_some_and(|before| now.abs_diff(before) > longest_gap.unsigned_abs()) {
            self.resumed_at = Some(now);
        }
        self.read_at = Some(now);
    }

    /// Whether the last decision was to stand by for an earlier host.
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    pub fn decide(&mut self, state: &ClusterState, own_id: &str) -> Standby {
        let Some(read_at) = self.read_at else { return Standby::Unknown };

        // Under its own id it finds only the process that it has replaced.
        let mut others = state.instances.values().filter(|instance| instance.id != own_id);
        let earlier = others.find(|other| other.heartbeat.host_format < HOST_FORMAT && self.was_live(other, read_at));
        self.is_behind = earlier.is_some();
        match earlier {
            Some(instance) => Standby::Behind(instance.id.clone()),
            None => Standby::No,
        }
    }

    fn was_live(&self, instance: &Instance, read_at: i64) -> bool {
        let silent_since = match self.resumed_at {
            // The hosts that this one waits for need time to come back from the outage too.
            Some(resumed_at) if self.is_behind => instance.last_seen.max(resumed_at),
            _ => instance.last_seen,
        };
        read_at.saturating_sub(silent_since) <= heartbeat_timeout(instance.heartbeat.interval_millis)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::state::ControlRecord;
    use crate::message::Record;

    const FIRST_FORMAT: &str = r#"{"format":1,"intervalMillis":5000}"#;

    fn receive(state: &mut ClusterState, id: &str, value: Option<&'static str>, at: i64) {
        let key = Some(format!("instance/{id}").into());
        let record = Record { key, value: value.map(Into::into), ..Record::default() };
        state.apply(ControlRecord { offset: 0, record, received_at: Some(at) });
    }

    /// Whether a host stands by, each time that its own heartbeat comes back.
    fn decisions(hosts: &mut EarlierHosts, state: &ClusterState, seconds: &[i64]) -> Vec<bool> {
        let is_behind = |second: &i64| {
            hosts.note_read(second * 1000, 5000);
            hosts.decide(state, "own") == Standby::Behind("old".into())
        };
        seconds.iter().map(is_behind).collect()
    }

    #[test]
    fn only_another_host_of_an_earlier_format_counts_until_it_leaves() {
        let mut hosts = EarlierHosts::default();
        let mut state = ClusterState::default();
        receive(&mut state, "own", Some(FIRST_FORMAT), 0);
        receive(&mut state, "equal", Some(r#"{"format":1,"hostFormat":2}"#), 0);
        receive(&mut state, "later", Some(r#"{"format":1,"hostFormat":3}"#), 0);
        assert_eq!(hosts.decide(&state, "own"), Standby::Unknown);
        hosts.note_read(0, 5000);
        assert_eq!(hosts.decide(&state, "own"), Standby::No);
        receive(&mut state, "old", Some(FIRST_FORMAT), 1);
        assert_eq!(hosts.decide(&state, "own"), Standby::Behind("old".into()));
        receive(&mut state, "old", None, 2);
        assert_eq!(hosts.decide(&state, "own"), Standby::No);
    }

    #[test]
    fn silence_counts_only_while_the_host_hears_itself() {
        let mut state = ClusterState::default();
        receive(&mut state, "old", Some(FIRST_FORMAT), 0);
        let mut hosts = EarlierHosts::default();
        assert_eq!(decisions(&mut hosts, &state, &[0, 5, 10, 15, 20]), [true, true, true, true, false]);
        assert_eq!(decisions(&mut hosts, &state, &[100]), [false]);

        let mut hosts = EarlierHosts::default();
        assert_eq!(decisions(&mut hosts, &state, &[0, 100, 105, 110, 115, 120]), [true, true, true, true, true, false]);
    }

    #[test]
    fn a_dead_host_expires_though_the_clock_was_put_back() {
        let mut state = ClusterState::default();
        receive(&mut state, "old", Some(FIRST_FORMAT), 3_600_000);
        state.clamp_last_seen(0);
        assert_eq!(decisions(&mut EarlierHosts::default(), &state, &[15, 20]), [true, false]);
    }
}
