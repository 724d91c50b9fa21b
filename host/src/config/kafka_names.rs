//! The names under `kafka` that weir translates, ignores or suggests.

/// Other names for a setting, Java's or librdkafka's own, and the one that weir uses.
/// Given two names for one setting, librdkafka would take either.
pub const RENAMED: &[(&str, &str)] = &[
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("max.request.size", "message.max.bytes"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("compression.codec", "compression.type"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("message.send.max.retries", "retries"),
    ("auto.commit.enable", "enable.auto.commit"),
];

/// The delivery guarantees rest on weir's own choice of these.
pub const SET_BY_WEIR: &[&str] = &[
    "acks",
    "allow.auto.create.topics",
    "application.id",
    "auto.offset.reset",
    "delivery.report.only.error",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "isolation.level",
    "partition.assignment.strategy",
    "partitioner",
    "partitioner.class",
    "transactional.id",
];

/// Java settings with no counterpart and no bearing on security.
pub const JAVA_ONLY: &[&str] = &[
    "cache.max.bytes.buffering",
    "default.api.timeout.ms",
    "default.key.serde",
    "default.value.serde",
    "key.deserializer",
    "key.serializer",
    "max.block.ms",
    "max.poll.records",
    "max.task.idle.ms",
    "metric.reporters",
    "num.standby.replicas",
    "poll.ms",
    "state.dir",
    "statestore.cache.max.bytes",
    "topology.optimization",
    "value.deserializer",
    "value.serializer",
];

/// The names that a misspelt one is compared with, beside the first ones in [`RENAMED`].
pub const OFTEN_USED: &[&str] = &[
    "bootstrap.servers",
    "commit.interval.ms",
    "compression.type",
    "linger.ms",
    "num.stream.threads",
    "replication.factor",
    "sasl.jaas.config",
    "sasl.mechanism",
    "sasl.password",
    "sasl.username",
    "security.protocol",
    "session.timeout.ms",
    "ssl.ca.location",
];
