"""confluent-kafka's serializers and registry client. Usage: serializers.py write|read|manage|modern BROKER REGISTRY"""

import base64
import importlib
import json
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

import google.type
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.schema_registry import (
    Metadata,
    MetadataProperties,
    Rule,
    RuleKind,
    RuleMode,
    RuleSet,
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    SchemaRegistryError,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, text_format, timestamp_pb2

ORDER = {"item": "tea", "buyer": {"name": "Zoë"}}

BUYER_PROTO = """
    name: "shop/buyer.proto" package: "shop" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
    message_type {
        name: "Buyer"
        field { name: "name" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
        field { name: "seen" number: 2 label: LABEL_OPTIONAL type_name: ".google.protobuf.Timestamp" }
    }"""
ORDER_PROTO = """
    name: "shop/order.proto" package: "shop" syntax: "proto3" dependency: "shop/buyer.proto"
    message_type {
        name: "Order"
        field { name: "item" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
        field { name: "buyer" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".shop.Buyer" }
    }"""

EDITION_PROTO = """
    name: "stock.proto" package: "shop" syntax: "editions" edition: EDITION_2023
    message_type {
        name: "Stock"
        field { name: "count" number: 1 type: TYPE_INT32 options { features { field_presence: LEGACY_REQUIRED } } }
        field {
            name: "place" number: 2 type: TYPE_MESSAGE type_name: ".shop.Stock.Place"
            options { features { message_encoding: DELIMITED } }
        }
        field { name: "seen" number: 3 type: TYPE_MESSAGE type_name: ".google.type.DateTime" }
        nested_type { name: "Place" field { name: "shelf" number: 1 type: TYPE_INT32 } }
    }"""


def order_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for file in (BUYER_PROTO, ORDER_PROTO):
        pool.Add(text_format.Parse(file, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))


def record(name: str, /, **fields: str) -> str:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "name": name, "namespace": "shop", "fields": listed})


def closed(title: str, **properties: dict[str, str]) -> str:
    return json.dumps({"title": title, "type": "object", "properties": properties, "additionalProperties": False})


def write(broker: str, registry: SchemaRegistryClient, conf: dict[str, Any] | None = None) -> None:
    """An order that refers to another schema in each format, then a record that the topic must refuse."""
    registry.register_schema("avro buyer", Schema(record("Buyer", name="string"), "AVRO"))
    registry.register_schema("json buyer", Schema(closed("Buyer", name={"type": "string"}), "JSON"))
    avro = Schema(record("Order", item="string", buyer="shop.Buyer"), "AVRO", [reference("shop.Buyer", "avro buyer")])
    text = closed("Order", item={"type": "string"}, buyer={"$ref": "buyer.json"})
    json_schema = Schema(text, "JSON", [reference("buyer.json", "json buyer")])
    order = order_class()
    cases = {
        "avro": (AvroSerializer(registry, avro, conf=conf), ORDER),
        "json": (JSONSerializer(json_schema, registry, conf=conf), ORDER),
        "protobuf": (ProtobufSerializer(order, registry, conf=conf), json_format.ParseDict(ORDER, order())),
    }
    producer = Producer({"bootstrap.servers": broker})
    outcomes: list[int | None] = []
    for topic, (serialize, value) in cases.items():
        headers: list[Any] = []
        encoded = serialize(value, SerializationContext(topic, MessageField.VALUE, headers))
        assert bool(headers) == bool(conf)
        for sent in (encoded, encoded[:-1]):
            producer.produce(topic, sent, headers=headers, on_delivery=lambda it, _: outcomes.append(it and it.code()))
            producer.flush()
    assert outcomes == [None, KafkaError.INVALID_RECORD] * 3, outcomes


def read(broker: str, registry: SchemaRegistryClient) -> None:
    """Prints each record as JSON."""
    protobuf = ProtobufDeserializer(order_class(), schema_registry_client=registry)
    deserializers = {
        "avro": AvroDeserializer(registry),
        "json": JSONDeserializer(None, schema_registry_client=registry),
        "protobuf": lambda value, context: json_format.MessageToDict(protobuf(value, context)),
    }
    consumer = Consumer({"bootstrap.servers": broker, "group.id": "unused", "enable.auto.commit": False})
    for topic, deserialize in deserializers.items():
        consumer.assign([TopicPartition(topic, 0, 0)])
        for _ in range(consumer.get_watermark_offsets(TopicPartition(topic, 0))[1]):
            message = consumer.poll()
            context = SerializationContext(topic, MessageField.VALUE, message.headers())
            print(json.dumps(deserialize(message.value(), context)))
    consumer.close()


def manage(_: str, registry: SchemaRegistryClient) -> None:
    subject, first, second = "a/b é", Schema(record("R", a="int"), "AVRO"), Schema(record("R", a="long"), "AVRO")
    clash = Schema(record("R", a="string"), "AVRO")
    ids = [registry.register_schema(subject, schema) for schema in (first, second)]
    registry.clear_caches()
    assert subject in registry.get_subjects() and registry.get_versions(subject) == [1, 2]
    assert [registry.get_version(subject, 1).schema_id, registry.get_latest_version(subject).schema_id] == ids
    assert json.loads(registry.get_schema(ids[1]).schema_str) == json.loads(second.schema_str)
    assert registry.lookup_schema(subject, first).version == 1
    assert registry.get_subjects_by_schema_id(ids[0]) == [subject]
    assert [found.version for found in registry.get_schema_versions(ids[1])] == [2]
    assert registry.get_referenced_by(subject, 1) == [] and "AVRO" in registry.get_schema_types()
    assert not registry.test_compatibility(subject, clash) and not registry.test_compatibility_all_versions(
        subject, clash
    )
    assert error_code(lambda: registry.register_schema(subject, clash)) == 409
    registry.set_compatibility(subject, "NONE")
    assert [registry.get_compatibility(subject), registry.get_compatibility()] == ["NONE", "BACKWARD"]
    assert registry.test_compatibility(subject, clash)
    assert registry.update_mode(subject, "READONLY") == registry.get_mode(subject) == registry.delete_mode(subject)
    assert registry.delete_version(subject, 2) == 2 and registry.delete_subject(subject) == [1]
    assert registry.delete_subject(subject, permanent=True) == [1, 2]
    assert error_code(lambda: registry.get_versions(subject)) == 40401


def modern(broker: str, registry: SchemaRegistryClient) -> None:
    """GUIDs in headers, inside a context; a contract; and Protobuf's editions and built-in files."""
    staging = SchemaRegistryClient({"url": registry.config()["url"] + "/contexts/.staging"})
    write(broker, staging, {"schema.id.serializer": header_schema_id_serializer})
    assert registry.get_contexts() == [".", ".staging"] and ":.staging:avro-value" in registry.get_subjects()

    rule = Rule(
        "positive", None, RuleKind.CONDITION, RuleMode.WRITE, "CEL", None, None, "message.a > 0", None, None, True
    )
    metadata = Metadata(None, MetadataProperties({"owner": "ann"}), None)
    registry.register_schema("ruled", Schema(record("R", a="int"), "AVRO", None, metadata, RuleSet(None, [rule])))
    registry.register_schema("ruled", Schema(record("R", a="long"), "AVRO"))
    latest = registry.get_latest_with_metadata("ruled", {"owner": "ann"})
    assert latest.version == 2 and latest.schema.rule_set.domain_rules == [rule], latest

    file = text_format.Parse(EDITION_PROTO, descriptor_pb2.FileDescriptorProto())
    for module in pkgutil.iter_modules(google.type.__path__):
        file.dependency.append(importlib.import_module(f"google.type.{module.name}").DESCRIPTOR.name)
    stock = message_factory.GetMessageClass(
        descriptor_pool.Default().AddSerializedFile(file.SerializeToString()).message_types_by_name["Stock"]
    )
    value = json_format.ParseDict({"count": 1, "place": {"shelf": 2}, "seen": {"year": 2026}}, stock())
    context = SerializationContext("editions", MessageField.VALUE)
    encoded = ProtobufSerializer(stock, registry)(value, context)
    producer = Producer({"bootstrap.servers": broker})
    outcomes: list[object] = []
    producer.produce("editions", encoded, on_delivery=lambda error, _: outcomes.append(error))
    producer.flush()
    assert outcomes == [None], outcomes
    served = registry.get_latest_version("editions-value", fmt="serialized").schema.schema_str
    assert descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(served)).edition == file.edition


def reference(name: str, subject: str) -> SchemaReference:
    return SchemaReference(name, subject, 1)


def error_code(call: Callable[[], object]) -> int | None:
    try:
        call()
    except SchemaRegistryError as error:
        return int(error.error_code)
    return None


if __name__ == "__main__":
    command, broker, url = sys.argv[1:]
    commands: dict[str, Callable[[str, SchemaRegistryClient], None]]
    commands = {"write": write, "read": read, "manage": manage, "modern": modern}
    commands[command](broker, SchemaRegistryClient({"url": url}))
