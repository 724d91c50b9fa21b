//! Gives a guest that links jq a larger stack.

fn main() {
    // C keeps part of each frame in memory. With this much, Wasmtime's own stack runs out first, and that has a name.
    println!("cargo::rustc-link-arg=-zstack-size={}", 4 << 20);
}
