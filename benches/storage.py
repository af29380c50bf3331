"""What the storage scenarios share: one topic, written and read with librdkafka."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping

from confluent_kafka import Consumer, KafkaError, Message, Producer, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)

import fleet
import topics
from brokers import Broker

TOPIC = "stored"
PATIENCE_SECONDS = 1200

Record = tuple[int, bytes | None, bytes]
"""A partition, a key and a value."""


def create_topic(agent: Broker, partitions: int, configs: Mapping[str, str]) -> None:
    topics.create_topic(agent, TOPIC, partitions, configs)


def set_configs(agent: Broker, configs: Mapping[str, str]) -> None:
    admin = AdminClient({"bootstrap.servers": agent.address})
    entries = [ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET) for name, value in configs.items()]
    topic = ConfigResource(ResourceType.TOPIC, TOPIC, incremental_configs=entries)
    admin.incremental_alter_configs([topic])[topic].result()


class Writer:
    def __init__(self, agent: Broker) -> None:
        # The callback must not refer to the writer, or the producer would outlive it and go on dialling its agent.
        failures: list[KafkaError] = []
        self.failures = failures
        self.producer = Producer(
            {
                "bootstrap.servers": agent.address,
                "linger.ms": 50,
                "queue.buffering.max.messages": 500_000,
                "queue.buffering.max.kbytes": 64 * 1024,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: failures.append(error),
            }
        )

    def write(self, records: Iterable[Record]) -> None:
        """Returns once all are acknowledged."""
        for partition, key, value in records:
            while True:
                try:
                    self.producer.produce(TOPIC, value, key, partition)
                    break
                except BufferError:
                    self.producer.poll(0.02)
        if self.producer.flush(PATIENCE_SECONDS) or self.failures:
            sys.exit(f"Writing failed: {self.failures[:1]}")


def read(agent: Broker, partition: int) -> Iterator[Message]:
    """From the partition's start to its end."""
    settings = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True, "check.crcs": True}
    consumer = Consumer({"bootstrap.servers": agent.address, "fetch.queue.backoff.ms": 10, **settings})
    consumer.assign([TopicPartition(TOPIC, partition, -2)])
    try:
        while True:
            for message in consumer.consume(10_000, 0.1):
                if (error := message.error()) is None:
                    yield message
                elif error.code() == KafkaError._PARTITION_EOF:
                    return
                else:
                    sys.exit(f"Reading failed: {error}")
    finally:
        consumer.close()


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    fleet.wait_until(what, holds, every=1, patience=PATIENCE_SECONDS)
