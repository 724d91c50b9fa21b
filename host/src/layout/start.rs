//! Decides where a task starts, from its position, its group's offset and what the partition holds.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{CommittedBy, GroupOffset, Position, is_same_topic};

#[derive(Clone, Debug)]
pub struct StartInputs<'a> {
    pub position: Option<&'a Position>,
    pub group_offset: Option<&'a GroupOffset>,
    pub topic_id: u128,
    /// The offsets that the partition has.
    pub extent: Range<i64>,
    /// The states that its records reach now.
    pub states: &'a BTreeSet<String>,
    /// It is a repartition or a replay topic.
    pub is_in_transit: bool,
    pub exactly_once: bool,
    /// It is a first start, with `startAt: latest`.
    pub starts_at_end: bool,
    pub skips_gaps: bool,
}

#[derive(Debug, PartialEq)]
pub struct Start {
    pub offset: i64,
    pub notices: Vec<StartNotice>,
}

/// What the operator should hear about a start.
#[derive(Debug, PartialEq)]
pub enum StartNotice {
    /// The topic was deleted and made again.
    Recreated,
    /// The group's offset was moved from here, and is obeyed.
    Moved(i64),
    /// The group's offset was moved back to here, and is not obeyed.
    NotMovedBack(i64),
    /// The group's offset is this, past the end, and is not obeyed.
    PastTheEnd(i64),
    /// These were deleted before they were read.
    Skipped(Range<i64>),
}

/// Why a task cannot start.
#[derive(Debug, PartialEq)]
pub enum StartError {
    /// These were deleted before they were read.
    Gap(Range<i64>),
    /// All that is known is this offset, which the partition has not reached.
    PastTheEnd(i64),
}

pub fn find_start(evidence: &StartInputs) -> Result<Start, StartError> {
    let Range { start, end } = evidence.extent;
    let mut notices = Vec::new();
    let is_recreated = evidence.position.is_some_and(|position| !evidence.is_current(position.topic_id));
    notices.extend(is_recreated.then_some(StartNotice::Recreated));

    let offset = match (evidence.own_offset(), evidence.set_offset()) {
        (None, None) if evidence.starts_at_end && !is_recreated => end,
        (None, None) => start,
        (Some(own), Some(set)) if set != own => {
            let (offset, notice) = evidence.choose(own, set);
            notices.push(notice);
            offset
        }
        (Some(offset), _) | (None, Some(offset)) => offset,
    };

    if offset > end {
        return Err(StartError::PastTheEnd(offset));
    }
    if offset < start && !evidence.skips_gaps {
        return Err(StartError::Gap(offset..start));
    }
    notices.extend((offset < start).then_some(StartNotice::Skipped(offset..start)));
    Ok(Start { offset: offset.max(start), notices })
}

impl StartInputs<'_> {
    fn is_current(&self, topic_id: u128) -> bool {
        is_same_topic(topic_id, self.topic_id)
    }

    fn current_position(&self) -> Option<&Position> {
        self.position.filter(|position| self.is_current(position.topic_id))
    }

    /// Where weir itself had got to.
    fn own_offset(&self) -> Option<i64> {
        let position = self.current_position().map(|position| position.offset);
        match self.group_offset {
            Some(&GroupOffset { offset, committed_by: CommittedBy::Copy { topic_id, .. } })
                if self.is_current(topic_id) =>
            {
                match (self.exactly_once, self.is_in_transit) {
                    (true, _) => position.or(Some(offset)),
                    // Without a transaction the copy is written first. Another group may have got further.
                    (false, true) => position.max(Some(offset)),
                    (false, false) => Some(offset),
                }
            }
            Some(&GroupOffset { offset, committed_by: CommittedBy::Start { topic_id, .. } })
                if self.is_current(topic_id) =>
            {
                position.or(Some(offset))
            }
            _ => position,
        }
    }

    /// The group's offset, if someone else committed it.
    fn set_offset(&self) -> Option<i64> {
        self.group_offset.filter(|found| found.owner().is_none()).map(|found| found.offset)
    }

    fn choose(&self, own: i64, set: i64) -> (i64, StartNotice) {
        let has_fed_state = self.current_position().is_some_and(|position| !position.states.is_disjoint(self.states));
        // In a log that was cut back, only a person can say where to go on.
        let is_reachable = own <= self.extent.end;
        if set > self.extent.end {
            (own, StartNotice::PastTheEnd(set))
        } else if set < own && is_reachable && (self.is_in_transit || has_fed_state) {
            (own, StartNotice::NotMovedBack(set))
        } else {
            // What was read before it was deleted is no gap.
            (set.max(own.min(self.extent.start)), StartNotice::Moved(own))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: u128 = 7;

    /// In a partition that has 10..100, for a task that feeds `states`, and whose position has fed `count`.
    fn start(
        position: Option<(i64, u128)>,
        group: Option<(i64, CommittedBy)>,
        states: &[&str],
        adjust: impl FnOnce(&mut StartInputs),
    ) -> Result<(i64, Vec<StartNotice>), StartError> {
        let fed = BTreeSet::from(["count".to_owned()]);
        let position =
            position.map(|(offset, topic_id)| Position { offset, topic_id, states: fed, ..Position::default() });
        let group = group.map(|(offset, committed_by)| GroupOffset { offset, committed_by });
        let mut evidence = StartInputs {
            position: position.as_ref(),
            group_offset: group.as_ref(),
            topic_id: ID,
            extent: 10..100,
            states: &states.iter().map(|&state| state.into()).collect(),
            is_in_transit: false,
            exactly_once: true,
            starts_at_end: false,
            skips_gaps: false,
        };
        adjust(&mut evidence);
        find_start(&evidence).map(|start| (start.offset, start.notices))
    }

    fn set(offset: i64) -> Option<(i64, CommittedBy)> {
        Some((offset, CommittedBy::None))
    }

    fn copy(offset: i64, topic_id: u128) -> Option<(i64, CommittedBy)> {
        Some((offset, CommittedBy::Copy { owner: "a".into(), topic_id }))
    }

    #[test]
    fn start_at_is_for_a_first_start_only() {
        let latest = |evidence: &mut StartInputs| evidence.starts_at_end = true;
        assert_eq!(start(None, None, &[], |_| ()), Ok((10, vec![])));
        assert_eq!(start(None, None, &[], latest), Ok((100, vec![])));
        assert_eq!(start(Some((40, ID)), None, &[], latest), Ok((40, vec![])));
        assert_eq!(start(Some((40, 6)), copy(40, 6), &[], latest), Ok((10, vec![StartNotice::Recreated])));
    }

    #[test]
    fn a_moved_offset_is_obeyed_unless_state_would_get_records_twice() {
        let at = Some((40, ID));
        assert_eq!(start(at, set(20), &[], |_| ()), Ok((20, vec![StartNotice::Moved(40)])));
        assert_eq!(start(at, set(0), &[], |_| ()), Ok((10, vec![StartNotice::Moved(40)])));
        assert_eq!(start(at, set(20), &["count.2"], |_| ()), Ok((20, vec![StartNotice::Moved(40)])));
        assert_eq!(start(at, set(60), &["count"], |_| ()), Ok((60, vec![StartNotice::Moved(40)])));
        assert_eq!(start(at, set(20), &["count"], |_| ()), Ok((40, vec![StartNotice::NotMovedBack(20)])));
        let in_transit = |evidence: &mut StartInputs| evidence.is_in_transit = true;
        assert_eq!(start(at, set(20), &[], in_transit), Ok((40, vec![StartNotice::NotMovedBack(20)])));
    }

    #[test]
    fn past_the_end_is_not_the_start() {
        assert_eq!(start(Some((40, ID)), set(105), &[], |_| ()), Ok((40, vec![StartNotice::PastTheEnd(105)])));
        assert_eq!(start(None, set(105), &[], |_| ()), Err(StartError::PastTheEnd(105)));
        assert_eq!(start(Some((105, ID)), copy(105, ID), &[], |_| ()), Err(StartError::PastTheEnd(105)));
        assert_eq!(start(Some((105, ID)), set(90), &["count"], |_| ()), Ok((90, vec![StartNotice::Moved(105)])));
    }

    #[test]
    fn a_gap_stops_it_unless_it_may_go_on() {
        assert_eq!(start(Some((4, ID)), None, &[], |_| ()), Err(StartError::Gap(4..10)));
        let skipping = |evidence: &mut StartInputs| evidence.skips_gaps = true;
        assert_eq!(start(Some((4, ID)), None, &[], skipping), Ok((10, vec![StartNotice::Skipped(4..10)])));
        assert_eq!(start(Some((4, ID)), set(10), &["count"], |_| ()), Ok((10, vec![StartNotice::Moved(4)])));
    }

    #[test]
    fn the_copy_leads_only_without_transactions() {
        assert_eq!(start(Some((40, ID)), copy(30, ID), &[], |_| ()), Ok((40, vec![])));
        assert_eq!(
            start(Some((40, ID)), copy(50, ID), &[], |evidence| evidence.exactly_once = false),
            Ok((50, vec![]))
        );
    }

    #[test]
    fn state_never_gets_a_record_twice_and_none_is_skipped_in_silence() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (own, other) = (random.i64(0..=100), random.i64(0..120));
            let group = random.choice([None, set(other), copy(other, ID), copy(other, 6)]).unwrap();
            let skips_gaps = random.bool();
            match start(Some((own, ID)), group, &["count"], |evidence| evidence.skips_gaps = skips_gaps) {
                Ok((offset, notices)) => {
                    assert!(offset >= own && (10..=100).contains(&offset));
                    let is_told =
                        |notice: &StartNotice| matches!(notice, StartNotice::Moved(_) | StartNotice::Skipped(_));
                    assert_eq!(offset != own, notices.iter().any(is_told));
                }
                Err(obstacle) => assert!(own < 10 && !skips_gaps, "{obstacle:?}"),
            }
        }
    }
}
