//! Sends the records of the `log` crate to the application's log.

use crate::Level;
use crate::host::telemetry;
use crate::run::CURRENT_INPUT;

struct Bridge;

fn level(level: log::Level) -> Level {
    match level {
        log::Level::Error => Level::Severe,
        log::Level::Warn => Level::Warning,
        log::Level::Info => Level::Info,
        log::Level::Debug => Level::Fine,
        log::Level::Trace => Level::Finest,
    }
}

impl log::Log for Bridge {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        telemetry::is_logged(level(metadata.level()))
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            telemetry::log(CURRENT_INPUT.get(), level(record.level()), &record.args().to_string(), &[]);
        }
    }

    fn flush(&self) {}
}

pub fn install() {
    if log::set_logger(&Bridge).is_ok() {
        log::set_max_level(log::LevelFilter::Trace);
    }
}
