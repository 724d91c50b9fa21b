//! Counts the threads of a client towards the application that made the client.
//!
//! Quirk "A client does not say which threads are its own".
//! So `build.rs` has the linker send librdkafka's calls of `thrd_create` through here. A client's main thread starts
//! the others, which therefore inherit its account.

use std::ffi::{c_int, c_void};

use crate::telemetry::Account;

type Start = unsafe extern "C" fn(*mut c_void) -> c_int;
type Work = Box<dyn FnOnce() -> c_int>;

const THRD_SUCCESS: c_int = 0;

unsafe extern "C" {
    fn __real_thrd_create(thread: *mut c_void, start: Start, argument: *mut c_void) -> c_int;
}

/// # Safety
/// As for C's `thrd_create`. librdkafka's threads all end by returning.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_thrd_create(thread: *mut c_void, start: Start, argument: *mut c_void) -> c_int {
    // SAFETY: the caller meant this call to be made on the new thread.
    let work: Work = Box::new(Account::inherited_by(move || unsafe { start(argument) }));
    let work = Box::into_raw(Box::new(work));

    // SAFETY: the new thread takes the box. If there is none, nothing else has it.
    unsafe {
        let outcome = __real_thrd_create(thread, run, work.cast());
        if outcome != THRD_SUCCESS {
            drop(Box::from_raw(work));
        }
        outcome
    }
}

/// # Safety
/// `work` is a boxed [`Work`] that nothing else has.
unsafe extern "C" fn run(work: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { Box::from_raw(work.cast::<Work>())() }
}
