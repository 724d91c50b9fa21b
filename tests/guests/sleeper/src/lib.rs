//! Sets a timer and has no handler for it, so the host must refuse it.

use weir_guest::{Context, Message, Result, TimeBase};

fn set_timer(_: Message, cx: &mut Context) -> Result {
    cx.timers().set("never", TimeBase::Clock, 0, &())
}

weir_guest::stream!(set_timer);
