//! The `weir` executable. It sets up the allocator, and leaves all else to the library.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    return_memory_sooner();
    weir_host::cli::main();
}

/// Shortens the time for which mimalloc keeps freed memory from the system.
///
/// Kafka's buffers come in every size, and the default of a second's worth of freed ones doubles the resident memory.
#[allow(unsafe_code)]
fn return_memory_sooner() {
    /// The number of `mi_option_purge_delay`, which the bindings do not name.
    const PURGE_DELAY_OPTION: libmimalloc_sys::mi_option_t = 15;
    const PURGE_DELAY_MILLIS: std::ffi::c_long = 100;

    // SAFETY: no other thread has started.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY_OPTION, PURGE_DELAY_MILLIS) }
}
