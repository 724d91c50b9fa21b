//! A guest instance's WASI context: clocks, random numbers, and two streams into its log.

use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView};

use super::log_stream::LogStream;
use super::repeatable::Repeatable;
use crate::config::Level;
use crate::telemetry::Logger;

/// The most random bytes that one call may ask for.
const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// The most WASI resources, such as streams and timers, that a guest instance may hold.
const MAX_RESOURCES: usize = 4096;

/// What WASI's imports work on. It has no files, network, variables or arguments.
pub struct WasiState {
    context: WasiCtx,
    table: ResourceTable,
    stdout: LogStream,
    stderr: LogStream,
    /// With none, the clocks and the random numbers are the machine's.
    pub repeatable: Option<Repeatable>,
}

impl WasiState {
    pub fn new(logger: &Logger, max_line_bytes: usize, repeatable: Option<Repeatable>) -> Self {
        let stdout = LogStream::new(logger.clone(), Level::Info, max_line_bytes);
        let stderr = LogStream::new(logger.clone(), Level::Warning, max_line_bytes);
        let mut builder = WasiCtx::builder();
        if let Some(repeatable) = &repeatable {
            repeatable.install(&mut builder);
        }
        let context = builder
            .stdout(stdout.clone())
            .stderr(stderr.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .build();

        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Self { context, table, stdout, stderr, repeatable }
    }

    pub fn view(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.context, table: &mut self.table }
    }

    /// Logs what the guest wrote without ending the line.
    pub fn flush(&self) {
        self.stdout.end_line();
        self.stderr.end_line();
    }
}
