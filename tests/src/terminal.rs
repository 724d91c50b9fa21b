//! Runs a command at a terminal, where it asks questions and draws progress bars.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::Command;
use std::ptr::{null, null_mut};

/// Runs `command` with `typed` waiting at its terminal. Returns its exit status, and all that the terminal has shown.
#[allow(unsafe_code)]
pub fn run_at_terminal(mut command: Command, typed: &str) -> (Option<i32>, String) {
    let (mut outside, mut inside) = (0, 0);
    let size = libc::winsize { ws_row: 40, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the pointers are live, and nothing else owns the two new descriptors.
    let [mut outside, inside] = unsafe {
        assert_eq!(libc::openpty(&mut outside, &mut inside, null_mut(), null(), &size), 0);
        [outside, inside].map(|descriptor| {
            // Other tests start processes meanwhile, which would keep the terminal open.
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            File::from_raw_fd(descriptor)
        })
    };

    command.env("TERM", "xterm").stdin(inside.try_clone().unwrap()).stdout(inside.try_clone().unwrap()).stderr(inside);
    let mut child = command.spawn().unwrap();
    drop(command);
    outside.write_all(typed.as_bytes()).unwrap();

    // The read ends with an error once the command has closed its side.
    let mut shown = Vec::new();
    let _ = outside.read_to_end(&mut shown);
    (child.wait().unwrap().code(), String::from_utf8_lossy(&shown).into())
}
