//! Finds the schema with which a topic's keys or values are written, and keeps a subject's latest up to date.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock};

use super::api::Fetched;
use super::error::RegistryError;
use super::shared::{RETRY_DELAY, Registry, in_background};
use crate::schema::{DatumType, SchemaId, SchemaType, Source};

/// How long it takes to ask again after a refusal, or after a failure that leaves a schema to go on with.
const SLOW_RETRY_DELAY: Duration = Duration::from_secs(10);

/// The schema to write with, as a manifest and the config describe it.
pub struct Wanted {
    pub subject: String,
    pub schema_type: SchemaType,
    pub version: WantedVersion,
    /// It chooses among the messages of a `.proto` file from the registry.
    pub message: Option<String>,
}

/// Which of a subject's schemas is wanted.
pub enum WantedVersion {
    /// One of the application's own.
    File {
        source: Arc<Source>,
        datum_type: DatumType,
        registers: bool,
    },
    Latest,
    Id(u32),
}

impl Wanted {
    /// Whether the registry is sure to give both the same answer. A subject's latest may have changed in between.
    fn is_same_as(&self, other: &Self) -> bool {
        let is_same_version = match (&self.version, &other.version) {
            (WantedVersion::File { source, .. }, WantedVersion::File { source: other, .. }) => source.is_same_as(other),
            (WantedVersion::Id(id), WantedVersion::Id(other)) => id == other,
            _ => false,
        };
        is_same_version
            && (&self.subject, self.schema_type, &self.message) == (&other.subject, other.schema_type, &other.message)
    }
}

/// A schema that the registry has.
#[derive(Clone)]
pub struct RegisteredSchema {
    pub datum_type: DatumType,
    /// The frame of each datum.
    pub prefix: Vec<u8>,
}

/// The schema of one topic's keys or values. An application's workers share it.
pub struct WriterSchema {
    registry: Arc<Registry>,
    wanted: Wanted,
    /// Once there is one, there always is.
    current: RwLock<Option<RegisteredSchema>>,
    progress: Mutex<Progress>,
    has_outcome: Condvar,
}

struct Progress {
    is_asking: bool,
    /// When to ask next, if ever.
    due_at: Option<Instant>,
    /// Why the last request failed.
    error: Option<RegistryError>,
}

impl WriterSchema {
    /// The registry is not asked before the first [`poll`](Self::poll).
    pub fn new(registry: Arc<Registry>, wanted: Wanted) -> Arc<Self> {
        let progress = Mutex::new(Progress { is_asking: false, due_at: Some(Instant::now()), error: None });
        Arc::new(Self { registry, wanted, current: RwLock::default(), progress, has_outcome: Condvar::new() })
    }

    /// Asks the registry if that is due. Fails if there is no schema yet, and none comes before the deadline.
    pub fn poll(self: &Arc<Self>, deadline: Instant) -> Result<(), RegistryError> {
        let mut progress = self.progress.lock();
        if !progress.is_asking && progress.due_at.is_some_and(|due_at| Instant::now() >= due_at) {
            let (asking, ending) = (self.clone(), self.clone());
            let began = in_background(move || asking.ask(), move |outcome| ending.end(outcome));
            progress.is_asking = began.is_ok();
            progress.error = began.err().or(progress.error.take());
        }

        while self.current.read().is_none() {
            if !progress.is_asking || self.has_outcome.wait_until(&mut progress, deadline).timed_out() {
                return Err(progress.error.clone().unwrap_or_else(RegistryError::no_answer_yet));
            }
        }
        Ok(())
    }

    /// Takes the answer that the registry has given `other`, if this has none yet and wants the same schema.
    pub fn take_answer_of(&self, other: &Self) {
        if self.wanted.is_same_as(&other.wanted) {
            let answer = other.current.read().clone();
            let mut current = self.current.write();
            *current = current.take().or(answer);
        }
    }

    /// Gives none until a [`poll`](Self::poll) has succeeded.
    #[inline]
    pub fn with_current<T>(&self, write: impl FnOnce(&RegisteredSchema) -> T) -> Option<T> {
        self.current.read().as_ref().map(write)
    }

    /// Why the registry's last answer was of no use, if it was not.
    pub fn last_error(&self) -> Option<RegistryError> {
        self.progress.lock().error.clone()
    }

    fn ask(&self) -> Result<RegisteredSchema, RegistryError> {
        let Wanted { subject, schema_type, version, .. } = &self.wanted;
        let api = &self.registry.api;
        let (id, datum_type) = match version {
            WantedVersion::File { source, datum_type, registers } => {
                (api.id_of(subject, *schema_type, source, *registers)?, datum_type.clone())
            }
            WantedVersion::Latest => {
                let (id, fetched) = api.latest(subject)?;
                (id, self.parse(id, &fetched)?)
            }
            WantedVersion::Id(id) => (*id, self.parse(*id, &api.by_id(SchemaId::Number(*id))?)?),
        };
        Ok(RegisteredSchema { prefix: datum_type.prefix(id), datum_type })
    }

    fn parse(&self, id: u32, fetched: &Fetched) -> Result<DatumType, RegistryError> {
        let Wanted { subject, schema_type, message, .. } = &self.wanted;
        let refused = |problem| RegistryError::refused(format_args!("has the schema {id} for {subject:?}, {problem}"));
        if fetched.schema_type != *schema_type {
            return Err(refused(format!("which is {} and not {schema_type}", fetched.schema_type)));
        }
        DatumType::parse(*schema_type, &fetched.source, message.as_deref())
            .map_err(|error| refused(format!("which weir cannot use: {error}")))
    }

    fn end(&self, outcome: Result<RegisteredSchema, RegistryError>) {
        let mut progress = self.progress.lock();
        let mut current = self.current.write();
        let delay = match (&outcome, &self.wanted.version) {
            (Ok(_), WantedVersion::Latest) => self.registry.settings.latest_ttl,
            (Ok(_), WantedVersion::File { .. } | WantedVersion::Id(_)) => None,
            (Err(RegistryError::Unavailable(_)), _) if current.is_none() => Some(RETRY_DELAY),
            (Err(_), _) => Some(SLOW_RETRY_DELAY),
        };

        *progress = Progress { is_asking: false, due_at: delay.map(|delay| Instant::now() + delay), error: None };
        match outcome {
            Ok(schema) => *current = Some(schema),
            Err(error) => progress.error = Some(error),
        }
        self.has_outcome.notify_all();
    }
}
