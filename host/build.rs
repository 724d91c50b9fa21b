//! Compiles the guests that ship inside the binary.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const GUESTS: [&str; 4] = ["weir-converter", "weir-jq", "shop-price", "shop-stock"];

fn main() {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR").expect("set by Cargo")).join("..");
    let out = PathBuf::from(env::var("OUT_DIR").expect("set by Cargo"));
    let target = env::var("WEIR_GUEST_TARGET").unwrap_or_else(|_| "wasm32-wasip2".into());
    // Not the outer build's folder, which is locked. Every profile shares this one.
    let folder = out.ancestors().nth(4).unwrap_or(&out).join("guests");
    for path in ["../wit", "../guest-sdk/rust/src", "../guests/converter", "../guests/jq", "../guests/shop"] {
        println!("cargo::rerun-if-changed={path}");
    }
    println!("cargo::rerun-if-env-changed=WEIR_GUEST_TARGET");

    add_target(&target);
    let mut cargo = Command::new(env::var("CARGO").expect("set by Cargo"));
    cargo.current_dir(root).args(["build", "--profile", "guest", "--target", &target, "--target-dir"]).arg(&folder);
    cargo.args(GUESTS.iter().flat_map(|name| ["--package", name]));
    // These are meant for the host's own code.
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(name);
    }
    let is_built = cargo.status().is_ok_and(|status| status.success());
    assert!(is_built, "the guests did not compile; if the target is missing, run `rustup target add {target}`");

    for file in GUESTS.map(|name| name.replace('-', "_") + ".wasm") {
        fs::copy(folder.join(&target).join("guest").join(&file), out.join(&file)).expect("the guest was just built");
    }
}

/// Lets `cargo install` work on a fresh toolchain.
fn add_target(target: &str) {
    let rustc = env::var("RUSTC").expect("set by Cargo");
    let libraries = Command::new(rustc).args(["--print", "target-libdir", "--target", target]).output();
    if !libraries.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).exists()) {
        let _ = Command::new("rustup").args(["target", "add", target]).status();
    }
}
