//! Where log records go: to standard error, to the OTLP exporter, and to the console. None of them makes a
//! logger wait in a running host; what finds no room is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::format;
use super::queue::RecordQueue;
use super::record::{LogRecord, LogSource};
use crate::config::{Config, Level, LogFormat};
use crate::telemetry::metrics::{Metrics, Series};
use crate::telemetry::stderr;

const EXPORT_QUEUE_BYTES: usize = 16 << 20;
const RECENT_QUEUE_BYTES: usize = 4 << 20;

/// All destinations of the process's log.
pub struct LogSinks {
    /// `None` if nothing goes to standard error.
    stderr_format: Option<LogFormat>,
    /// Counts the lines for which standard error had no room.
    dropped_lines: Series,
    /// How many of those the log itself has not yet reported.
    unreported_drops: AtomicU64,
    /// `None` if logs are not exported.
    export: Option<ExportQueue>,
    /// The latest records, for the console and for `weir test`.
    recent: Mutex<RecordQueue>,
}

/// The records that wait for the OTLP exporter.
struct ExportQueue {
    records: Mutex<RecordQueue>,
    dropped: Series,
}

impl LogSinks {
    pub fn new(config: &Config, stderr_format: Option<LogFormat>, metrics: &Metrics) -> Self {
        let export = if config.otlp.logs.is_some() {
            let records = Mutex::new(RecordQueue::new(EXPORT_QUEUE_BYTES));
            Some(ExportQueue { records, dropped: metrics.dropped("logs", "queue-full") })
        } else {
            None
        };
        Self {
            stderr_format,
            dropped_lines: metrics.dropped("logs", "stderr-full"),
            unreported_drops: AtomicU64::new(0),
            export,
            recent: Mutex::new(RecordQueue::new(RECENT_QUEUE_BYTES)),
        }
    }

    pub fn write(&self, record: LogRecord) {
        if let Some(format) = self.stderr_format {
            self.write_line(&record, format);
        }
        let record = Arc::new(record);
        if let Some(export) = &self.export {
            let dropped = export.records.lock().push(record.clone());
            export.dropped.add(dropped);
        }
        self.recent.lock().push(record);
    }

    fn write_line(&self, record: &LogRecord, format: LogFormat) {
        let had_room = stderr::write(format::line(record, format));
        if had_room {
            self.report_dropped_lines(record.nanos, format);
        } else {
            self.dropped_lines.add(1);
            self.unreported_drops.fetch_add(1, Relaxed);
        }
    }

    /// Tells the reader of standard error about a gap, if there has been one.
    fn report_dropped_lines(&self, nanos: u64, format: LogFormat) {
        let count = self.unreported_drops.swap(0, Relaxed);
        if count == 0 {
            return;
        }
        let notice = LogRecord {
            nanos,
            level: Level::Warning,
            source: Arc::new(LogSource::runtime()),
            text: format!("{count} lines were dropped, since standard error was not read in time"),
            trace: None,
            attributes: Vec::new(),
        };
        let had_room = stderr::write(format::line(&notice, format));
        if !had_room {
            self.unreported_drops.fetch_add(count, Relaxed);
        }
    }

    pub fn take_for_export(&self, bytes: usize) -> Vec<Arc<LogRecord>> {
        match &self.export {
            Some(export) => export.records.lock().take(bytes),
            None => Vec::new(),
        }
    }

    pub fn recent(&self) -> Vec<Arc<LogRecord>> {
        self.recent.lock().to_vec()
    }
}
