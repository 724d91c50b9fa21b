#!/usr/bin/env bash
# Runs Kafka, the OpenTelemetry Collector, Prometheus and Jaeger on loopback.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/services/fetch.sh
source "$here/fetch.sh"
run=$services/run
names=(kafka jaeger collector prometheus)
declare -A ports=([kafka]=9092 [jaeger]=16686 [collector]=4318 [prometheus]=9090)

is_listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# Process ids are reused, so a process counts as ours only if it also started when ours did.
identity() { ps -o pid= -o lstart= -p "$1" 2>/dev/null || true; }

pid_of() {
  local pid
  [[ -f $run/$1.pid ]] && read -r pid _ <"$run/$1.pid" && [[ $(identity "$pid") == "$(cat "$run/$1.pid")" ]] && echo "$pid"
}

launch() {
  local name=$1
  shift
  if is_listening "${ports[$name]}"; then
    echo "Port ${ports[$name]}, which $name needs, is in use. End what listens there." >&2
    exit 1
  fi
  nohup "$@" </dev/null >"$run/$name.log" 2>&1 &
  identity $! >"$run/$name.pid"
}

await() {
  for _ in $(seq 600); do
    is_listening "${ports[$1]}" && return
    pid_of "$1" >/dev/null || break
    sleep 0.2
  done
  echo "$1 did not start. The end of $run/$1.log:" >&2
  tail -n 20 "$run/$1.log" >&2
  exit 1
}

all_are_running() {
  for name in "${names[@]}"; do pid_of "$name" >/dev/null || return 1; done
}

start() {
  fetch_all
  if ! all_are_running; then
    stop
    rm -rf "$run"
    mkdir -p "$run"
    launch kafka "$here/kafka/broker.sh" "$run/kafka" 9092 9093
    launch jaeger "$services/jaeger" --config "$here/jaeger/config.yaml"
    COLLECTOR_LOGS=$run/logs.jsonl launch collector "$services/collector" --config "$here/collector/config.yaml"
    launch prometheus "$prometheus" --config.file "$here/prometheus.yaml" --enable-feature=exemplar-storage \
      --storage.tsdb.path "$run/prometheus" --web.listen-address 127.0.0.1:9090
  fi
  for name in "${names[@]}"; do await "$name"; done
  echo "Kafka 127.0.0.1:9092, Collector :4317 and :4318, Prometheus :9090, Jaeger :16686. Logs are in $run."
}

stop() {
  local pid
  for name in "${names[@]}"; do
    pid=$(pid_of "$name") || continue
    # Their data is thrown away, so nothing is gained by a clean end.
    kill -KILL "$pid"
    for _ in $(seq 50); do is_listening "${ports[$name]}" || break; sleep 0.1; done
    rm "$run/$name.pid"
  done
}

case ${1:-} in
start | stop) "$1" ;;
fetch) fetch_all ;;
check) all_are_running ;;
helm) find_helm ;;
folder) echo "$services" ;;
*) echo "Usage: $0 start | stop | fetch | check | helm | folder" >&2 && exit 2 ;;
esac
