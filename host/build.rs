//! Gets ready what ships inside the binary: the stock guests, the SDKs and the templates.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const GUESTS: [&str; 4] = ["weir-converter", "weir-jq", "shop-price", "shop-stock"];
const SDK: [&str; 10] = [
    "wit",
    "guest-sdk/rust/Cargo.toml",
    "guest-sdk/rust/src",
    "guest-sdk/js/package.json",
    "guest-sdk/js/package-lock.json",
    "guest-sdk/js/build.mjs",
    "guest-sdk/js/src",
    "guest-sdk/python/requirements.txt",
    "guest-sdk/python/weir_component.py",
    "guest-sdk/python/weir_guest",
];

fn main() {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR").expect("set by Cargo")).join("..");
    let out = PathBuf::from(env::var("OUT_DIR").expect("set by Cargo"));
    list(&root, &SDK, &out.join("sdk.rs"));
    list(&root.join("templates"), &[""], &out.join("templates.rs"));
    compile_guests(&root, &out);
    // For src/kafka/source/unpacking.rs.
    println!("cargo::rustc-link-arg=-Wl,--wrap=rd_slice_peek,--wrap=rd_kafka_buf_new_shadow");
}

/// Writes a Rust slice of the files under some paths, each with its path from `root`.
fn list(root: &Path, paths: &[&str], out: &Path) {
    let mut pending: Vec<_> = paths.iter().map(|path| root.join(path)).collect();
    pending.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
    let mut entries = Vec::new();
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(inside) => {
                pending.extend(inside.flatten().map(|entry| entry.path()).filter(|path| !path.ends_with("__pycache__")))
            }
            Err(_) => entries.push(format!(
                "({:?}, include_str!({path:?})),",
                path.strip_prefix(root).expect("it is under the root")
            )),
        }
    }
    entries.sort();
    fs::write(out, format!("&[{}]", entries.concat())).expect("Cargo's folder can be written");
}

fn compile_guests(root: &Path, out: &Path) {
    let target = env::var("WEIR_GUEST_TARGET").unwrap_or_else(|_| "wasm32-wasip2".into());
    // Not the outer build's folder, which is locked. Every profile shares this one.
    let folder = out.ancestors().nth(4).unwrap_or(out).join("guests");
    for path in ["../Cargo.lock", "../guests/converter", "../guests/jq", "../guests/shop"] {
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
