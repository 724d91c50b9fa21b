#!/usr/bin/env bash
# Compiles the peer into the cache with every warning as an error, and prints its class path.
set -euo pipefail
cd "$(dirname "$0")"

folder=${WEIR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weir}/peer
jars=$folder/$(cksum <pom.xml | tr ' ' -)
if [[ ! -d $jars ]]; then
  mvn --batch-mode --quiet dependency:copy-dependencies -DoutputDirectory="$jars.new" >&2
  mv "$jars.new" "$jars"
fi
javac -Xlint:all,-classfile,-path -Werror -cp "$jars/*" -d "$folder/classes" src/main/java/peer/*.java
echo "$folder/classes:$jars/*"
