#!/usr/bin/env bash
# Runs one Kafka node on loopback, in the foreground. A folder that has data keeps it.
#   broker.sh FOLDER PORT CONTROLLER_PORT [SETTING=VALUE...]
# The nodes of one cluster need the same KAFKA_CLUSTER_ID.
set -euo pipefail

# shellcheck source=tests/services/fetch.sh
source "$(dirname "$0")/../fetch.sh"
folder=$1 port=$2 controller_port=$3
shift 3

mkdir -p "$folder"
# Topics are not created on first use, since that would hide a missing one.
cat >"$folder/node.properties" <<PROPERTIES
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller_port
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
log.dirs=$folder/data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.replication.factor=1
offsets.topic.num.partitions=4
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=4
transaction.abort.timed.out.transaction.cleanup.interval.ms=2000
# The benchmarks delete gigabytes between runs.
log.segment.delete.delay.ms=1000
log.index.size.max.bytes=1048576
$(printf '%s\n' "$@")
PROPERTIES

java=(java -cp "$services/kafka/*" -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -XX:+UseParallelGC)
# The broker reads the keys of a token's issuer only from an address that the JVM has been told of.
keys=$(sed -n 's/^sasl.oauthbearer.jwks.endpoint.url=//p' "$folder/node.properties")
java+=("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=$keys")
if [[ ! -f $folder/data/meta.properties ]]; then
  # shellcheck disable=SC2086 # The variable holds several options.
  "${java[@]}" -XX:TieredStopAtLevel=1 kafka.tools.StorageTool format --config "$folder/node.properties" \
    --cluster-id "${KAFKA_CLUSTER_ID:-weir$(od -An -N9 -tx1 /dev/urandom | tr -d ' \n')}" ${KAFKA_FORMAT_OPTIONS:-}
fi
exec "${java[@]}" -Xms512m -Xmx1g kafka.Kafka "$folder/node.properties"
