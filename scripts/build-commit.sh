#!/usr/bin/env bash
# Builds the `weir` binary of an earlier commit.
#   build-commit.sh COMMIT BINARY
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$(dirname "$2")"
staging=$(mktemp -d "$2.XXXXXX")
trap 'rm -rf "$staging"' EXIT

git -C "$root" archive "$1" | tar -x -C "$staging"
# In a target folder of its own, or Cargo would take this checkout's newer build for that commit's.
(cd "$staging" && CARGO_TARGET_DIR=$PWD/target cargo build --locked --release --bin weir)
mv "$staging/target/release/weir" "$2"
