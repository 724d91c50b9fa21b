//! Passes every message on.

use weir_guest::{Context, Message, Result};

fn relay(message: Message, cx: &mut Context) -> Result {
    cx.emit(&message)?;
    Ok(())
}

weir_guest::stream!(relay);
