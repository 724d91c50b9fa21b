//! Prepares what ships inside the binary: the stock guests, the SDKs and the templates.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The packages that are compiled to components and embedded.
const GUESTS: [&str; 5] = ["weir-converter", "weir-jq-part", "weir-pipeline-part", "shop-price", "shop-stock"];
/// The files and folders that `weir build` copies into a project, by their paths from the repository's root.
const SDK_PATHS: [&str; 12] = [
    "wit",
    "guest-sdk/rust/Cargo.toml",
    "guest-sdk/rust/src",
    "guest-sdk/js/package.json",
    "guest-sdk/js/package-lock.json",
    "guest-sdk/js/build.mjs",
    "guest-sdk/js/build",
    "guest-sdk/js/src",
    "guest-sdk/python/build.py",
    "guest-sdk/python/requirements.txt",
    "guest-sdk/python/weir_component.py",
    "guest-sdk/python/weir_guest",
];

fn main() {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR").expect("set by Cargo")).join("..");
    let out_dir = PathBuf::from(env::var("OUT_DIR").expect("set by Cargo"));
    embed_files(&root, &SDK_PATHS, &out_dir.join("sdk.rs"));
    embed_files(&root.join("templates"), &[""], &out_dir.join("templates.rs"));
    compile_guests(&root, &out_dir);
    // For src/kafka/ffi/threads.rs, fetch_pace.rs, unpacking.rs and batch_size.rs.
    println!("cargo::rustc-link-arg=-Wl,--wrap=thrd_create,--wrap=rd_kafka_broker_fetch_toppars");
    println!("cargo::rustc-link-arg=-Wl,--wrap=rd_slice_peek,--wrap=rd_kafka_buf_new_shadow");
    for decompressor in ["rd_gz_decompress", "rd_kafka_lz4_decompress", "rd_kafka_zstd_decompress"] {
        println!("cargo::rustc-link-arg=-Wl,--wrap={decompressor}");
    }
}

/// Writes a Rust slice to `output`. For each file under `paths`, it holds the path from `root` and the text.
fn embed_files(root: &Path, paths: &[&str], output: &Path) {
    let mut pending: Vec<_> = paths.iter().map(|path| root.join(path)).collect();
    for path in &pending {
        println!("cargo::rerun-if-changed={}", path.display());
    }

    let mut elements = Vec::new();
    while let Some(path) = pending.pop() {
        if let Ok(entries) = path.read_dir() {
            let children = entries.flatten().map(|entry| entry.path());
            pending.extend(children.filter(|child| !child.ends_with("__pycache__")));
        } else {
            let relative_path = path.strip_prefix(root).expect("it is under the root");
            elements.push(format!("({relative_path:?}, include_str!({path:?})),"));
        }
    }
    elements.sort();
    fs::write(output, format!("&[{}]", elements.concat())).expect("Cargo's folder can be written");
}

/// Compiles [`GUESTS`] with a second run of Cargo, and copies their components to `out_dir`.
fn compile_guests(root: &Path, out_dir: &Path) {
    for path in ["../Cargo.lock", "../guests/converter", "../guests/jq", "../guests/pipeline", "../guests/shop"] {
        println!("cargo::rerun-if-changed={path}");
    }
    println!("cargo::rerun-if-env-changed=WEIR_GUEST_TARGET");

    let target = env::var("WEIR_GUEST_TARGET").unwrap_or_else(|_| "wasm32-wasip2".into());
    install_target_if_missing(&target);

    // The outer build has locked its own folder, so the guests get one beside it, which every profile shares.
    // `out_dir` is TARGET/PROFILE/build/PACKAGE/out.
    let outer_target_dir = out_dir.ancestors().nth(4).unwrap_or(out_dir);
    let target_dir = outer_target_dir.join("guests");

    let mut cargo = Command::new(env::var("CARGO").expect("set by Cargo"));
    cargo.current_dir(root);
    cargo.args(["build", "--profile", "guest", "--target", &target]);
    cargo.arg("--target-dir").arg(&target_dir);
    for package in GUESTS {
        cargo.args(["--package", package]);
    }
    // These variables are meant for the host's own code.
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(name);
    }
    let is_built = cargo.status().is_ok_and(|status| status.success());
    assert!(is_built, "the guests did not compile; if the target is missing, run `rustup target add {target}`");

    let components = target_dir.join(&target).join("guest");
    for package in GUESTS {
        let file_name = package.replace('-', "_") + ".wasm";
        fs::copy(components.join(&file_name), out_dir.join(&file_name)).expect("the guest was just built");
    }
}

/// Lets `cargo install` work on a fresh toolchain.
fn install_target_if_missing(target: &str) {
    if !is_target_installed(target) {
        // If this fails, so does the build of the guests, whose message says what to do.
        let _ = Command::new("rustup").args(["target", "add", target]).status();
    }
}

fn is_target_installed(target: &str) -> bool {
    let rustc = env::var("RUSTC").expect("set by Cargo");
    let Ok(output) = Command::new(rustc).args(["--print", "target-libdir", "--target", target]).output() else {
        return false;
    };
    Path::new(String::from_utf8_lossy(&output.stdout).trim()).exists()
}
