# shellcheck shell=bash
# Fetches or builds the services into the cache. Each is made again only when its recipe changes.

recipes=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
services=${WEIR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weir}/services
prometheus=$(command -v prometheus || echo "$services/prometheus/usr/bin/prometheus")
python_requirements=$recipes/../peers/confluent-python/requirements.txt

need() {
  command -v "$1" >/dev/null || { echo "The services need $2. Install it, then try again." >&2 && exit 1; }
}

# cached NAME FILE...: runs make_NAME unless it has run with these files.
cached() {
  local name=$1 stamp
  shift
  stamp=$(cat "$@" | cksum)
  [[ $(cat "$services/$name.stamp" 2>/dev/null) == "$stamp" ]] && return
  echo "Getting $name. The first time takes some minutes." >&2
  "make_$name"
  echo "$stamp" >"$services/$name.stamp"
}

make_kafka() {
  need mvn "Maven and Java 17"
  rm -rf "$services/kafka"
  mvn --batch-mode --quiet --file "$recipes/kafka/pom.xml" dependency:copy-dependencies -DoutputDirectory="$services/kafka"
}

# Unoptimised builds take half the time, and are fast enough for tests.
go_build() {
  need go Go
  go build -C "$recipes/$1" -buildvcs=false -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o "$services/$1" "$2"
}

make_collector() { go_build collector .; }

make_jaeger() { go_build jaeger github.com/jaegertracing/jaeger/cmd/jaeger; }

make_registry() { go_build registry .; }

make_confluent_python() {
  need python3 Python
  python3 -m venv --clear "$services/confluent_python"
  "$services/confluent_python/bin/pip" install --quiet --disable-pip-version-check --requirement "$python_requirements"
}

# Unpacked, not installed: installing would start a server on every interface.
make_prometheus() {
  need apt-get Prometheus
  local apt=(apt-get -qq -o "Dir::State::Lists=$services/apt/lists" -o "Dir::Cache=$services/apt" -o APT::Sandbox::User="$(id -un)")
  mkdir -p "$services/apt/lists/partial"
  (cd "$services/apt" && "${apt[@]}" update && { "${apt[@]}" download prometheus promtool 2>/dev/null || "${apt[@]}" download prometheus; })
  for package in "$services"/apt/*.deb; do dpkg-deb --extract "$package" "$services/prometheus"; done
  rm -rf "$services/apt"
}

# Prints its path. Only the chart's tests need it.
find_helm() {
  command -v helm && return
  if [[ ! -x $services/helm/bin/helm ]]; then
    need micromamba "Helm, or micromamba to fetch it"
    micromamba create --yes --quiet --prefix "$services/helm" --override-channels -c conda-forge kubernetes-helm=4 >&2
  fi
  echo "$services/helm/bin/helm"
}

# The type checker needs this one too.
fetch_confluent_python() { cached confluent_python "$python_requirements"; }

fetch_all() {
  mkdir -p "$services"
  cached kafka "$recipes/kafka/pom.xml"
  [[ -x $prometheus ]] || make_prometheus
  cached collector "$recipes"/collector/{main.go,go.mod}
  cached jaeger "$recipes/jaeger/go.mod"
  cached registry "$recipes"/registry/{*.go,go.mod}
  fetch_confluent_python
}
