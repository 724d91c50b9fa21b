//! The WASI that a guest gets: clocks, random numbers, and two streams into its log.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::staging::Host;
use crate::config::Level;
use crate::telemetry::Logger;

pub struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    streams: [Lines; 2],
}

impl Wasi {
    pub fn new(logger: &Logger, longest_line: usize) -> Self {
        let lines = |level| Lines { logger: logger.clone(), level, longest: longest_line, unfinished: Arc::default() };
        let streams = [lines(Level::Info), lines(Level::Warning)];
        let context = WasiCtx::builder()
            .stdout(streams[0].clone())
            .stderr(streams[1].clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(1 << 20)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(4096);
        Self { context, table, streams }
    }

    /// Logs what the guest wrote without ending the line.
    pub fn flush(&self) {
        self.streams.iter().for_each(|lines| lines.end_line(&mut lines.unfinished.lock()));
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.context, table: &mut self.wasi.table }
    }
}

/// Files and sockets are linked, since interpreters import them, but none is granted.
pub fn add_to(linker: &mut Linker<Host>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    monotonic_clock::add_to_linker::<_, HasSelf<Host>>(linker, |host| host)
}

/// WASI's own clock, except that a sleep counts against the time limit.
impl monotonic_clock::Host for Host {
    fn now(&mut self) -> Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        // The timer rounds up to whole milliseconds.
        self.meter.spend_time(Duration::from_millis(nanos.div_ceil(1_000_000)))?;
        self.clocks().subscribe_duration(nanos)
    }
}

/// Makes a log record of each line. What passes the size limit is left out.
#[derive(Clone)]
struct Lines {
    logger: Logger,
    level: Level,
    longest: usize,
    unfinished: Arc<Mutex<Vec<u8>>>,
}

impl Lines {
    fn end_line(&self, line: &mut Vec<u8>) {
        if !line.trim_ascii().is_empty() {
            self.logger.log(self.level, None, String::from_utf8_lossy(line.trim_ascii_end()), Vec::new());
        }
        line.clear();
    }
}

impl OutputStream for Lines {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut line = self.unfinished.lock();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            // Twice the limit, so that a secret across it is still whole when it is masked.
            let room = (2 * self.longest).saturating_sub(line.len());
            line.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line(&mut line);
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Lines {
    async fn ready(&mut self) {}
}

impl IsTerminal for Lines {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Lines {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and that is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
