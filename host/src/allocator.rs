//! What weir tells mimalloc, which is its allocator and librdkafka's.
#![allow(unsafe_code)]

/// Shortens the time for which freed memory is kept from the system. Call it before any thread starts.
///
/// Kafka's buffers come in every size, and the default of a second's worth of freed ones doubles the resident memory.
pub fn return_memory_sooner() {
    /// The number of `mi_option_purge_delay`, which the bindings do not name.
    const PURGE_DELAY_OPTION: libmimalloc_sys::mi_option_t = 15;
    const PURGE_DELAY_MILLIS: std::ffi::c_long = 100;

    // SAFETY: it only sets a number.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY_OPTION, PURGE_DELAY_MILLIS) }
}

/// Returns this thread's free memory to the system. That otherwise happens only while the thread allocates.
pub fn return_free_memory() {
    // SAFETY: any thread may call it at any time.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
