//! A running process of the `weir` binary: its output, its admin endpoints and its use of resources.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::exposition;
use crate::net::get;
use crate::wait::{timeout, until};

const KIB: usize = 1024;
/// A test that fails prints this much of the end of each host's log.
const PRINTED_LOG_BYTES: usize = 2500;

/// A child process that runs in the background, and is killed when this is dropped.
///
/// It is usually `weir`. The methods that need no admin endpoint serve for other programs too, such as a broker.
pub struct Host {
    child: Child,
    /// The lines of standard output and standard error, in the order of their arrival.
    output: Arc<Mutex<String>>,
    /// The threads that fill `output`. They end when the process does.
    readers: Vec<JoinHandle<()>>,
    admin_address: OnceLock<String>,
}

/// What a process holds at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub resident_bytes: usize,
    pub threads: usize,
    pub descriptors: usize,
}

// Starting, signalling and ending the process.
impl Host {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let output = Arc::new(Mutex::new(String::new()));
        let readers = vec![
            spawn_reader(child.stdout.take().unwrap(), output.clone()),
            spawn_reader(child.stderr.take().unwrap(), output.clone()),
        ];
        Self { child, output, readers, admin_address: OnceLock::new() }
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[allow(unsafe_code)]
    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` has no preconditions, and the id is that of a child that has not been waited for.
        assert_eq!(unsafe { libc::kill(self.id() as i32, signal) }, 0);
    }

    /// Sends SIGTERM, and returns the exit status and all that the process wrote.
    pub fn terminate(mut self) -> (Option<i32>, String) {
        self.signal(libc::SIGTERM);
        let status = until(|| self.child.try_wait().unwrap(), Option::is_some).unwrap();
        self.join_readers();
        (status.code(), self.log())
    }

    /// Sends SIGTERM, asserts that the process exits with 0, and returns all that it wrote.
    #[track_caller]
    pub fn stop(self) -> String {
        let (status, log) = self.terminate();
        assert_eq!(status, Some(0), "{log}");
        log
    }

    /// Sends SIGKILL, and returns all that the process wrote. The test fails if it had ended by itself.
    #[track_caller]
    pub fn kill(mut self) -> String {
        assert_eq!(self.child.try_wait().unwrap(), None, "it has ended by itself");
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.join_readers();
        self.log()
    }

    /// Kills a command halfway, as soon as `is_halfway` holds.
    ///
    /// The command stands still during each look, so that it cannot finish behind a slow one. Its timeouts go on, so
    /// looks should be quick.
    #[track_caller]
    pub fn kill_when(mut self, is_halfway: impl Fn() -> bool) {
        const RUN_BETWEEN_LOOKS: Duration = Duration::from_millis(10);

        let deadline = Instant::now() + timeout();
        self.signal(libc::SIGSTOP);
        while !is_halfway() {
            assert_eq!(self.child.try_wait().unwrap(), None, "it has ended by itself");
            assert!(Instant::now() < deadline, "it never got halfway");
            self.signal(libc::SIGCONT);
            std::thread::sleep(RUN_BETWEEN_LOOKS);
            self.signal(libc::SIGSTOP);
        }
        self.kill();
    }

    fn join_readers(&mut self) {
        for reader in self.readers.drain(..) {
            reader.join().unwrap();
        }
    }
}

fn spawn_reader(stream: impl Read + Send + 'static, output: Arc<Mutex<String>>) -> JoinHandle<()> {
    std::thread::spawn(move || {
        for line in BufReader::new(stream).lines() {
            let line = line.unwrap() + "\n";
            output.lock().unwrap().push_str(&line);
        }
    })
}

// What the process writes.
impl Host {
    /// Its standard error and output so far.
    pub fn log(&self) -> String {
        self.output.lock().unwrap().clone()
    }

    /// Waits for a line that has all the pieces, and returns the latest such line.
    #[track_caller]
    pub fn says(&self, pieces: &[&str]) -> String {
        until(
            || (pieces, self.last_line_with(pieces), self.has_closed_output()),
            |(_, line, has_closed_output)| line.is_some() || *has_closed_output,
        );
        // The line may have come between the last search and the end of the output.
        self.last_line_with(pieces).unwrap_or_else(|| panic!("it ended without saying {pieces:?}"))
    }

    fn last_line_with(&self, pieces: &[&str]) -> Option<String> {
        self.log().lines().rfind(|line| pieces.iter().all(|piece| line.contains(piece))).map(String::from)
    }

    fn has_closed_output(&self) -> bool {
        self.readers.iter().all(JoinHandle::is_finished)
    }
}

// The admin endpoints.
impl Host {
    /// The URL of a path on the admin server. The first call waits for the host to log that server's address.
    pub fn url(&self, path: &str) -> String {
        let address = self.admin_address.get_or_init(|| {
            let line = self.says(&["http://127.0.0.1:", " on http"]);
            let (_, after_scheme) = line.split_once("http://").unwrap();
            after_scheme.split([' ', '/']).next().unwrap().to_owned()
        });
        format!("http://{address}{path}")
    }

    /// The body of `/healthz`, whatever its status.
    pub fn health(&self) -> Value {
        let (_, body) = get(&self.url("/healthz"));
        serde_json::from_str(&body).unwrap()
    }

    /// An application's entry in `/healthz`, or null.
    pub fn application(&self, name: &str) -> Value {
        let health = self.health();
        let applications = health["applications"].as_array().unwrap();
        applications.iter().find(|entry| entry["name"] == name).cloned().unwrap_or_default()
    }

    /// Waits until `/healthz` shows an application in this state.
    #[track_caller]
    pub fn reaches(&self, application: &str, state: &str) -> &Self {
        until(|| self.application(application), |entry| entry["state"] == state);
        self
    }

    /// All the series in `/metrics`, in the shape that [`prometheus`](crate::services::prometheus) returns.
    pub fn scrape(&self) -> Vec<(Value, f64)> {
        exposition::parse(&get(&self.url("/metrics")).1)
    }

    /// The series of a metric in `/metrics` that have all the labels, which are written as `name="value"`.
    ///
    /// Each is returned as the text between its braces, and its value.
    pub fn series(&self, name: &str, labels: &[&str]) -> Vec<(String, f64)> {
        let (_, exposition) = get(&self.url("/metrics"));
        let prefix = format!("{name}{{");
        let mut series = Vec::new();
        for line in exposition.lines() {
            if let Some(after_brace) = line.strip_prefix(&prefix)
                && let Some((series_labels, value)) = after_brace.rsplit_once("} ")
                && labels.iter().all(|label| series_labels.contains(label))
            {
                series.push((series_labels.to_owned(), value.parse().unwrap()));
            }
        }
        series
    }

    /// The sum of those [`series`](Self::series). It waits for there to be one, so an absent metric fails the test.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[&str]) -> u64 {
        let (.., series) = until(|| (name, labels, self.series(name, labels)), |(.., series)| !series.is_empty());
        series.iter().map(|(_, value)| *value as u64).sum()
    }

    /// An application's `json_streams.messages`, by the label `part`.
    pub fn counts(&self, application: &str) -> BTreeMap<String, u64> {
        let application_label = format!("application=\"{application}\"");
        let mut counts = BTreeMap::new();
        for (labels, value) in self.series("json_streams_messages_total", &[&application_label]) {
            let from_part = labels.split("part=\"").nth(1).unwrap();
            let part = from_part.split("\",").next().unwrap();
            counts.insert(part.to_owned(), value as u64);
        }
        counts
    }

    /// Waits until the application has exactly these [`counts`](Self::counts). A count that is too high fails at once.
    #[track_caller]
    pub fn counted(&self, application: &str, expected: &[(&str, usize)]) {
        let expected: BTreeMap<_, _> = expected.iter().map(|&(part, count)| (part.to_owned(), count as u64)).collect();
        // `Some` is greater than `None`, so any count of a part that is not expected is too high.
        let is_too_high =
            |counts: &BTreeMap<String, u64>| counts.iter().any(|(part, count)| Some(count) > expected.get(part));
        let counts = until(|| self.counts(application), |counts| *counts == expected || is_too_high(counts));
        assert_eq!(counts, expected);
    }
}

// What the kernel knows of the process.
impl Host {
    pub fn footprint(&self) -> Footprint {
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count();
        let resident_bytes = self.status_number("VmRSS:") * KIB;
        Footprint { resident_bytes, threads: self.status_number("Threads:"), descriptors }
    }

    /// The user and system time of all the process's threads.
    pub fn cpu_seconds(&self) -> f64 {
        cpu_seconds_in(&std::fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap())
    }

    /// The most resident bytes that the process has had.
    pub fn peak_memory(&self) -> usize {
        self.status_number("VmHWM:") * KIB
    }

    /// Sets the peak back to what is resident now.
    pub fn reset_peak_memory(&self) {
        // See proc_pid_clear_refs(5).
        const RESET_PEAK: &str = "5";
        std::fs::write(format!("/proc/{}/clear_refs", self.id()), RESET_PEAK).unwrap();
    }

    fn status_number(&self, field: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let (_, after_field) = status.split_once(field).expect("the process has ended");
        after_field.split_whitespace().next().unwrap().parse().unwrap()
    }
}

/// The user and system time in the `stat` file of a process or a thread.
pub fn cpu_seconds_in(stat: &str) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    // These count from the first field after the program's name. See proc_pid_stat(5).
    const USER_TIME_FIELD: usize = 11;
    const SYSTEM_TIME_FIELD: usize = 12;

    let (_, after_name) = stat.rsplit_once(") ").unwrap();
    let fields: Vec<_> = after_name.split(' ').collect();
    let user_ticks: f64 = fields[USER_TIME_FIELD].parse().unwrap();
    let system_ticks: f64 = fields[SYSTEM_TIME_FIELD].parse().unwrap();
    (user_ticks + system_ticks) / TICKS_PER_SECOND
}

/// If the test is failing, the log is kept in a file and its end is printed.
impl Drop for Host {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
        if std::thread::panicking() {
            let log = self.log();
            let log_file = std::env::temp_dir().join(format!("weir-test-{}.log", self.id()));
            let _ = std::fs::write(&log_file, &log);
            let tail_start = log.floor_char_boundary(log.len().saturating_sub(PRINTED_LOG_BYTES));
            eprintln!("--- the end of {}:\n{}", log_file.display(), &log[tail_start..]);
        }
    }
}
