//! Puts the events of one trace in order, within a limit on memory.

use std::collections::BTreeMap;

use super::event::Event;

/// The earliest events of a trace, as many as fit, and what is known of them all.
pub struct Trace {
    /// How many events were added, including those that were left out.
    pub count: usize,
    /// The time of the latest of them.
    pub end_nanos: u64,
    kept: BTreeMap<EventOrder, Event>,
    kept_bytes: usize,
    /// The earliest event that was left out. None after it is kept, so that there is no gap.
    first_left_out: Option<EventOrder>,
    max_events: usize,
    max_bytes: usize,
}

/// Events sort by their times, and then by the order in which they were added.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct EventOrder {
    nanos: u64,
    sequence: usize,
}

impl Trace {
    /// Makes a trace that keeps all its events.
    pub fn whole() -> Self {
        Self::up_to(usize::MAX, usize::MAX)
    }

    /// Makes a trace with limits. It keeps the first event whatever its size.
    pub fn up_to(max_events: usize, max_bytes: usize) -> Self {
        Self {
            count: 0,
            end_nanos: 0,
            kept: BTreeMap::new(),
            kept_bytes: 0,
            first_left_out: None,
            max_events,
            max_bytes,
        }
    }

    /// Events may be added in any order.
    pub fn add(&mut self, event: Event) {
        let order = EventOrder { nanos: event.nanos, sequence: self.count };
        self.count += 1;
        self.end_nanos = self.end_nanos.max(event.nanos);
        if self.first_left_out.is_some_and(|left_out| order > left_out) {
            return;
        }

        self.kept_bytes += event.text.len();
        self.kept.insert(order, event);
        while self.kept.len() > 1 && self.exceeds_limits() {
            self.leave_out_latest();
        }
    }

    fn exceeds_limits(&self) -> bool {
        self.kept.len() > self.max_events || self.kept_bytes > self.max_bytes
    }

    fn leave_out_latest(&mut self) {
        if let Some((order, event)) = self.kept.pop_last() {
            self.kept_bytes -= event.text.len();
            self.first_left_out = Some(order);
        }
    }

    /// The earliest event.
    pub fn first(&self) -> Option<&Event> {
        self.kept.values().next()
    }

    /// The events that were kept, in the order of their times.
    pub fn into_events(self) -> Vec<Event> {
        self.kept.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_that_is_cut_has_its_earliest_events_with_no_gap_and_counts_them_all() {
        const MAX_EVENTS: usize = 10;
        const MAX_BYTES: usize = 150;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut events = Vec::new();
            for nanos in 0..random.u64(1..40) {
                events.push(Event { nanos, text: "x".repeat(random.usize(1..30)), ..Event::default() });
            }
            let count = events.len();

            let mut fitting = 0;
            let mut bytes = 0;
            for event in events.iter().take(MAX_EVENTS) {
                bytes += event.text.len();
                if bytes <= MAX_BYTES {
                    fitting += 1;
                }
            }

            random.shuffle(&mut events);
            let mut trace = Trace::up_to(MAX_EVENTS, MAX_BYTES);
            for event in events {
                trace.add(event);
            }
            assert_eq!(trace.count, count);
            assert_eq!(trace.end_nanos, count as u64 - 1);
            assert!(trace.into_events().iter().map(|event| event.nanos).eq(0..fitting));
        }
    }
}
