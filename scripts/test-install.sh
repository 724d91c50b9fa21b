#!/usr/bin/env bash
# Installs the committed tree with `cargo install --git`, and makes an application with the result.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cargo install --locked --git "file://$root" --root "$scratch" "$@" weir-host
cd "$scratch"
bin/weir new orders --lang jq
XDG_STATE_HOME=$scratch bin/weir test orders
