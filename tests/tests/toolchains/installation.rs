//! weir as a user has it after unpacking the archive.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use weir_tests::*;

/// A temporary folder with the archive's content, and an empty folder `work` in which commands run.
pub struct Installation {
    root: tempfile::TempDir,
}

impl Installation {
    /// Packs the binary under test, and unpacks it.
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut pack = Command::new(repository().join("scripts/pack.sh"));
        pack.arg(binary()).arg(root.path());
        let archive = Finished::of(&mut pack, b"").succeeded().out;

        let mut unpack = Command::new("tar");
        unpack.args(["--strip-components=1", "-xf", archive.trim_end()]).current_dir(&root);
        Finished::of(&mut unpack, b"").succeeded();

        fs::create_dir(root.path().join("work")).unwrap();
        Self { root }
    }

    /// The full path of a file in the folder `work`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    /// A command that would run a shell script, with `weir` on the PATH.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-euc", script]).current_dir(self.path(""));
        command.env("PATH", format!("{}:{}", self.root.path().display(), std::env::var("PATH").unwrap()));
        // What weir and Cargo compile is shared between the tests.
        command.env("XDG_STATE_HOME", target().join("tmp"));
        command.env("CARGO_TARGET_DIR", target().join("projects"));
        command
    }

    /// Runs a shell script to its end.
    #[track_caller]
    pub fn run(&self, script: &str) -> Finished {
        Finished::of(&mut self.shell(script), b"")
    }
}
