"""Times what a test does: start a broker, write 10,000 small records, and read them in a new group."""

import argparse
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from statistics import median

from confluent_kafka import Consumer, Producer

import brokers
import report
from brokers import Broker
from flags import positive
from fleet import Fleet, fleet
from topics import create_topic

RECORDS = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=positive, default=5, help="rounds that are measured, after five of warm-up")


def run(arguments: argparse.Namespace) -> None:
    contenders: dict[str, Callable[[], AbstractContextManager[Broker]]] = {
        "Kafka": brokers.kafka,
        "virga dev": partial(brokers.dev, arguments.binary),
    }
    starts, trips = {}, {}
    for name, start in contenders.items():
        with start() as broker:
            starts[name] = broker.start_seconds
            trips[name] = [round_trip(broker, f"t{turn}") for turn in range(5 + arguments.rounds)][5:]
    with fleet(arguments.binary, arguments.agent_flag) as cluster:
        # Founding a cluster is to an agent what formatting is to Kafka, which is not counted either.
        starts["founding agent"] = timed_start(cluster)
        starts["later agent"] = median(timed_start(cluster) for _ in range(arguments.rounds))
    columns = {name: {"ready after, s": f"{seconds:.3f}"} for name, seconds in starts.items()}
    for name, seconds in trips.items():
        columns[name]["written and read, s"] = report.spread(seconds, 3)
    report.table(columns)
    targets, (kafka, dev) = report.Targets(), map(median, trips.values())
    targets.at_most("written and read, s", dev, 1)
    targets.at_most("the same, to Kafka", dev / kafka, 1)
    targets.at_most("an agent's start, to Kafka's", starts["later agent"] / starts["Kafka"], 1 / 20)
    targets.judge()


def timed_start(cluster: Fleet) -> float:
    began = time.monotonic()
    cluster.start()
    return time.monotonic() - began


def round_trip(broker: Broker, topic: str) -> float:
    create_topic(broker, topic, 1)
    values, began = [b"%0100d" % number for number in range(RECORDS)], time.monotonic()
    producer = Producer({"bootstrap.servers": broker.address})
    for value in values:
        producer.produce(topic, value)
    producer.flush()
    consumer = Consumer({"bootstrap.servers": broker.address, "group.id": topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    read = [message.value() for message in consumer.consume(RECORDS, 60)]
    seconds = time.monotonic() - began
    consumer.close()
    if read != values:
        sys.exit("Other records were read than written.")
    return seconds
