"""Writes and reads a topic with Confluent's client and serializers. Both commands take BROKER REGISTRY TOPIC.

`produce` takes JSON lines of {"key": datum, "value": datum, "idInHeader": bool} until its input ends. A datum is null,
or {"schema": file, "message": Protobuf's type, "data": ...}.

`consume` prints the topic's committed records as lines of {"key": datum, "value": datum, "partition": number}. There a
datum is null, or {"id": the schema's id, "message": Protobuf's type, "data": ...}.
"""

import json
import sys
from typing import Any

import tags
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, Producer, TopicPartition
from confluent_kafka.serialization import MessageField, SerializationContext
from reading import Reader
from writing import Writer

TIMEOUT_SECONDS = 60


def produce(broker: str, registry: str, topic: str) -> None:
    producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True})
    writer = Writer(registry)
    for line in sys.stdin:
        record = json.loads(line, object_hook=tags.to_native)
        headers: Any = []
        key, value = (
            writer.write(
                record.get(field), SerializationContext(topic, field, headers), record.get("idInHeader", False)
            )
            for field in (MessageField.KEY, MessageField.VALUE)
        )
        producer.produce(topic, value, key, headers=headers, on_delivery=require_delivery)
        producer.poll(0)
    if producer.flush(TIMEOUT_SECONDS):
        sys.exit("not every record was written")


def require_delivery(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        sys.exit(f"a record was not written: {error}")


def consume(broker: str, registry: str, topic: str) -> None:
    settings = {"group.id": "peer", "enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 10}
    consumer = Consumer({"bootstrap.servers": broker, "isolation.level": "read_committed", **settings})
    unfinished = set(consumer.list_topics(topic, TIMEOUT_SECONDS).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])

    reader = Reader(registry)
    while unfinished:
        record = consumer.poll(TIMEOUT_SECONDS)
        if record is None:
            sys.exit("the broker does not answer")
        error = record.error()
        if error is None:
            key = reader.read(record.key(), SerializationContext(topic, MessageField.KEY, record.headers()))
            value = reader.read(record.value(), SerializationContext(topic, MessageField.VALUE, record.headers()))
            print(json.dumps({"key": key, "value": value, "partition": record.partition()}, default=tags.from_native))
        elif error.code() == KafkaError._PARTITION_EOF:
            unfinished.discard(record.partition())
        else:
            sys.exit(f"the topic cannot be read: {error}")


if __name__ == "__main__":
    {"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])
