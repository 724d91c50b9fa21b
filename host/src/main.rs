//! The `weir` executable. It sets up the allocator, and leaves all else to the library.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    weir_host::allocator::return_memory_sooner();
    weir_host::cli::main();
}
