"""Deserializes data by the schema that the registry has for it, and by nothing else."""

import base64
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, dual_schema_id_deserializer
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, timestamp_pb2


class Reader:
    def __init__(self, registry: str) -> None:
        self.client = SchemaRegistryClient({"url": registry})
        self.avro = AvroDeserializer(self.client)
        # It validates what it reads.
        self.json = JSONDeserializer(None, schema_registry_client=self.client)
        self.protobuf: dict[tuple[int, ...], Any] = {}

    def read(self, raw: bytes | None, context: SerializationContext) -> dict[str, Any] | None:
        if raw is None:
            return None
        schema_id = find_id(raw, context, "AVRO").id
        if schema_id is None:
            raise ValueError("weir writes an id in the prefix, so a GUID in a header is left over from its input")
        schema = self.client.get_schema(schema_id, fmt="serialized")
        if schema.schema_type != "PROTOBUF":
            deserialize = self.json if schema.schema_type == "JSON" else self.avro
            return {"id": schema_id, "data": deserialize(raw, context)}

        indexes = find_id(raw, context, "PROTOBUF").message_indexes
        name = (schema_id, *indexes)
        if name not in self.protobuf:
            self.protobuf[name] = ProtobufDeserializer(self.message_class(schema, indexes), None, self.client)
        message = self.protobuf[name](raw, context)
        data = json_format.MessageToDict(message, preserving_proto_field_name=True)
        return {"id": schema_id, "message": message.DESCRIPTOR.full_name, "data": data}

    def message_class(self, schema: Schema, indexes: list[int]) -> Any:
        """The writer's own type, as Java's DynamicMessage has it. Python's deserializer must be given a class."""
        pool = descriptor_pool.DescriptorPool()
        pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
        file = self.add_file(pool, "default", schema)

        names = [file.package]
        candidates = file.message_type
        for index in indexes:
            names.append(candidates[index].name)
            candidates = candidates[index].nested_type
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(names)))

    def add_file(self, pool: Any, name: str, schema: Any) -> Any:
        for reference in schema.references or []:
            referent = self.client.get_version(reference.subject, reference.version, fmt="serialized")
            self.add_file(pool, reference.name, referent.schema)
        file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(schema.schema_str))
        file.name = name
        pool.Add(file)
        return file


def find_id(raw: bytes, context: SerializationContext, kind: str) -> Any:
    schema_id = SchemaId(kind)
    dual_schema_id_deserializer(raw, context, schema_id)
    return schema_id
