//! Where the binary and the compiled guests are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The root of the checkout. It is not compiled in, since another checkout may have built this program.
pub fn repository() -> &'static Path {
    static PACKAGE: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::var_os("CARGO_MANIFEST_DIR").expect("set by Cargo").into());
    PACKAGE.parent().unwrap()
}

/// Cargo's target folder, which is known by the folder `guests` in it.
pub fn target() -> PathBuf {
    let program = std::env::current_exe().unwrap();
    program.ancestors().find(|folder| folder.join("guests").is_dir()).expect("the host's build makes it").into()
}

/// The `weir` under test. It is the debug build, unless the variable `WEIR_BINARY` names another.
pub fn binary() -> PathBuf {
    match std::env::var_os("WEIR_BINARY") {
        Some(path) => path.into(),
        None => target().join("debug/weir"),
    }
}

/// The binary of the last release, which `make soak` and `make bench` build.
pub fn release_binary() -> PathBuf {
    let path = std::env::var_os("WEIR_RELEASE_BINARY").map(PathBuf::from).filter(|path| path.is_file());
    path.expect("WEIR_RELEASE_BINARY must name the last release's binary; `make soak SOAK=upgrade` builds it")
}

/// What release 0.1.0 compiled or stored, from the file in `tests/fixtures` that has this name before its `.gz`.
pub fn fixture(name: &str) -> Vec<u8> {
    let packed = std::fs::read(repository().join(format!("tests/fixtures/0.1.0/{name}.gz"))).unwrap();
    let mut plain = vec![0; u32::from_le_bytes(*packed.last_chunk().unwrap()) as usize];
    libdeflater::Decompressor::new().gzip_decompress(&packed, &mut plain).unwrap();
    plain
}

/// The bytes of a test guest with `serial` in a custom section, so that the host has to compile each one anew.
pub fn distinct_guest(name: &str, serial: usize) -> Vec<u8> {
    distinct(std::fs::read(guest(name)).unwrap(), serial)
}

/// As [`distinct_guest`], for any component.
pub fn distinct(mut component: Vec<u8>, serial: usize) -> Vec<u8> {
    // A custom section has the id 0. This one has 10 bytes: the name's length, the name `v`, and the serial.
    const SECTION_HEADER: [u8; 4] = [0, 10, 1, b'v'];

    component.extend(SECTION_HEADER);
    component.extend((serial as u64).to_be_bytes());
    component
}

/// Its first use compiles the guests of `tests/guests` and of `examples`.
static GUESTS_FOLDER: LazyLock<PathBuf> = LazyLock::new(compile_guests);

/// The path of a guest from `tests/guests`.
pub fn guest(name: &str) -> PathBuf {
    GUESTS_FOLDER.join(format!("test_{name}.wasm"))
}

/// The path of a guest of one of the `examples`.
pub fn example_guest(example: &str, name: &str) -> PathBuf {
    GUESTS_FOLDER.join(format!("example_{example}_{name}.wasm"))
}

/// Returns the folder that has the components.
fn compile_guests() -> PathBuf {
    let triple = std::env::var("WEIR_GUEST_TARGET").unwrap_or("wasm32-wasip2".into());
    let target_dir = target().join("guests");

    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository());
    cargo.args(["build", "--quiet", "--profile", "guest", "--target", &triple]);
    cargo.args(["--package", "test-*", "--package", "example-*"]);
    cargo.arg("--target-dir").arg(&target_dir);
    assert!(cargo.status().unwrap().success(), "the test guests do not compile");
    target_dir.join(triple).join("guest")
}
