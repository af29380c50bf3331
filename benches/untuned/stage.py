"""What the parts of the scenario `untuned` share: fresh clusters, topics, and the JVM with the applications."""

import argparse
import json
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic, TopicPartition

from brokers import Broker
from counters import metrics
from fleet import Fleet, fleet, wait_until
from load import compiled_client
from modelled import Modelled, modelled_s3
from report import Targets

INLINE_BYTES = 'virga_path_bytes_total{path="inline"}'
SAVED_BYTES = "virga_inline_saved_bytes"


class Stage(NamedTuple):
    arguments: argparse.Namespace
    s3: Modelled
    jvm: subprocess.Popen[str]
    targets: Targets

    @property
    def seconds(self) -> int:
        return int(self.arguments.seconds)

    @contextmanager
    def cluster(self, *flags: str) -> Iterator[Fleet]:
        """It is founded as a user's would be, and its agents reach the modelled bucket."""
        with fleet(self.arguments.binary, [*flags, *self.arguments.agent_flag], initial_latency=None) as agents:
            agents.s3 = self.s3.url
            yield agents

    @contextmanager
    def agent(self, *flags: str) -> Iterator[Broker]:
        with self.cluster(*flags) as agents:
            yield agents.start().broker

    def java(self, application: str, broker: Broker, topic: str, warm_up: int, amount: int) -> dict[str, float]:
        """Runs an application of `client/Untuned.java`."""
        assert self.jvm.stdout
        print(application, broker.address, topic, warm_up, amount, file=self.jvm.stdin, flush=True)
        return dict(json.loads(self.jvm.stdout.readline() or sys.exit("The Java application failed.")))

    def spend_savings(self, agent: Broker) -> None:
        """Leaves a new cluster's inline budget as a long load would."""
        self.java("burst", agent, new_topic(agent), 0, metrics(agent)[SAVED_BYTES] // 1100)


@contextmanager
def stage(arguments: argparse.Namespace) -> Iterator[Stage]:
    options = ["-Xms512m", "-Xmx512m", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    command = ["java", *options, "-cp", compiled_client(), "Untuned"]
    with (
        modelled_s3() as s3,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm,
    ):
        try:
            yield Stage(arguments, s3, jvm, Targets())
        finally:
            jvm.kill()


def new_topic(broker: Broker, partitions: int = 1, config: Mapping[str, str] = {}, name: str = "") -> str:
    name = name or uuid.uuid4().hex
    admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 3})
    admin.create_topics([NewTopic(name, partitions, broker.replicas, config=dict(config))])[name].result()
    # If Kafka refuses a producer's first batch because a partition is not ready yet, and takes its second, it is stuck.
    ends = {TopicPartition(name, index): OffsetSpec.latest() for index in range(partitions)}  # type: ignore[no-untyped-call]
    wait_until("a topic is ready", lambda: not any(found.exception() for found in admin.list_offsets(ends).values()))
    return name
