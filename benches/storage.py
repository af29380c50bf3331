"""What the storage scenarios share: writing and reading with librdkafka, and looking at what is stored."""

import os
import re
import subprocess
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
from confluent_kafka.cimpl import NewTopic

import fleet
from brokers import Broker, sql

MIB = 1 << 20
TOPIC = "stored"
PATIENCE_SECONDS = 1200

Record = tuple[int, bytes | None, bytes]
"""A partition, a key and a value."""


def create_topic(agent: Broker, partitions: int, configs: Mapping[str, str]) -> None:
    admin = AdminClient({"bootstrap.servers": agent.address})
    admin.create_topics([NewTopic(TOPIC, partitions, config=dict(configs))])[TOPIC].result()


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


def number(agent: Broker, query: str) -> int:
    return int(sql(agent.database, query)[0][0] or 0)


def table_bytes(agent: Broker, table: str = "%") -> int:
    """On disk, with indexes and dead rows. Without a name, of all Virga's tables."""
    tables = f"pg_stat_user_tables WHERE schemaname = 'virga' AND relname LIKE '{table}'"
    return number(agent, f"SELECT sum(pg_total_relation_size(relid)) FROM {tables}")


def live_index_bytes(agent: Broker) -> int:
    """On disk, with indexes, once dead rows are gone."""
    sql(agent.database, "VACUUM FULL virga.extents, virga.objects")
    return table_bytes(agent, "extents") + table_bytes(agent, "objects")


def bucket_bytes(agent: Broker) -> int:
    """By the bucket's own listing. The bucket has the name of the database."""
    url = f"{os.environ['VIRGA_TEST_S3']}/{agent.database.rpartition('/')[2]}?list-type=2"
    keys = f"{os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}"
    command = [
        "curl",
        "--silent",
        "--fail",
        "--noproxy",
        "*",
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "--user",
        keys,
        url,
    ]
    listing = subprocess.check_output([*command, "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"], text=True)
    if "<IsTruncated>true" in listing:
        sys.exit("The bucket holds more than a thousand objects.")
    return sum(map(int, re.findall(r"<Size>(\d+)", listing)))


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    fleet.wait_until(what, holds, every=1, patience=PATIENCE_SECONDS)
