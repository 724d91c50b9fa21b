//! Builds jq's own library with `libjq/build.py`, and links it.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=libjq");
    let out_dir = env::var("OUT_DIR").expect("set by Cargo");

    let status = Command::new("python3").args(["libjq/build.py", &out_dir]).status();
    let is_built = status.is_ok_and(|status| status.success());
    assert!(is_built, "jq did not compile; it needs Python 3.10 or later with pip, which fetches its source from PyPI");

    println!("cargo::rustc-link-search=native={out_dir}");
    println!("cargo::rustc-link-lib=static=jq");
}
