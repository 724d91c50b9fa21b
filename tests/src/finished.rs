//! Runs a command to its end, and checks how it ended.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::values::assert_has;

/// What a command that has ended left behind.
pub struct Finished {
    /// The exit status, or -1 if a signal ended it.
    pub status: i32,
    /// Its standard output.
    pub out: String,
    /// Its standard error.
    pub err: String,
}

impl Finished {
    /// Runs `command` with `input` as its standard input.
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

        // A thread writes the input, since the command may fill its output pipes before it has read it all.
        let mut stdin = child.stdin.take().unwrap();
        let input = input.to_vec();
        std::thread::spawn(move || stdin.write_all(&input));

        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts that the status is 0.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{}{}", self.out, self.err);
        self
    }

    /// Asserts the status, and that standard error has all the pieces.
    #[track_caller]
    pub fn failed(self, status: i32, pieces: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        assert_has(&self.err, pieces);
        self
    }

    /// Asserts that the status is 0, and parses standard output as one JSON value.
    #[track_caller]
    pub fn json(self) -> Value {
        let out = self.succeeded().out;
        serde_json::from_str(&out).unwrap_or_else(|error| panic!("{error} in {out}"))
    }

    /// Parses each line of standard output as JSON.
    pub fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Runs a command that must succeed. Returns its standard output, and the most resident bytes that it has had.
pub fn peak_memory_of(mut command: Command) -> (String, usize) {
    let mut out = tempfile::tempfile().unwrap();
    let mut child = command.stdout(out.try_clone().unwrap()).spawn().unwrap();

    // What the kernel reports at the end would count the memory of this process, from before the `exec`.
    let mut peak = 0;
    let status = loop {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak = kilobytes.unwrap_or(peak);
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None => std::thread::sleep(std::time::Duration::from_millis(5)),
        }
    };

    assert!(status.success());
    out.rewind().unwrap();
    (std::io::read_to_string(out).unwrap(), peak << 10)
}
