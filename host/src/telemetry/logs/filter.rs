//! Which records are written: each logger's level, and its rate.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use parking_lot::Mutex;

use super::rate_limit::TokenBucket;
use crate::config::{Level, LogLevels};

/// Stands for no [`Level`].
const UNSET: u8 = u8::MAX;

/// The configured levels, and the filter of each logger name that is in use.
pub struct Filters {
    levels: LogLevels,
    /// Those of `weir debug`, by application.
    for_debugging: BTreeMap<String, Level>,
    by_logger: HashMap<String, Arc<Filter>>,
}

/// All loggers of one name share it.
pub struct Filter {
    /// The least [`Level`] that is written.
    min_level: AtomicU8,
    /// What takes its place while an application of this name is debugged.
    debug_level: AtomicU8,
    pub rate_limit: Mutex<TokenBucket>,
    /// The same rate applies to the event traces of failures that the sampler had dropped.
    pub failure_rate_limit: Mutex<TokenBucket>,
}

impl Filters {
    pub fn new(levels: LogLevels) -> Self {
        Self { levels, for_debugging: BTreeMap::new(), by_logger: HashMap::new() }
    }

    pub fn get_or_create(&mut self, logger: &str) -> Arc<Filter> {
        if let Some(filter) = self.by_logger.get(logger) {
            return filter.clone();
        }
        // Deployers choose the names, so those that nothing has any more must go.
        if self.by_logger.len() == self.by_logger.capacity() {
            self.by_logger.retain(|_, filter| Arc::strong_count(filter) > 1);
        }

        let filter = Arc::new(Filter {
            min_level: AtomicU8::new(UNSET),
            debug_level: AtomicU8::new(UNSET),
            rate_limit: Mutex::new(TokenBucket::full()),
            failure_rate_limit: Mutex::new(TokenBucket::full()),
        });
        self.apply(logger, &filter);
        self.by_logger.insert(logger.into(), filter.clone());
        filter
    }

    pub fn set_levels(&mut self, levels: LogLevels) {
        self.levels = levels;
        self.apply_to_all();
    }

    pub fn set_for_debugging(&mut self, levels: BTreeMap<String, Level>) {
        self.for_debugging = levels;
        self.apply_to_all();
    }

    fn apply_to_all(&self) {
        self.by_logger.iter().for_each(|(logger, filter)| self.apply(logger, filter));
    }

    fn apply(&self, logger: &str, filter: &Filter) {
        filter.min_level.store(self.levels.of(logger) as u8, Relaxed);
        filter.debug_level.store(self.for_debugging.get(logger).map_or(UNSET, |&level| level as u8), Relaxed);
    }
}

impl Filter {
    /// `of_application` is the filter of the application that the record is from or about, if there is one.
    #[inline]
    pub fn passes(&self, level: Level, of_application: Option<&Self>) -> bool {
        match of_application.map_or(UNSET, |filter| filter.debug_level.load(Relaxed)) {
            UNSET => level as u8 >= self.min_level.load(Relaxed),
            debug_level => level as u8 >= debug_level,
        }
    }
}
