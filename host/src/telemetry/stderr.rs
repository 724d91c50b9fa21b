//! Standard error. A command writes to it at once. A host queues its lines, so that a reader that hangs stops nothing.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

const QUEUE_BYTES: usize = 8 << 20;
/// A flush gives up on a reader that has not taken one line in this time.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

static QUEUE: OnceLock<Queue> = OnceLock::new();

/// From now on lines wait in a queue, and a thread writes them. Call [`flush`] before the process ends.
pub fn start_queue() -> std::io::Result<()> {
    std::thread::Builder::new().name("stderr".into()).spawn(|| QUEUE.wait().write_forever(&mut std::io::stderr()))?;
    QUEUE.get_or_init(|| Queue::new(QUEUE_BYTES));
    Ok(())
}

/// Writes or queues a line, which must end with its newline. Says whether there was room for it.
pub fn write(line: String) -> bool {
    match QUEUE.get() {
        Some(queue) => queue.push(line),
        None => {
            // `eprint!` would panic on a closed pipe or a full disk.
            let _ = std::io::stderr().write_all(line.as_bytes());
            true
        }
    }
}

/// Makes [`flush`] end by `deadline`, however slow the reader is.
pub fn flush_by(deadline: Instant) {
    if let Some(queue) = QUEUE.get() {
        queue.state.lock().deadline = Some(deadline);
    }
}

/// Waits until the queued lines are written, for as long as the reader goes on taking them.
pub fn flush() {
    if let Some(queue) = QUEUE.get() {
        queue.flush(STALL_TIMEOUT);
    }
}

/// The lines that wait for the writing thread.
struct Queue {
    /// In bytes.
    capacity: usize,
    state: Mutex<State>,
    line_queued: Condvar,
    line_written: Condvar,
}

/// What the queue's lock guards.
#[derive(Default)]
struct State {
    lines: VecDeque<String>,
    /// The memory of `lines`, and of the line that is being written.
    bytes: usize,
    /// The queue stays full until it is half empty, so that a slow reader gets runs of lines and few gaps.
    is_full: bool,
    /// When the write that is under way began.
    writing_since: Option<Instant>,
    /// When a flush must end.
    deadline: Option<Instant>,
}

impl Queue {
    fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default(), line_queued: Condvar::new(), line_written: Condvar::new() }
    }

    fn push(&self, line: String) -> bool {
        let mut state = self.state.lock();
        let full_from = if state.is_full { self.capacity / 2 } else { self.capacity };
        state.is_full = state.bytes >= full_from;
        if state.is_full {
            return false;
        }
        state.bytes += line.capacity();
        state.lines.push_back(line);
        self.line_queued.notify_one();
        true
    }

    /// Writes lines as they come. It never returns.
    fn write_forever(&self, out: &mut impl Write) {
        let mut state = self.state.lock();
        loop {
            let Some(line) = state.lines.pop_front() else {
                self.line_queued.wait(&mut state);
                continue;
            };
            state.writing_since = Some(Instant::now());
            let _ = MutexGuard::unlocked(&mut state, || out.write_all(line.as_bytes()));
            state.writing_since = None;
            state.bytes -= line.capacity();
            self.line_written.notify_all();
        }
    }

    fn flush(&self, stall_timeout: Duration) {
        let mut state = self.state.lock();
        while state.bytes > 0 {
            let mut give_up_at = state.writing_since.unwrap_or_else(Instant::now) + stall_timeout;
            if let Some(deadline) = state.deadline {
                give_up_at = give_up_at.min(deadline);
            }
            if Instant::now() >= give_up_at {
                return;
            }
            self.line_written.wait_until(&mut state, give_up_at);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::sync::Arc;

    use super::*;

    #[test]
    fn lines_wait_for_a_reader_that_hangs_and_those_that_find_no_room_are_refused() {
        let queue = Arc::new(Queue::new(1 << 16));
        let (reader, mut writer) = std::io::pipe().unwrap();
        let writing_queue = queue.clone();
        std::thread::spawn(move || writing_queue.write_forever(&mut writer));
        let lines = (0..10_000).map(|number| format!("{number:1000}"));
        let taken: Vec<_> = lines.filter(|line| queue.push(format!("{line}\n"))).collect();
        assert!((1..5000).contains(&taken.len()), "{}", taken.len());
        queue.flush(Duration::from_millis(10));

        let count = taken.len();
        let read =
            std::thread::spawn(move || Vec::from_iter(BufReader::new(reader).lines().take(count).map(Result::unwrap)));
        queue.flush(Duration::from_secs(3600));
        assert_eq!(queue.state.lock().bytes, 0);
        assert_eq!(read.join().unwrap(), taken);
        assert!(queue.push("more\n".into()));
    }

    #[test]
    fn a_flush_ends_at_its_deadline() {
        let queue = Queue::new(100);
        assert!(queue.push("unread\n".into()));
        queue.state.lock().deadline = Some(Instant::now());
        queue.flush(Duration::from_secs(3600));
        assert_eq!(queue.state.lock().lines, ["unread\n"]);
    }
}
