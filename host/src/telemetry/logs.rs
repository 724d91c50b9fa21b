//! Named loggers. A record goes to standard error and to OTLP, and may wait for each in a bounded queue.

use std::collections::{HashMap, VecDeque};
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::{Metrics, Series, clock, cut, log_text, stderr};
use crate::config::{Config, Level, Limits, LogFormat, LogLevels, Secrets};
use crate::limit::Limit;
use crate::message::Corr;

const RUNTIME: &str = "net.pincette.json.streams";
const EXPORT_QUEUE_BYTES: usize = 16 << 20;
const RECENT_BYTES: usize = 4 << 20;
const MAX_ATTRIBUTES: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    Integer(i64),
    Real(f64),
    Boolean(bool),
}

/// Who a record comes from.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct LogSource {
    pub logger: String,
    /// Its name and version.
    pub application: Option<(String, String)>,
    pub part: Option<String>,
}

#[derive(Debug)]
pub struct LogRecord {
    pub nanos: u64,
    pub level: Level,
    pub speaker: Arc<LogSource>,
    pub text: String,
    pub corr: Option<Corr>,
    pub attributes: Vec<(String, Value)>,
}

impl LogRecord {
    pub(super) fn size(&self) -> usize {
        let attributes = self.attributes.iter().map(|(name, value)| 64 + name.len() + value.text_length());
        512 + self.text.len() + attributes.sum::<usize>()
    }
}

/// JSON has no such number. This is protobuf's text for it.
pub(super) fn non_finite_name(number: f64) -> Option<&'static str> {
    match number {
        f64::INFINITY => Some("Infinity"),
        f64::NEG_INFINITY => Some("-Infinity"),
        _ => number.is_nan().then_some("NaN"),
    }
}

impl Value {
    fn text_length(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }
}

/// Records up to a total size. The oldest make way.
struct Queue {
    records: VecDeque<Arc<LogRecord>>,
    bytes: usize,
    capacity: usize,
}

impl Queue {
    fn new(capacity: usize) -> Mutex<Self> {
        Mutex::new(Self { records: VecDeque::new(), bytes: 0, capacity })
    }

    /// Gives the number of records that made way.
    fn push(&mut self, record: Arc<LogRecord>) -> usize {
        self.bytes += record.size();
        self.records.push_back(record);
        std::iter::from_fn(|| if self.bytes > self.capacity { self.pop() } else { None }).count()
    }

    fn pop(&mut self) -> Option<Arc<LogRecord>> {
        self.records.pop_front().inspect(|record| self.bytes -= record.size())
    }
}

/// What all loggers of one name share.
struct Gate {
    level: AtomicU8,
    /// How many records may be written, and when that was worked out.
    allowance: Mutex<(f64, Instant)>,
}

pub struct Logs {
    /// With none, nothing goes to standard error.
    format: Option<LogFormat>,
    secrets: Secrets,
    limits: Limits,
    metrics: Arc<Metrics>,
    gates: Mutex<(LogLevels, HashMap<String, Arc<Gate>>)>,
    to_export: Option<(Mutex<Queue>, Series)>,
    /// Lines for which standard error had no room: all of them, and those that no line has told of yet.
    unwritten: Series,
    untold: AtomicU64,
    /// For the console, and for `weir test`.
    recent: Mutex<Queue>,
}

impl Logs {
    pub(super) fn new(config: &Config, format: Option<LogFormat>, metrics: Arc<Metrics>) -> Self {
        let to_export = || (Queue::new(EXPORT_QUEUE_BYTES), metrics.dropped("logs", "queue-full"));
        Self {
            format,
            secrets: config.secrets.clone(),
            limits: config.limits,
            gates: Mutex::new((config.log_levels.clone(), HashMap::new())),
            to_export: config.otlp.logs.is_some().then(to_export),
            unwritten: metrics.dropped("logs", "stderr-full"),
            untold: 0.into(),
            recent: Queue::new(RECENT_BYTES),
            metrics,
        }
    }

    /// The host's own.
    pub(super) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub(super) fn set_levels(&self, levels: LogLevels) {
        let mut gates = self.gates.lock();
        gates.1.iter().for_each(|(name, gate)| gate.level.store(levels.of(name) as u8, Relaxed));
        gates.0 = levels;
    }

    /// One of the runtime's loggers, such as `leader`, or with no name the runtime's own.
    pub fn own(self: &Arc<Self>, name: &str) -> Logger {
        let logger = if name.is_empty() { RUNTIME.into() } else { format!("{RUNTIME}.{name}") };
        // A resolved manifest is logged whole.
        let limits = Limits { log_record: self.limits.file_size, ..self.limits };
        self.logger(LogSource { logger, application: None, part: None }, self.secrets.clone(), limits)
    }

    pub(super) fn logger(self: &Arc<Self>, speaker: LogSource, secrets: Secrets, limits: Limits) -> Logger {
        let (levels, gates) = &mut *self.gates.lock();
        let gate = gates.entry(speaker.logger.clone()).or_insert_with(|| {
            let allowance = Mutex::new((f64::MAX, Instant::now()));
            Arc::new(Gate { level: (levels.of(&speaker.logger) as u8).into(), allowance })
        });
        Logger { logs: self.clone(), gate: gate.clone(), speaker: speaker.into(), secrets, limits }
    }

    /// Takes the oldest records that wait for OTLP, up to about `bytes`.
    pub(super) fn take_for_export(&self, bytes: usize) -> Vec<Arc<LogRecord>> {
        let Some((queue, _)) = &self.to_export else { return Vec::new() };
        let mut queue = queue.lock();
        let rest = queue.bytes.saturating_sub(bytes);
        std::iter::from_fn(|| if queue.bytes > rest { queue.pop() } else { None }).collect()
    }

    /// The latest records, oldest first.
    pub fn recent(&self) -> Vec<Arc<LogRecord>> {
        self.recent.lock().records.iter().cloned().collect()
    }

    fn write_line(&self, record: &LogRecord, format: LogFormat) {
        if !stderr::write(log_text::line(record, format)) {
            self.unwritten.add(1);
            self.untold.fetch_add(1, Relaxed);
        } else if let count @ 1.. = self.untold.swap(0, Relaxed) {
            let notice = LogRecord {
                nanos: record.nanos,
                level: Level::Warning,
                speaker: LogSource { logger: RUNTIME.into(), application: None, part: None }.into(),
                text: format!("{count} lines were dropped, since standard error was not read in time"),
                corr: None,
                attributes: Vec::new(),
            };
            if !stderr::write(log_text::line(&notice, format)) {
                self.untold.fetch_add(count, Relaxed);
            }
        }
    }

    fn write(&self, record: LogRecord) {
        if let Some(format) = self.format {
            self.write_line(&record, format);
        }
        let record = Arc::new(record);
        if let Some((queue, dropped)) = &self.to_export {
            dropped.add(queue.lock().push(record.clone()) as u64);
        }
        self.recent.lock().push(record);
    }
}

#[derive(Clone)]
pub struct Logger {
    logs: Arc<Logs>,
    gate: Arc<Gate>,
    speaker: Arc<LogSource>,
    secrets: Secrets,
    limits: Limits,
}

impl Logger {
    /// This logger, with an application's secrets masked too.
    pub fn masking(self, secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), ..self }
    }

    pub fn mask<'t>(&self, text: &'t str) -> std::borrow::Cow<'t, str> {
        self.secrets.mask(text)
    }

    pub fn is_on(&self, level: Level) -> bool {
        level as u8 >= self.gate.level.load(Relaxed)
    }

    pub fn severe(&self, text: impl Display) {
        self.log(Level::Severe, None, text, Vec::new());
    }

    pub fn warning(&self, text: impl Display) {
        self.log(Level::Warning, None, text, Vec::new());
    }

    pub fn info(&self, text: impl Display) {
        self.log(Level::Info, None, text, Vec::new());
    }

    pub fn fine(&self, text: impl Display) {
        self.log(Level::Fine, None, text, Vec::new());
    }

    pub fn finest(&self, text: impl Display) {
        self.log(Level::Finest, None, text, Vec::new());
    }

    pub fn log(&self, level: Level, corr: Option<Corr>, text: impl Display, attributes: Vec<(String, Value)>) {
        if !self.is_on(level) || !self.admit() {
            return;
        }
        let (mut room, mut is_cut) = (self.limits.log_record, false);
        // Masked before it is cut, or half a secret could stay.
        let mut fit = |text: &str| {
            let masked = self.secrets.mask(text);
            is_cut |= masked.len() > room;
            let fitted = (room > 0).then(|| cut(&masked, room).into_owned());
            room = room.saturating_sub(masked.len());
            fitted
        };
        let text = fit(&text.to_string()).unwrap_or_default();
        let attributes = (attributes.into_iter())
            .filter(|(name, _)| !matches!(name.as_str(), "application" | "part" | "instance"))
            .take(MAX_ATTRIBUTES)
            .map_while(|(name, value)| match value {
                Value::Text(text) => Some((fit(&name)?, Value::Text(fit(&text)?))),
                other => Some((fit(&name)?, other)),
            })
            .collect();
        if is_cut {
            self.limit_exceeded(Limit::LogRecord);
        }
        self.logs.write(LogRecord {
            nanos: clock::nanos(),
            level,
            speaker: self.speaker.clone(),
            text,
            corr,
            attributes,
        });
    }

    /// Holds an application to its rate, with up to a second's worth at once.
    fn admit(&self) -> bool {
        if self.speaker.application.is_none() {
            return true;
        }
        let (rate, now) = (self.limits.log_rate as f64, Instant::now());
        let (allowance, since) = &mut *self.gate.allowance.lock();
        *allowance = rate.min(*allowance + rate * now.duration_since(*since).as_secs_f64());
        *since = now;
        if *allowance >= 1.0 {
            *allowance -= 1.0;
            return true;
        }
        self.logs.metrics.dropped("logs", "rate").add(1);
        if self.limit_exceeded(Limit::LogRate) == 1 {
            let name = &self.speaker.logger;
            let text = format!("{name} logs more than {rate} records a second (limits.logRate); the rest are dropped");
            self.logs.own("").warning(text);
        }
        false
    }

    /// Counts that a limit was passed, and says how often it has been.
    pub fn limit_exceeded(&self, limit: Limit) -> u64 {
        let application = self.speaker.application.as_ref().map_or("", |(name, _)| name);
        let series = self.logs.metrics.limit_exceeded(application, self.speaker.part.as_deref(), limit);
        series.add(1);
        series.get()
    }
}
