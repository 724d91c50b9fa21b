#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    return_memory_sooner();
    weir_host::cli::main();
}

/// Kafka's buffers come in every size, and a second's worth of freed ones doubles the resident memory.
#[allow(unsafe_code)]
fn return_memory_sooner() {
    const PURGE_DELAY_MILLIS: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: no other thread has started.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY_MILLIS, 100) }
}
