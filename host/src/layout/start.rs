//! Decides where a task starts, from its position, its group's offset and what the partition holds.

use std::collections::BTreeSet;
use std::ops::Range;

use super::group_offset::{CommittedBy, GroupOffset};
use super::position::{Position, is_same_topic};

/// All that is known about one partition when its task starts.
#[derive(Clone, Debug)]
pub struct StartInputs<'a> {
    /// The position that the positions topic has.
    pub position: Option<&'a Position>,
    /// The offset that the consumer group has.
    pub group_offset: Option<&'a GroupOffset>,
    /// The id that the topic has now.
    pub topic_id: u128,
    /// The offsets that the partition has.
    pub offset_range: Range<i64>,
    /// The states that the partition's records reach now.
    pub states: &'a BTreeSet<String>,
    /// Whether the topic is a repartition or a replay topic.
    pub is_in_transit: bool,
    pub exactly_once: bool,
    /// Whether this is a first start, with `startAt: latest`.
    pub starts_at_end: bool,
    /// Whether the manifest has `onGap: continue`.
    pub skips_gaps: bool,
}

/// Where a task starts.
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
    /// The group's offset was moved away from this offset, and is obeyed.
    Moved(i64),
    /// The group's offset was moved back to this offset, and is not obeyed.
    NotMovedBack(i64),
    /// The group's offset is this one, which is past the end, and is not obeyed.
    PastTheEnd(i64),
    /// These offsets were deleted before they were read.
    Skipped(Range<i64>),
}

/// Why a task cannot start.
#[derive(Debug, PartialEq)]
pub enum StartError {
    /// These offsets were deleted before they were read.
    Gap(Range<i64>),
    /// The only known offset is this one, which the partition has not reached.
    PastTheEnd(i64),
}

pub fn find_start(inputs: &StartInputs) -> Result<Start, StartError> {
    let Range { start: log_start, end: log_end } = inputs.offset_range;
    let mut notices = Vec::new();

    let is_recreated = inputs.position.is_some_and(|position| !inputs.is_current_topic(position.topic_id));
    if is_recreated {
        notices.push(StartNotice::Recreated);
    }

    let offset = match (inputs.reached_offset(), inputs.external_offset()) {
        (None, None) if inputs.starts_at_end && !is_recreated => log_end,
        (None, None) => log_start,
        (Some(reached), Some(external)) if external != reached => {
            let Resolution { offset, notice } = inputs.resolve_conflict(reached, external);
            notices.push(notice);
            offset
        }
        (Some(offset), _) | (None, Some(offset)) => offset,
    };

    if offset > log_end {
        return Err(StartError::PastTheEnd(offset));
    }
    if offset < log_start {
        let gap = offset..log_start;
        if !inputs.skips_gaps {
            return Err(StartError::Gap(gap));
        }
        notices.push(StartNotice::Skipped(gap));
    }
    Ok(Start { offset: offset.max(log_start), notices })
}

/// Which offset wins when weir's and someone else's differ, and what the operator hears of that.
struct Resolution {
    offset: i64,
    notice: StartNotice,
}

impl StartInputs<'_> {
    fn is_current_topic(&self, topic_id: u128) -> bool {
        is_same_topic(topic_id, self.topic_id)
    }

    /// The position, unless it is from an earlier topic of the same name.
    fn current_position(&self) -> Option<&Position> {
        self.position.filter(|position| self.is_current_topic(position.topic_id))
    }

    /// The offset that weir itself had reached.
    fn reached_offset(&self) -> Option<i64> {
        let from_position = self.current_position().map(|position| position.offset);
        let Some(group_offset) = self.group_offset else { return from_position };
        let from_group = Some(group_offset.offset);

        match group_offset.committed_by {
            CommittedBy::Copy { topic_id, .. } if self.is_current_topic(topic_id) => {
                if self.exactly_once {
                    from_position.or(from_group)
                } else if self.is_in_transit {
                    // The copy leads as it does below, but the position may be of another group that got further.
                    from_position.max(from_group)
                } else {
                    // Without a transaction the group's copy is written before the position.
                    from_group
                }
            }
            CommittedBy::Start { topic_id, .. } if self.is_current_topic(topic_id) => from_position.or(from_group),
            _ => from_position,
        }
    }

    /// The group's offset, if someone other than weir committed it.
    fn external_offset(&self) -> Option<i64> {
        let group_offset = self.group_offset?;
        if group_offset.owner().is_some() {
            return None;
        }
        Some(group_offset.offset)
    }

    /// Chooses between the offset that weir had reached and another to which someone has set the group.
    fn resolve_conflict(&self, reached: i64, external: i64) -> Resolution {
        if external > self.offset_range.end {
            return Resolution { offset: reached, notice: StartNotice::PastTheEnd(external) };
        }

        let has_fed_state = self.current_position().is_some_and(|position| !position.states.is_disjoint(self.states));
        let would_apply_twice = external < reached && (self.is_in_transit || has_fed_state);
        // In a log that was cut back, only a person can say where to go on.
        let is_log_cut_back = reached > self.offset_range.end;
        if would_apply_twice && !is_log_cut_back {
            return Resolution { offset: reached, notice: StartNotice::NotMovedBack(external) };
        }

        // Records that were read before they were deleted are no gap.
        let lowest_offset = reached.min(self.offset_range.start);
        Resolution { offset: external.max(lowest_offset), notice: StartNotice::Moved(reached) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOPIC_ID: u128 = 7;

    /// Finds the start in a partition that has 10..100, for a task that feeds `states` and whose position has fed
    /// `count`. The position is an offset and a topic id.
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
        let mut inputs = StartInputs {
            position: position.as_ref(),
            group_offset: group.as_ref(),
            topic_id: TOPIC_ID,
            offset_range: 10..100,
            states: &states.iter().map(|&state| state.into()).collect(),
            is_in_transit: false,
            exactly_once: true,
            starts_at_end: false,
            skips_gaps: false,
        };
        adjust(&mut inputs);
        find_start(&inputs).map(|start| (start.offset, start.notices))
    }

    fn external(offset: i64) -> Option<(i64, CommittedBy)> {
        Some((offset, CommittedBy::None))
    }

    fn copy(offset: i64, topic_id: u128) -> Option<(i64, CommittedBy)> {
        Some((offset, CommittedBy::Copy { owner: "a".into(), topic_id }))
    }

    #[test]
    fn start_at_is_for_a_first_start_only() {
        let latest = |inputs: &mut StartInputs| inputs.starts_at_end = true;
        assert_eq!(start(None, None, &[], |_| ()), Ok((10, vec![])));
        assert_eq!(start(None, None, &[], latest), Ok((100, vec![])));
        assert_eq!(start(Some((40, TOPIC_ID)), None, &[], latest), Ok((40, vec![])));
        assert_eq!(start(Some((40, 6)), copy(40, 6), &[], latest), Ok((10, vec![StartNotice::Recreated])));
    }

    #[test]
    fn a_moved_offset_is_obeyed_unless_state_would_get_records_twice() {
        let at = Some((40, TOPIC_ID));
        assert_eq!(start(at, external(20), &[], |_| ()), Ok((20, vec![StartNotice::Moved(40)])));
        assert_eq!(start(at, external(0), &[], |_| ()), Ok((10, vec![StartNotice::Moved(40)])));
        assert_eq!(start(at, external(20), &["count.2"], |_| ()), Ok((20, vec![StartNotice::Moved(40)])));
        assert_eq!(start(at, external(60), &["count"], |_| ()), Ok((60, vec![StartNotice::Moved(40)])));
        assert_eq!(start(at, external(20), &["count"], |_| ()), Ok((40, vec![StartNotice::NotMovedBack(20)])));
        let in_transit = |inputs: &mut StartInputs| inputs.is_in_transit = true;
        assert_eq!(start(at, external(20), &[], in_transit), Ok((40, vec![StartNotice::NotMovedBack(20)])));
    }

    #[test]
    fn past_the_end_is_not_the_start() {
        assert_eq!(
            start(Some((40, TOPIC_ID)), external(105), &[], |_| ()),
            Ok((40, vec![StartNotice::PastTheEnd(105)]))
        );
        assert_eq!(start(None, external(105), &[], |_| ()), Err(StartError::PastTheEnd(105)));
        assert_eq!(start(Some((105, TOPIC_ID)), copy(105, TOPIC_ID), &[], |_| ()), Err(StartError::PastTheEnd(105)));
        assert_eq!(
            start(Some((105, TOPIC_ID)), external(90), &["count"], |_| ()),
            Ok((90, vec![StartNotice::Moved(105)]))
        );
    }

    #[test]
    fn a_gap_stops_it_unless_it_may_go_on() {
        assert_eq!(start(Some((4, TOPIC_ID)), None, &[], |_| ()), Err(StartError::Gap(4..10)));
        let skipping = |inputs: &mut StartInputs| inputs.skips_gaps = true;
        assert_eq!(start(Some((4, TOPIC_ID)), None, &[], skipping), Ok((10, vec![StartNotice::Skipped(4..10)])));
        assert_eq!(start(Some((4, TOPIC_ID)), external(10), &["count"], |_| ()), Ok((10, vec![StartNotice::Moved(4)])));
    }

    #[test]
    fn the_copy_leads_only_without_transactions() {
        assert_eq!(start(Some((40, TOPIC_ID)), copy(30, TOPIC_ID), &[], |_| ()), Ok((40, vec![])));
        assert_eq!(
            start(Some((40, TOPIC_ID)), copy(50, TOPIC_ID), &[], |inputs| inputs.exactly_once = false),
            Ok((50, vec![]))
        );
    }

    #[test]
    fn state_never_gets_a_record_twice_and_none_is_skipped_in_silence() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let reached = random.i64(0..=100);
            let other = random.i64(0..120);
            let group = random.choice([None, external(other), copy(other, TOPIC_ID), copy(other, 6)]).unwrap();
            let skips_gaps = random.bool();
            match start(Some((reached, TOPIC_ID)), group, &["count"], |inputs| inputs.skips_gaps = skips_gaps) {
                Ok((offset, notices)) => {
                    assert!(offset >= reached && (10..=100).contains(&offset));
                    let is_told =
                        |notice: &StartNotice| matches!(notice, StartNotice::Moved(_) | StartNotice::Skipped(_));
                    assert_eq!(offset != reached, notices.iter().any(is_told));
                }
                Err(error) => assert!(reached < 10 && !skips_gaps, "{error:?}"),
            }
        }
    }
}
