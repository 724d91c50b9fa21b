//! Where the binary and the compiled guests are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Cargo's target folder.
pub fn target() -> PathBuf {
    let program = std::env::current_exe().unwrap();
    program.ancestors().find(|folder| folder.join("guests").is_dir()).expect("the host's build makes it").into()
}

/// The variable `WEIR_BINARY` names another, such as a release build.
pub fn binary() -> PathBuf {
    std::env::var_os("WEIR_BINARY").map_or_else(|| target().join("debug/weir"), PathBuf::from)
}

/// The binary of the last release, which `make soak` builds.
pub fn release_binary() -> PathBuf {
    let path = std::env::var_os("WEIR_RELEASE_BINARY").map(PathBuf::from).filter(|path| path.is_file());
    path.expect("WEIR_RELEASE_BINARY must name the last release's binary; `make soak SOAK=upgrade` builds it")
}

/// A guest with a custom section that tells it from others, so that it is compiled anew.
pub fn distinct_guest(name: &str, mark: usize) -> Vec<u8> {
    [std::fs::read(guest(name)).unwrap(), vec![0, 10, 1, b'v'], (mark as u64).to_be_bytes().into()].concat()
}

/// A guest from `tests/guests`, compiled on first use.
pub fn guest(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let (triple, folder) =
            (std::env::var("WEIR_GUEST_TARGET").unwrap_or("wasm32-wasip2".into()), target().join("guests"));
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository()).args([
            "build",
            "--quiet",
            "--profile",
            "guest",
            "--package",
            "test-*",
            "--target",
            &triple,
        ]);
        assert!(cargo.arg("--target-dir").arg(&folder).status().unwrap().success(), "the test guests do not compile");
        folder.join(triple).join("guest")
    });
    FOLDER.join(format!("test_{name}.wasm"))
}
