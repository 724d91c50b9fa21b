//! A process of the `weir` binary.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use crate::{Value, assert_has, get, until};

pub struct Finished {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Finished {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn failed(self, status: i32, pieces: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        assert_has(&self.err, pieces);
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// It is killed when dropped.
pub struct Host {
    child: Child,
    output: Arc<Mutex<String>>,
    readers: Vec<std::thread::JoinHandle<()>>,
    admin: OnceLock<String>,
}

impl Host {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let output = Arc::new(Mutex::new(String::new()));
        let streams: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        let read = |stream| {
            let output = output.clone();
            std::thread::spawn(move || {
                BufReader::new(stream).lines().for_each(|line| *output.lock().unwrap() += &(line.unwrap() + "\n"))
            })
        };
        Self { child, readers: streams.map(read).into(), output, admin: OnceLock::new() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its standard error and output so far.
    pub fn log(&self) -> String {
        self.output.lock().unwrap().clone()
    }

    /// Waits for a line that has all the pieces, and gives it.
    #[track_caller]
    pub fn says(&self, pieces: &[&str]) -> String {
        let find =
            || self.log().lines().rfind(|line| pieces.iter().all(|piece| line.contains(piece))).map(String::from);
        until(
            || (pieces, find(), self.readers.iter().all(|reader| reader.is_finished())),
            |(_, found, has_ended)| found.is_some() || *has_ended,
        );
        find().unwrap_or_else(|| panic!("it ended without saying {pieces:?}"))
    }

    #[allow(unsafe_code)]
    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` has no preconditions, and the id is that of a child that has not been waited for.
        assert_eq!(unsafe { libc::kill(self.id() as i32, signal) }, 0);
    }

    /// Sends SIGTERM, and gives the exit status and all that it wrote.
    pub fn terminate(mut self) -> (Option<i32>, String) {
        self.signal(libc::SIGTERM);
        let status = until(|| self.child.try_wait().unwrap(), Option::is_some).unwrap();
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        (status.code(), self.log())
    }

    /// Sends SIGKILL, and gives all that it wrote. It fails if the process had ended by itself.
    #[track_caller]
    pub fn kill(mut self) -> String {
        assert_eq!(self.child.try_wait().unwrap(), None, "it has ended by itself");
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        self.log()
    }

    /// Ends it cleanly, and gives all that it wrote.
    #[track_caller]
    pub fn stop(self) -> String {
        let (status, log) = self.terminate();
        assert_eq!(status, Some(0), "{log}");
        log
    }

    pub fn url(&self, path: &str) -> String {
        let address = || {
            self.says(&["http://127.0.0.1:", " on http"])
                .split_once("http://")
                .unwrap()
                .1
                .split([' ', '/'])
                .next()
                .unwrap()
                .into()
        };
        format!("http://{}{path}", self.admin.get_or_init(address))
    }

    pub fn health(&self) -> Value {
        serde_json::from_str(&get(&self.url("/healthz")).1).unwrap()
    }

    /// An application's entry in `/healthz`, or null.
    pub fn application(&self, name: &str) -> Value {
        self.health()["applications"]
            .as_array()
            .unwrap()
            .iter()
            .find(|own| own["name"] == name)
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn reaches(&self, application: &str, state: &str) -> &Self {
        until(|| self.application(application), |own| own["state"] == state);
        self
    }

    /// The series of a metric that have all the labels, which are written as `name="value"`.
    pub fn series(&self, name: &str, labels: &[&str]) -> Vec<(String, f64)> {
        let text = get(&self.url("/metrics")).1;
        let series = text.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('{')?.rsplit_once("} "));
        series
            .filter(|(own, _)| labels.iter().all(|label| own.contains(label)))
            .map(|(own, value)| (own.into(), value.parse().unwrap()))
            .collect()
    }

    /// The sum of those series. It waits for there to be one, so a metric that is absent fails the test.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[&str]) -> u64 {
        let (.., series) = until(|| (name, labels, self.series(name, labels)), |(.., series)| !series.is_empty());
        series.iter().map(|(_, value)| *value as u64).sum()
    }

    /// An application's `json_streams.messages`, by `part`.
    pub fn counts(&self, application: &str) -> BTreeMap<String, u64> {
        let series = self.series("json_streams_messages_total", &[&format!("application=\"{application}\"")]);
        series
            .iter()
            .map(|(labels, value)| {
                (labels.split("part=\"").nth(1).unwrap().split("\",").next().unwrap().into(), *value as u64)
            })
            .collect()
    }

    /// Waits until the application has exactly these counts.
    #[track_caller]
    pub fn counted(&self, application: &str, expected: &[(&str, usize)]) {
        let expected: BTreeMap<_, _> = expected.iter().map(|&(part, count)| (part.to_owned(), count as u64)).collect();
        let is_past =
            |counts: &BTreeMap<String, u64>| counts.iter().any(|(part, count)| Some(count) > expected.get(part));
        assert_eq!(until(|| self.counts(application), |counts| *counts == expected || is_past(counts)), expected);
    }

    /// Its resident bytes, its threads and its descriptors.
    pub fn footprint(&self) -> [usize; 3] {
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count();
        [self.status_number("VmRSS:") << 10, self.status_number("Threads:"), descriptors]
    }

    /// The most resident bytes that it has had, as the kernel has noted.
    pub fn peak_memory(&self) -> usize {
        self.status_number("VmHWM:") << 10
    }

    /// Sets the peak back to what is resident now.
    pub fn reset_peak_memory(&self) {
        std::fs::write(format!("/proc/{}/clear_refs", self.id()), "5").unwrap();
    }

    fn status_number(&self, name: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let (_, rest) = status.split_once(name).expect("the process has ended");
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            let (log, kept) = (self.log(), std::env::temp_dir().join(format!("weir-test-{}.log", self.id())));
            let _ = std::fs::write(&kept, &log);
            eprintln!(
                "--- the end of {}:\n{}",
                kept.display(),
                &log[log.floor_char_boundary(log.len().saturating_sub(2500))..]
            );
        }
    }
}
