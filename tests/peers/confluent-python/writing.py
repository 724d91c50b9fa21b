"""Serializes data by a schema in a file, which is registered with all that it refers to."""

import tempfile
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, json_format, message_factory
from grpc_tools import protoc  # type: ignore[import-untyped]

Serializer = Callable[[Any, SerializationContext], bytes | None]

# The GUID is looked up, since srfake answers a registration with the id alone.
ID_IN_HEADER = {"schema.id.serializer": header_schema_id_serializer, "auto.register.schemas": False}


class Writer:
    def __init__(self, registry: str) -> None:
        self.registry = registry
        self.serializers: dict[tuple[str, str, bool], Serializer] = {}

    def write(self, datum: dict[str, Any] | None, context: SerializationContext, id_in_header: bool) -> bytes | None:
        if datum is None:
            return None
        name = (context.field, datum["schema"], id_in_header)
        if name not in self.serializers:
            if id_in_header:
                # This registers the schema.
                self.write(datum, context, id_in_header=False)
            settings = ID_IN_HEADER if id_in_header else {}
            self.serializers[name] = serializer(self.registry, Path(datum["schema"]), datum.get("message"), settings)
        return self.serializers[name](datum["data"], context)


def serializer(registry: str, file: Path, message: str | None, settings: dict[str, Any]) -> Any:
    client = SchemaRegistryClient({"url": registry})
    if file.suffix == ".avsc":
        return AvroSerializer(client, with_references(registry, file, "AVRO"), conf=settings)
    if file.suffix == ".json":
        return JSONSerializer(with_references(registry, file, "JSON"), client, conf=settings)

    message_class = compile_messages(file)[message]
    serialize = ProtobufSerializer(message_class, client, settings)
    return lambda data, context: serialize(json_format.ParseDict(data, message_class()), context)


def with_references(registry: str, file: Path, kind: str) -> Schema:
    """Registers the files beside this one whose names it quotes: an Avro type's without `.avsc`, a `$ref`'s whole."""
    text = file.read_text()
    references = []
    for other in sorted(file.parent.glob(f"*{file.suffix}")):
        name = other.stem if kind == "AVRO" else other.name
        if other != file and f'"{name}"' in text:
            schema = with_references(registry, other, kind)
            SchemaRegistryClient({"url": registry}).register_schema(name, schema)
            # Another client asks, since that one has cached srfake's answer, which has no version.
            version = SchemaRegistryClient({"url": registry}).lookup_schema(name, schema).version
            references.append(SchemaReference(name, name, version))
    return Schema(text, kind, references)


def compile_messages(file: Path) -> Any:
    """The classes of a `.proto` file's top-level messages, by their full names."""
    folders = [f"-I{file.parent}", f"-I{resources.files('grpc_tools') / '_proto'}"]
    with tempfile.NamedTemporaryFile() as output:
        if protoc.main(["protoc", *folders, "--include_imports", f"--descriptor_set_out={output.name}", file.name]):
            raise ValueError(f"{file} does not compile")
        return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(output.read()).file)
