//! Samples the stacks of an application's guests, for `weir profile`.
//!
//! A running guest is interrupted at every epoch anyway. While a profile is taken, epochs are shorter, and each of
//! those interruptions takes a sample.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wasmtime::component::Component;
use wasmtime::{AsContext, GuestProfiler, WasmBacktrace};

use super::engine_config::MAX_BACKTRACE_FRAMES;
use super::trap::function_name;

pub const SAMPLE_INTERVAL: Duration = Duration::from_millis(2);
/// These bound the memory of one profile.
const MAX_FRAMES: usize = 2_000_000;
const MAX_GUESTS: usize = 16;
const MAX_LISTED_FUNCTIONS: usize = 30;

/// Text that only the components of an interpreter have, with that interpreter's language.
const INTERPRETER_MARKS: [(&[u8], &str); 2] = [(b"libpython3", "Python"), (b"StarlingMonkey", "JavaScript")];

/// What a profile must know of a program.
pub struct ProfileTarget {
    pub application: String,
    pub part: String,
    pub digest: String,
    /// The language, if the component is an interpreter of it.
    pub interpreter: Option<&'static str>,
    pub component: Component,
}

/// The profiles that are being taken.
#[derive(Default)]
pub struct Profiles {
    is_on: AtomicBool,
    sessions: Mutex<Vec<Arc<Session>>>,
}

/// One profile of one application.
struct Session {
    application: String,
    /// With none, all parts are sampled.
    part: Option<String>,
    samples: Mutex<Samples>,
}

#[derive(Default)]
struct Samples {
    /// By part and digest.
    guests: BTreeMap<(String, String), GuestSamples>,
    frames: usize,
}

struct GuestSamples {
    profiler: GuestProfiler,
    interpreter: Option<&'static str>,
    count: u64,
    functions: HashMap<String, FunctionSamples>,
}

/// A profile that is being taken. Dropping it ends that.
pub struct Profiling {
    profiles: Arc<Profiles>,
    session: Arc<Session>,
}

/// What the samples say of one guest. Its JSON is part of the control topic's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GuestProfile {
    pub part: String,
    pub interpreter: Option<String>,
    pub samples: u64,
    /// The heaviest, by name.
    pub functions: BTreeMap<String, FunctionSamples>,
}

/// How many samples had a function at the top of the stack, and how many anywhere in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FunctionSamples {
    pub own: u64,
    pub total: u64,
}

pub fn interpreter_in(component: &[u8]) -> Option<&'static str> {
    let found = INTERPRETER_MARKS.iter().find(|(mark, _)| memchr::memmem::find(component, mark).is_some());
    found.map(|(_, language)| *language)
}

impl Profiles {
    pub fn start(self: &Arc<Self>, application: &str, part: Option<&str>) -> Profiling {
        let session = Arc::new(Session {
            application: application.into(),
            part: part.map(String::from),
            samples: Mutex::default(),
        });
        let mut sessions = self.sessions.lock();
        sessions.push(session.clone());
        self.is_on.store(true, Relaxed);
        Profiling { profiles: self.clone(), session }
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// Samples the guest that runs in `store`, for each profile that wants it.
    pub(super) fn sample(&self, store: impl AsContext, target: &ProfileTarget) {
        let is_wanted = |session: &&Arc<Session>| {
            session.application == target.application && session.part.as_ref().is_none_or(|part| *part == target.part)
        };
        let sessions: Vec<_> = self.sessions.lock().iter().filter(is_wanted).cloned().collect();
        for session in sessions {
            session.samples.lock().add(&store, target);
        }
    }
}

impl Samples {
    fn add(&mut self, store: impl AsContext, target: &ProfileTarget) {
        let key = (target.part.clone(), target.digest.clone());
        if self.frames >= MAX_FRAMES || (self.guests.len() >= MAX_GUESTS && !self.guests.contains_key(&key)) {
            return;
        }
        if !self.guests.contains_key(&key) {
            let component = target.component.clone();
            let made = GuestProfiler::new_component(target.component.engine(), &key.0, SAMPLE_INTERVAL, component, []);
            let Ok(profiler) = made else { return };
            let guest = GuestSamples { profiler, interpreter: target.interpreter, count: 0, functions: HashMap::new() };
            self.guests.insert(key.clone(), guest);
        }
        let Some(guest) = self.guests.get_mut(&key) else { return };

        let backtrace = WasmBacktrace::capture(&store);
        let frames = backtrace.frames();
        self.frames += frames.len();
        // Wasmtime's profiler would keep all of a stack that is deeper.
        if frames.len() < MAX_BACKTRACE_FRAMES {
            guest.profiler.sample(&store, SAMPLE_INTERVAL);
        }

        guest.count += 1;
        if let Some(top) = frames.first() {
            guest.functions.entry(function_name(top)).or_default().own += 1;
        }
        for name in frames.iter().map(function_name).collect::<BTreeSet<_>>() {
            guest.functions.entry(name).or_default().total += 1;
        }
    }
}

impl Profiling {
    /// Gives the guests that were sampled, busiest first, and the first one's file for the Firefox Profiler.
    pub fn finish(self) -> (Vec<GuestProfile>, Vec<u8>) {
        let mut guests = Vec::from_iter(std::mem::take(&mut self.session.samples.lock().guests));
        guests.sort_by_key(|(_, guest)| std::cmp::Reverse(guest.count));

        let mut profiles = Vec::new();
        let mut file = Vec::new();
        for ((part, _), GuestSamples { profiler, interpreter, count, functions }) in guests {
            if profiles.is_empty() {
                // Writing to memory cannot fail.
                let _ = profiler.finish(&mut file);
            }
            let mut functions = Vec::from_iter(functions);
            functions.sort_by_key(|(_, samples)| std::cmp::Reverse(*samples));
            let functions = functions.into_iter().take(MAX_LISTED_FUNCTIONS).collect();
            profiles.push(GuestProfile { part, interpreter: interpreter.map(String::from), samples: count, functions });
        }
        (profiles, file)
    }
}

impl Drop for Profiling {
    fn drop(&mut self) {
        let mut sessions = self.profiles.sessions.lock();
        sessions.retain(|session| !Arc::ptr_eq(session, &self.session));
        self.profiles.is_on.store(!sessions.is_empty(), Relaxed);
    }
}
