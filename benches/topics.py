"""Creates topics with librdkafka."""

from collections.abc import Mapping

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from brokers import Broker


def create_topic(broker: Broker, topic: str, partitions: int, configs: Mapping[str, str] = {}) -> None:
    admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 4})
    admin.create_topics([NewTopic(topic, partitions, config=dict(configs))])[topic].result()
