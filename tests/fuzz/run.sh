#!/usr/bin/env bash
# Fuzzes each of FUZZ_TARGETS for FUZZ_SECONDS, and keeps each corpus in the cache. An input that fails is saved there.
set -euo pipefail
cd "$(dirname "$0")/../.."

host=$(rustc --print host-tuple)
folder=$WEIR_CACHE/fuzz
# These flags make the compiler report the coverage that libFuzzer steers by, with no nightly toolchain.
coverage='-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters'
RUSTFLAGS="$coverage -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares -Coverflow-checks=on" \
  cargo build --locked --package weir-fuzz --target "$host" --target-dir "$folder"

mkdir -p "$folder/corpus/records" "$folder/corpus/formats" "$folder/corpus/pipelines"
# `records` starts with one value in JSON and one in CBOR.
echo '{"_corr":"93024f6a-2124-4819-953a-997cf941256f","_jwt":{"sub":"\u00e9"},"a":[-1.5e3,true,null]}' >"$folder/corpus/records/json"
printf '\xbf\x61a\xc4\x82\x21\xc3\x42\x01\x02\x61b\x9f\xf9\x3c\x00\x7f\x61x\xff\xff\xff' >"$folder/corpus/records/cbor"
python3 tests/fuzz/seed.py "$folder/corpus/formats"
python3 tests/fuzz/seed_pipelines.py "$folder/corpus/pipelines"

# An input has at most a kilobyte, so to pass a limit on memory or time here is to believe a size that it claims.
# libFuzzer sees only the memory that is used, so `prlimit` bounds what is reserved.
for target in ${FUZZ_TARGETS:-records formats pipelines}; do
  prlimit --as=$((2 << 30)) "$folder/$host/debug/$target" -max_len=1024 -rss_limit_mb=512 -timeout=10 \
    -max_total_time="${FUZZ_SECONDS:-300}" -artifact_prefix="$folder/$target-" "$folder/corpus/$target"
done
