#!/usr/bin/env bash
# Checks the dependencies against published advisories. It fails if it cannot have them. `make audit` runs it.
# RUSTSEC_DATABASE names a clone of RustSec's database, to be used in place of a fresh one.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$WEIR_CACHE/audit-tools
PATH=$PATH:$tools/bin
command -v cargo-audit >/dev/null || cargo install --locked --root "$tools" cargo-audit@0.22.1
options=(--deny unsound)
if [[ -n ${RUSTSEC_DATABASE:-} ]]; then
  # cargo-audit would take a folder with no advisories for a clean record.
  compgen -G "$RUSTSEC_DATABASE/crates/*/RUSTSEC-*.md" >/dev/null || {
    echo "$RUSTSEC_DATABASE has no advisories." >&2
    exit 1
  }
  options+=(--db "$RUSTSEC_DATABASE" --no-fetch)
fi
cargo audit "${options[@]}"

npm audit --prefix guest-sdk/js --package-lock-only

python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet --disable-pip-version-check pip-audit==2.10.1
"$tools/python/bin/pip-audit" --strict --requirement guest-sdk/python/requirements.txt
