"""Records as Confluent's own serializers write them."""

import base64
import json

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2, wrappers_pb2
from google.type import date_pb2, dayofweek_pb2, latlng_pb2
from grpc_tools import protoc

BUILT_IN = [descriptor_pb2, timestamp_pb2, wrappers_pb2, date_pb2, dayofweek_pb2, latlng_pb2, meta_pb2, decimal_pb2]
ID_PLACES = {"prefix": prefix_schema_id_serializer, "header": header_schema_id_serializer}


class Writer:
    """Writes to one partition, with each schema's id in the value's "prefix" or in a "header"."""

    def __init__(self, broker, registry, folder, id_place="prefix"):
        self.broker, self.registry, self.folder = broker, registry, folder
        self.topic, self.producer = broker.create_topic(partitions=1), broker.producer()
        self.client = SchemaRegistryClient({"url": registry.url})
        self.settings = {"schema.id.serializer": ID_PLACES[id_place], "subject.name.strategy.type": "TOPIC"}
        self.pool = descriptor_pool.DescriptorPool()
        self.source = broker.source(self.topic, schema_registry=registry.url)

    def send(self, serializer, record, damage=lambda value: value):
        context = SerializationContext(self.topic, MessageField.VALUE, [])
        value = damage(serializer(record, context))
        self.raw(value, headers=context.headers)

    def raw(self, value, **options):
        self.broker.produce(self.topic, [value], self.producer, **options)

    def avro_id(self, schema):
        return self.registry.register("raw", {"schema": json.dumps(schema)})["id"]

    def avro_reference(self, name, schema, *references):
        self.client.register_schema(name, Schema(json.dumps(schema), "AVRO", list(references)))
        return SchemaReference(name, name, 1)

    def avro(self, schema, records, *references):
        schema = Schema(json.dumps(schema), "AVRO", list(references))
        serializer = AvroSerializer(self.client, schema, conf=self.settings)
        for record in records:
            self.send(serializer, record)

    def compile(self, texts, served=None):
        """`texts` are .proto files by name. `served` has those that the registry prints in another way."""
        built_in, compiled = self.folder / "built-in.pb", self.folder / "compiled.pb"
        files = [descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb) for module in BUILT_IN]
        built_in.write_bytes(descriptor_pb2.FileDescriptorSet(file=files).SerializeToString())
        for name, text in texts.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)
        options = [f"-I{self.folder}", f"--descriptor_set_in={built_in}", f"-o{compiled}", "--include_imports"]
        assert protoc.main(["protoc", *options, *texts]) == 0
        for file in descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file:
            registered = base64.b64encode(self.pool.Add(file).serialized_pb).decode()
            self.registry.texts[registered] = (texts | (served or {})).get(file.name)

    def protobuf(self, message_name, fields, **options):
        kind = message_factory.GetMessageClass(self.pool.FindMessageTypeByName(message_name))
        self.send(ProtobufSerializer(kind, self.client, self.settings), kind(**fields), **options)
