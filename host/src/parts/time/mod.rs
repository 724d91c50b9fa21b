//! A part's time, which closes its windows and fires its timers. docs/time.md has the rules.
//!
//! - At a `source`, each message gets its time, and the watermark by which it may be late.
//! - Each `task` sums up how far its source partitions have got as a `progress`, and sends that on in a `mark`.
//! - The `plan` says which parts have a time, and which tasks send them marks.
//! - From the marks, the `pace` decides how far the part's time goes. That is `stored` with its state, and says what is
//!   `due`. Its `lag` is for whoever is on call.
//!
//! A worker, or what stands in for one, keeps a [`TaskTime`] for each task and does this:
//!
//! 1. It gives records to [`TaskTime::take_marks`] first. If that takes none, those [`before_next_mark`] go to the
//!    pipeline, and then their effects to [`TaskTime::note_records`].
//! 2. After marks it calls [`TimePlan::advance`].
//! 3. It runs the pipeline on `Work::due` for as long as [`TimePlan::find_due`] gives a queue. Just before a commit it
//!    does the same for [`TimePlan::has_updates`].
//! 4. Now and then it calls [`TaskTime::note_at_end`] for each source partition that is read to its end, and sends
//!    [`TimePlan::marks`].
//!
//! What has a clock of its own may move that straight to [`TimePlan::next_idle`] or [`TimePlan::next_due`].

mod due;
mod lag;
mod mark;
mod pace;
mod plan;
mod progress;
mod source;
mod stored;
mod task;

pub(super) use due::{Closed, Due, Fired};
pub use lag::{HeldBack, TimeLag};
pub use mark::{before_next_mark, is_mark};
pub use plan::{TimePlan, TimedTask};
pub use source::parse_time;
pub(super) use stored::StoredTime;
pub use task::TaskTime;
