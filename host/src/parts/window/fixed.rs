//! Finds the tumbling or hopping windows that a message is in.

/// Some windows that follow each other, by their starts.
#[derive(Debug, PartialEq)]
pub struct FixedWindows {
    first_start: i64,
    last_start: i64,
    every: i64,
    /// An earlier window has the message's time too, but has closed.
    pub is_partial: bool,
}

impl FixedWindows {
    /// The windows that have `time`, and whose last millisecond is after `closed_until`. None starts before 1970.
    pub fn still_open(size: i64, every: i64, time: i64, closed_until: i64) -> Option<Self> {
        let first_start_to_reach = |time: i64| (time - size + every).max(0) / every * every;
        let first_start = first_start_to_reach(time.max(closed_until + 1));
        let last_start = time / every * every;
        let is_partial = first_start > first_start_to_reach(time);
        (first_start <= last_start).then_some(Self { first_start, last_start, every, is_partial })
    }

    pub fn starts(&self) -> impl DoubleEndedIterator<Item = i64> + use<> {
        let Self { first_start, last_start, every, .. } = *self;
        (first_start / every..=last_start / every).map(move |index| index * every)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::NO_TIME;

    #[test]
    fn the_open_windows_are_those_that_a_search_of_all_finds() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let size = random.i64(1..12);
            let (every, time) = (random.i64(1..=size), random.i64(0..40));
            let closed_until = if random.u8(..5) == 0 { NO_TIME } else { random.i64(-5..50) };
            let all: Vec<_> = (0..=time).filter(|start| start % every == 0 && time < start + size).collect();
            let open: Vec<_> = all.iter().copied().filter(|start| start + size - 1 > closed_until).collect();

            let found = FixedWindows::still_open(size, every, time, closed_until);
            let found = found.map(|windows| (windows.starts().collect(), windows.is_partial));
            let is_partial = open != all;
            assert_eq!(found, (!open.is_empty()).then_some((open, is_partial)), "{size} {every} {time} {closed_until}");
        }
    }
}
