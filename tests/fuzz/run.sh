#!/usr/bin/env bash
# Fuzzes for FUZZ_SECONDS, and keeps the corpus in the cache. An input that fails is saved beside it.
set -euo pipefail
cd "$(dirname "$0")/../.."

host=$(rustc --print host-tuple)
folder=$WEIR_CACHE/fuzz
# These flags make the compiler report the coverage that libFuzzer steers by, with no nightly toolchain.
coverage='-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters'
RUSTFLAGS="$coverage -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares -Coverflow-checks=on" \
  cargo build --locked --package weir-fuzz --target "$host" --target-dir "$folder"

# The corpus starts with one value in JSON and one in CBOR.
mkdir -p "$folder/corpus"
echo '{"_corr":"93024f6a-2124-4819-953a-997cf941256f","_jwt":{"sub":"\u00e9"},"a":[-1.5e3,true,null]}' >"$folder/corpus/json"
printf '\xbf\x61a\xc4\x82\x21\xc3\x42\x01\x02\x61b\x9f\xf9\x3c\x00\x7f\x61x\xff\xff\xff' >"$folder/corpus/cbor"
"$folder/$host/debug/records" -max_len=1024 -max_total_time="${FUZZ_SECONDS:-300}" -artifact_prefix="$folder/" "$folder/corpus"
