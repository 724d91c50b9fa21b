//! Sends the records of the `log` crate to the application's log.

use crate::Level;
use crate::current_input::CURRENT_INPUT;
use crate::host::telemetry;

/// A logger that calls the host.
struct HostLogger;

fn host_level(level: log::Level) -> Level {
    match level {
        log::Level::Error => Level::Severe,
        log::Level::Warn => Level::Warning,
        log::Level::Info => Level::Info,
        log::Level::Debug => Level::Fine,
        log::Level::Trace => Level::Finest,
    }
}

impl log::Log for HostLogger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        telemetry::is_logged(host_level(metadata.level()))
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            let text = record.args().to_string();
            telemetry::log(CURRENT_INPUT.get(), host_level(record.level()), &text, &[]);
        }
    }

    fn flush(&self) {}
}

/// Does nothing if a logger is set already. All levels are let through, since the host decides which are on.
pub fn install() {
    if log::set_logger(&HostLogger).is_ok() {
        log::set_max_level(log::LevelFilter::Trace);
    }
}
