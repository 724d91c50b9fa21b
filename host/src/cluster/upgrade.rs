//! Decides whether this host must leave the work to one that stores an earlier format.

use super::Board;
use super::board::longest_silence;
use super::records::{HOST_FORMAT, Heartbeat};
use crate::runtime::Standby;

/// Others are judged by the times at which this host was surely reading the control topic, and not by the clock.
/// So an outage of Kafka does not pass for the end of an earlier host. Times are milliseconds since the epoch.
#[derive(Default)]
pub struct EarlierHosts {
    /// The latest such time.
    read_at: Option<i64>,
    /// The first one after an outage.
    resumed_at: Option<i64>,
    is_behind: bool,
}

impl EarlierHosts {
    /// Notes that the topic was read to its end, or that this host's own heartbeat has come back.
    pub fn note_read(&mut self, now: i64, interval_millis: u64) {
        // One heartbeat may be late. An outage that could make another host look silent is longer.
        let longest_gap = longest_silence(interval_millis) / 2;
        if self.read_at.replace(now).is_some_and(|before| now.abs_diff(before) > longest_gap.unsigned_abs()) {
            self.resumed_at = Some(now);
        }
    }

    /// As it was last judged.
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    pub fn judge(&mut self, board: &Board, own_id: &str) -> Standby {
        let Some(read_at) = self.read_at else { return Standby::Unknown };
        // The hosts that it waits for need time to come back too.
        let resumed_at = self.resumed_at.filter(|_| self.is_behind).unwrap_or(i64::MIN);
        let is_live = |heartbeat: &Heartbeat, heard: i64| {
            read_at.saturating_sub(heard.max(resumed_at)) <= longest_silence(heartbeat.interval_millis)
        };
        // Under its own id it finds only the process that it has replaced.
        let earlier = board.instances.iter().find(|(id, (heartbeat, heard))| {
            *id != own_id && heartbeat.host_format < HOST_FORMAT && is_live(heartbeat, *heard)
        });
        self.is_behind = earlier.is_some();
        earlier.map_or(Standby::No, |(id, _)| Standby::Behind(id.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Incoming, Record};

    const FIRST: &str = r#"{"format":1,"intervalMillis":5000}"#;

    fn hear(board: &mut Board, id: &str, value: Option<&'static str>, at: i64) {
        let key = Some(format!("instance/{id}").into());
        let record = Record { key, value: value.map(Into::into), ..Record::default() };
        board.apply(Incoming { offset: 0, record }, Some(at));
    }

    /// What a host makes of the board, each time that its own heartbeat comes back.
    fn judgements(hosts: &mut EarlierHosts, board: &Board, seconds: &[i64]) -> Vec<bool> {
        let is_behind = |second: &i64| {
            hosts.note_read(second * 1000, 5000);
            hosts.judge(board, "own") == Standby::Behind("old".into())
        };
        seconds.iter().map(is_behind).collect()
    }

    #[test]
    fn only_another_host_of_an_earlier_format_counts_until_it_leaves() {
        let (mut hosts, mut board) = (EarlierHosts::default(), Board::default());
        hear(&mut board, "own", Some(FIRST), 0);
        hear(&mut board, "equal", Some(r#"{"format":1,"hostFormat":2}"#), 0);
        hear(&mut board, "later", Some(r#"{"format":1,"hostFormat":3}"#), 0);
        assert_eq!(hosts.judge(&board, "own"), Standby::Unknown);
        hosts.note_read(0, 5000);
        assert_eq!(hosts.judge(&board, "own"), Standby::No);
        hear(&mut board, "old", Some(FIRST), 1);
        assert_eq!(hosts.judge(&board, "own"), Standby::Behind("old".into()));
        hear(&mut board, "old", None, 2);
        assert_eq!(hosts.judge(&board, "own"), Standby::No);
    }

    #[test]
    fn silence_counts_only_while_the_host_hears_itself() {
        let mut board = Board::default();
        hear(&mut board, "old", Some(FIRST), 0);
        let mut hosts = EarlierHosts::default();
        assert_eq!(judgements(&mut hosts, &board, &[0, 5, 10, 15, 20]), [true, true, true, true, false]);
        assert_eq!(judgements(&mut hosts, &board, &[100]), [false]);

        let mut hosts = EarlierHosts::default();
        assert_eq!(
            judgements(&mut hosts, &board, &[0, 100, 105, 110, 115, 120]),
            [true, true, true, true, true, false]
        );
    }

    #[test]
    fn a_dead_host_expires_though_the_clock_was_put_back() {
        let mut board = Board::default();
        hear(&mut board, "old", Some(FIRST), 3_600_000);
        board.limit_times(0);
        assert_eq!(judgements(&mut EarlierHosts::default(), &board, &[15, 20]), [true, false]);
    }
}
