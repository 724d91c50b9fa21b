//! Finds where two lists differ, by Myers' algorithm with a bound on its steps.
//!
//! An edit removes one item of the old list, or adds one of the new. A path is a series of edits, each followed by
//! as many equal items as there are. The search tries all paths of one edit, then of two, and so on.

use std::ops::Range;

/// Items of the old list, and those that the new list has instead.
pub struct Gap {
    pub removed: Range<usize>,
    pub added: Range<usize>,
}

/// The paths that have a certain number of edits. For each number of removals among those, it says how far into the
/// old list the best such path gets.
type Round = Vec<usize>;

/// The last edit of a path.
struct Edit {
    kind: EditKind,
    /// How far into the old list the path is after it.
    old_index: usize,
    /// How far into the new list the path is after it.
    new_index: usize,
}

/// What an edit does to the old list.
#[derive(Clone, Copy, PartialEq)]
enum EditKind {
    Removal,
    Addition,
}

/// The gaps between two lists, in order. Items are paired by their indexes, unless a shift is found that needs fewer
/// operations. The search for that takes from `steps_left`, and gives up when none are left.
pub fn gaps(old: &[usize], new: &[usize], steps_left: &mut usize) -> Vec<Gap> {
    let start = count_equal(old.iter(), new.iter());
    let equal_at_end = count_equal(old[start..].iter().rev(), new[start..].iter().rev());
    let old_middle = start..old.len() - equal_at_end;
    let new_middle = start..new.len() - equal_at_end;

    let fewest_edits = search(&old[old_middle.clone()], &new[new_middle.clone()], start, steps_left);
    let all_the_rest = vec![Gap { removed: start..old.len(), added: start..new.len() }];
    let only_the_middle = vec![Gap { removed: old_middle, added: new_middle }];

    // Of candidates that cost the same, the first is taken.
    let candidates = [all_the_rest, only_the_middle].into_iter().chain(fewest_edits);
    candidates.min_by_key(|gaps| gaps.iter().map(|gap| cost(old, new, gap)).sum::<usize>()).unwrap_or_default()
}

/// How many items need an operation, if those of a gap are paired by their indexes.
fn cost(old: &[usize], new: &[usize], gap: &Gap) -> usize {
    let removed = &old[gap.removed.clone()];
    let added = &new[gap.added.clone()];
    let changed = removed.iter().zip(added).filter(|(old, new)| old != new).count();
    changed + removed.len().abs_diff(added.len())
}

/// How many items are equal, up to the first that differ.
fn count_equal<'a>(old: impl Iterator<Item = &'a usize>, new: impl Iterator<Item = &'a usize>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).count()
}

/// The gaps of the path with the fewest edits, each moved by `offset`. The lists must differ in their first items.
fn search(old: &[usize], new: &[usize], offset: usize, steps_left: &mut usize) -> Option<Vec<Gap>> {
    if old.is_empty() || new.is_empty() {
        return None;
    }
    // The index of a round is its number of edits. With no edit a path gets nowhere.
    let mut rounds: Vec<Round> = vec![vec![0]];
    loop {
        let edits = rounds.len();
        let mut round = Round::with_capacity(edits + 1);
        for removals in 0..=edits {
            let Edit { old_index, new_index, .. } = last_edit(&rounds, edits, removals);
            let equal = count_equal(old.iter().skip(old_index), new.iter().skip(new_index));
            *steps_left = steps_left.checked_sub(equal + 1)?;
            if old_index + equal == old.len() && new_index + equal == new.len() {
                return Some(trace_back(&rounds, removals, offset));
            }
            round.push(old_index + equal);
        }
        rounds.push(round);
    }
}

/// The last edit of the best path that has so many edits, of which so many are removals.
fn last_edit(rounds: &[Round], edits: usize, removals: usize) -> Edit {
    let previous = &rounds[edits - 1];
    let additions = edits - removals;
    let is_removal = additions == 0 || (removals > 0 && previous[removals - 1] + 1 > previous[removals]);
    let kind = if is_removal { EditKind::Removal } else { EditKind::Addition };
    let old_index = match kind {
        EditKind::Removal => previous[removals - 1] + 1,
        EditKind::Addition => previous[removals],
    };
    Edit { kind, old_index, new_index: old_index + additions - removals }
}

/// Follows the path that has reached the end back to its start, and joins adjacent edits into gaps.
fn trace_back(rounds: &[Round], mut removals: usize, offset: usize) -> Vec<Gap> {
    let mut gaps: Vec<Gap> = Vec::new();
    for edits in (1..=rounds.len()).rev() {
        let edit = last_edit(rounds, edits, removals);
        let old_end = offset + edit.old_index;
        let new_end = offset + edit.new_index;
        let gap = match edit.kind {
            EditKind::Removal => Gap { removed: old_end - 1..old_end, added: new_end..new_end },
            EditKind::Addition => Gap { removed: old_end..old_end, added: new_end - 1..new_end },
        };

        match gaps.last_mut() {
            Some(next) if next.removed.start == old_end && next.added.start == new_end => {
                next.removed.start = gap.removed.start;
                next.added.start = gap.added.start;
            }
            _ => gaps.push(gap),
        }
        if edit.kind == EditKind::Removal {
            removals -= 1;
        }
    }
    gaps.reverse();
    gaps
}
