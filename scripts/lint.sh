#!/usr/bin/env bash
# Every formatter, linter and type checker, and the check of licences and sources. `make lint` runs it.
set -euo pipefail
cd "$(dirname "$0")/.."

python_tools=$WEIR_CACHE/python-tools
python3 -m venv "$python_tools"
"$python_tools/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
[[ -d guest-sdk/js/node_modules ]] || npm ci --prefix guest-sdk/js --ignore-scripts --no-audit --no-fund
# shellcheck source=tests/services/fetch.sh
source tests/services/fetch.sh
fetch_confluent_python
set -x

cargo fmt --all --check
rustfmt --check --edition 2024 templates/*/part/src/lib.rs
cargo clippy --locked --all-targets --test real --test toolchains --test bench -- --deny warnings
cargo clippy --locked --target "$WEIR_GUEST_TARGET" --workspace --exclude weir-host --exclude weir-tests --exclude weir-fuzz -- --deny warnings
cargo clippy --locked --package weir-fuzz -- --deny warnings

npx biome ci --error-on-warnings
npx tsc

"$python_tools/bin/ruff" format --check --no-cache
"$python_tools/bin/ruff" check --no-cache
for source in guest-sdk/python guests/jq/libjq scripts tests/fuzz/seed_pipelines.py templates/python-*/part/main.py; do
  MYPYPATH=guest-sdk/python "$python_tools/bin/mypy" --strict --cache-dir "$WEIR_CACHE/mypy" "$source"
done
"$python_tools/bin/mypy" --strict --cache-dir "$WEIR_CACHE/mypy" \
  --python-executable "$services/confluent_python/bin/python" tests/peers/confluent-python

"$python_tools/bin/python" -B -m unittest discover --start-directory scripts
"$python_tools/bin/python" scripts/dependencies.py
"$python_tools/bin/python" -B scripts/imports.py

tests/peers/kafka-streams/build.sh
java_format=$WEIR_CACHE/google-java-format-1.28.0-all-deps.jar
[[ -f $java_format ]] || mvn --batch-mode --quiet dependency:copy -DoutputDirectory="$WEIR_CACHE" \
  -Dartifact=com.google.googlejavaformat:google-java-format:1.28.0:jar:all-deps
java -jar "$java_format" --dry-run --set-exit-if-changed tests/peers/kafka-streams/src/main/java/peer/*.java

git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources
[[ -z $(gofmt -l tests) ]]
go vet -C tests/grafana .
go vet -C tests/services/registry .
