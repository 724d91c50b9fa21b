//! The `clock` and `timers` interfaces. A change to a timer is only staged here, and its stream stores it.

use wasmtime::{Result, ensure};

use crate::sandbox::effects::{TimerAction, TimerChange};
use crate::sandbox::host_state::HostState;
use crate::sandbox::timer::Timer;
use crate::sandbox::wit;
use crate::state::StateStore;

const MAX_NAME_BYTES: usize = 256;
const MAX_PAYLOAD_BYTES: usize = 4096;
/// What a change costs the host beyond the name and the payload. A timer has two entries in the store.
const CHANGE_BYTES: usize = 2 * StateStore::MEMORY_OVERHEAD;

impl wit::clock::Host for HostState {
    fn now(&mut self) -> Result<i64> {
        ensure!(!self.inputs.range.is_empty(), "the guest read the clock during `start`");
        Ok(self.inputs.now)
    }
}

impl wit::timers::Host for HostState {
    fn set(&mut self, input: u32, timer: Timer) -> Result<()> {
        self.stage_timer_change(input, TimerAction::Set(timer))
    }

    fn cancel(&mut self, input: u32, name: String) -> Result<()> {
        self.stage_timer_change(input, TimerAction::Cancel(name))
    }
}

impl HostState {
    fn stage_timer_change(&mut self, input: u32, action: TimerAction) -> Result<()> {
        self.check_input(input)?;
        match checked_size(&action) {
            Ok(bytes) => {
                self.effects.timer_changes.push(TimerChange { input: input as usize, action });
                self.limiter.charge_output(CHANGE_BYTES + bytes)
            }
            Err(reason) => {
                self.fail_input(input, &reason);
                Ok(())
            }
        }
    }
}

/// Gives the bytes of the name and the payload, or says which field is outside its limits.
fn checked_size(action: &TimerAction) -> Result<usize, String> {
    let name_bytes = action.name().len();
    if !(1..=MAX_NAME_BYTES).contains(&name_bytes) {
        return Err(format!("a timer's name has {name_bytes} bytes, and may have 1 to {MAX_NAME_BYTES}"));
    }
    let TimerAction::Set(Timer { time, payload, .. }) = action else { return Ok(name_bytes) };
    if *time < 0 {
        return Err(format!("a timer has the time {time}, which is before 1970"));
    }
    if payload.len() > MAX_PAYLOAD_BYTES {
        return Err(format!("a timer's payload has {} bytes, and may have {MAX_PAYLOAD_BYTES}", payload.len()));
    }
    Ok(name_bytes + payload.len())
}
