//! A guest's standard output or standard error, which goes to its application's log.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::config::Level;
use crate::telemetry::Logger;

/// The most bytes that a guest may write at once.
const MAX_WRITE_BYTES: usize = 64 << 10;

/// Makes a log record of each line. What exceeds the size limit is left out. Clones write to the same line.
#[derive(Clone)]
pub struct LogStream {
    logger: Logger,
    level: Level,
    max_line_bytes: usize,
    unfinished_line: Arc<Mutex<Vec<u8>>>,
}

impl LogStream {
    pub fn new(logger: Logger, level: Level, max_line_bytes: usize) -> Self {
        Self { logger, level, max_line_bytes, unfinished_line: Arc::default() }
    }

    /// Logs what has been written since the last newline.
    pub fn end_line(&self) {
        self.log_and_clear(&mut self.unfinished_line.lock());
    }

    fn log_and_clear(&self, line: &mut Vec<u8>) {
        if !line.trim_ascii().is_empty() {
            self.logger.log(self.level, None, String::from_utf8_lossy(line.trim_ascii_end()), Vec::new());
        }
        line.clear();
    }
}

impl OutputStream for LogStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        // A line keeps twice the limit, so that a secret across the limit is still whole when it is masked.
        let capacity = 2 * self.max_line_bytes;
        let mut line = self.unfinished_line.lock();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = capacity.saturating_sub(line.len());
            line.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.log_and_clear(&mut line);
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for LogStream {
    async fn ready(&mut self) {}
}

impl IsTerminal for LogStream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for LogStream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and that is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
