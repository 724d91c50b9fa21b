//! Finds where two lists differ, by Myers' algorithm with a bound on its steps.

use std::ops::Range;

/// Items of the old list, and those that the new list has in their place.
pub struct Gap {
    pub removed: Range<usize>,
    pub added: Range<usize>,
}

/// In order. Items are paired by their places, unless a shift is found that needs fewer operations.
pub fn gaps(old: &[usize], new: &[usize], steps_left: &mut usize) -> Vec<Gap> {
    let start = common(old.iter(), new.iter());
    let end = common(old[start..].iter().rev(), new[start..].iter().rev());
    let (old_middle, new_middle) = (&old[start..old.len() - end], &new[start..new.len() - end]);

    let middle = Gap { removed: start..old.len() - end, added: start..new.len() - end };
    let whole = Gap { removed: start..old.len(), added: start..new.len() };
    let shifted = shortest(old_middle, new_middle, start, steps_left);
    let candidates = [vec![whole], vec![middle]].into_iter().chain(shifted);
    candidates.min_by_key(|gaps| gaps.iter().map(|gap| cost(old, new, gap)).sum::<usize>()).unwrap_or_default()
}

/// How many items need an operation, if those of a gap are paired by their places.
fn cost(old: &[usize], new: &[usize], gap: &Gap) -> usize {
    let (removed, added) = (&old[gap.removed.clone()], &new[gap.added.clone()]);
    removed.iter().zip(added).filter(|(old, new)| old != new).count() + removed.len().abs_diff(added.len())
}

fn common<'a>(old: impl Iterator<Item = &'a usize>, new: impl Iterator<Item = &'a usize>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).count()
}

/// The gaps of the fewest removals and additions, each moved by `offset`. The lists differ in their first items.
fn shortest(old: &[usize], new: &[usize], offset: usize, steps_left: &mut usize) -> Option<Vec<Gap>> {
    if old.is_empty() || new.is_empty() {
        return None;
    }
    // `rounds[edits][removals]` is how far into `old` a path gets with so many edits, of which so many remove.
    let mut rounds = vec![vec![0]];
    loop {
        let edits = rounds.len();
        let mut round = Vec::with_capacity(edits + 1);
        for removals in 0..=edits {
            let (_, x) = last_edit(&rounds[edits - 1], removals);
            let y = x + edits - 2 * removals;
            let equal = common(old.iter().skip(x), new.iter().skip(y));
            *steps_left = steps_left.checked_sub(equal + 1)?;
            if x + equal == old.len() && y + equal == new.len() {
                return Some(trace_back(&rounds, removals, offset));
            }
            round.push(x + equal);
        }
        rounds.push(round);
    }
}

/// Whether the best path with so many removals ends in one, and how far into the old list it is after that edit.
fn last_edit(before: &[usize], removals: usize) -> (bool, usize) {
    let by_removal = removals.checked_sub(1).map(|fewer| before[fewer] + 1);
    let by_addition = before.get(removals).copied();
    (by_removal > by_addition, by_removal.max(by_addition).unwrap_or_default())
}

fn trace_back(rounds: &[Vec<usize>], mut removals: usize, offset: usize) -> Vec<Gap> {
    let mut gaps: Vec<Gap> = Vec::new();
    for edits in (1..=rounds.len()).rev() {
        let (is_removal, x) = last_edit(&rounds[edits - 1], removals);
        let (x, y) = (offset + x, offset + x + edits - 2 * removals);
        let (removed, added) = if is_removal { (x - 1..x, y..y) } else { (x..x, y - 1..y) };
        match gaps.last_mut().filter(|next| next.removed.start == x && next.added.start == y) {
            Some(next) => (next.removed.start, next.added.start) = (removed.start, added.start),
            None => gaps.push(Gap { removed, added }),
        }
        removals -= usize::from(is_removal);
    }
    gaps.reverse();
    gaps
}
