#!/usr/bin/env bash
# Packs a binary with the Helm chart, the dashboards, the completions and the manual, and prints the archive's path.
#   pack.sh BINARY FOLDER
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
name=$("$1" --version | tr ' ' -)-$(uname -sm | tr 'A-Z ' 'a-z-')
staging=$(mktemp -d)
trap 'rm -r "$staging"' EXIT

mkdir -p "$staging/$name/completions" "$2"
cp "$1" "$staging/$name/weir"
cp -R "$root"/{CHANGELOG.md,LICENSE,README.md,SECURITY.md,charts,dashboards,docs} "$staging/$name"
"$1" completions bash >"$staging/$name/completions/weir.bash"
"$1" completions fish >"$staging/$name/completions/weir.fish"
"$1" completions zsh >"$staging/$name/completions/_weir"
tar -C "$staging" -cf - "$name" | gzip "-${GZIP_LEVEL:-1}" >"$2/$name.tar.gz"
echo "$2/$name.tar.gz"
