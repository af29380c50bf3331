"""Compares the agent's CPU per GiB on topics that validate nothing, schema ids, and whole payloads.

One agent takes the same Avro records on all three in turn, for several rounds, so that drift affects them alike.
"""

import argparse
import json
import statistics
import sys

from confluent_kafka import KafkaError, Message, Producer

import api
import brokers
import report
from avro_values import PAIR_BYTES, records
from brokers import Broker
from flags import positive
from topics import create_topic
from usage import cpu_seconds

LEVELS = ("none", "id", "payload")
PARTITIONS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", type=positive, default=512, help="MiB written to each topic in each round, before compression")
    add("--rounds", type=positive, default=5, help="rounds that are measured, after one of warm-up")
    add("--record-size", type=positive, default=1024, help="bytes in each value, roughly")
    add("--codec", choices=["none", "gzip", "snappy", "lz4", "zstd"], default="none", help="compression.type")
    add("--limit", type=float, default=10, help="fail if validating ids adds more percent")


def run(arguments: argparse.Namespace) -> None:
    pairs = max(1, arguments.record_size // PAIR_BYTES)
    costs: dict[str, list[float]] = {level: [] for level in LEVELS}
    # Merging would charge one topic's round for another's records.
    with brokers.virga(arguments.binary, ["--upkeep-interval", "1h", *arguments.agent_flag]) as agent:
        values = records(prepare(agent, pairs), pairs)
        settings = {"linger.ms": 50, "compression.type": arguments.codec, "queue.buffering.max.kbytes": 65536}
        settings |= {"bootstrap.servers": agent.address, "delivery.report.only.error": True, "log_level": 0}
        producer = Producer(settings)
        check_refusals(producer, values[0])
        for turn in range(arguments.rounds + 1):
            first = turn % len(LEVELS)
            for level in LEVELS[first:] + LEVELS[:first]:
                cost = measure(agent, producer, level, values, arguments.size)
                costs[level] += [cost] if turn else []

    added = {
        level: statistics.median(100 * (cost / base - 1) for cost, base in zip(each, costs["none"], strict=True))
        for level, each in costs.items()
    }
    print(f"\n{arguments.rounds} rounds of {arguments.size} MiB; {len(values[0])}-byte Avro records", end=" ")
    print(f"of {2 * pairs} fields; compression {arguments.codec}; no readers.\n")
    report.table({level: cells(costs[level], added[level]) for level in LEVELS})
    if added["id"] > arguments.limit:
        sys.exit(f"Validating ids added {added['id']:.1f}% CPU, over the limit of {arguments.limit:g}%.")


def prepare(agent: Broker, pairs: int) -> int:
    """Creates a topic for each level, and gives the id of their schema."""
    fields = [{"name": f"{kind}{pair}", "type": kind} for pair in range(pairs) for kind in ("long", "string")]
    schema = json.dumps({"type": "record", "name": "Event", "fields": fields})
    for level in LEVELS:
        create_topic(agent, level, PARTITIONS, {"virga.schema.validation.value": level})
        schema_id = api.register_schema(agent, level, schema)
    return schema_id


def check_refusals(producer: Producer, value: bytes) -> None:
    """Makes sure that each topic validates as far as its name says."""
    refused: list[str | None] = []
    for level in LEVELS:
        for bad in (b"no id", value[:-1]):
            producer.produce(level, bad, on_delivery=lambda _, message: refused.append(message.topic()))
            producer.flush()
    if refused != ["id", "payload", "payload"]:
        sys.exit(f"Bad records were refused by {refused}.")


def measure(agent: Broker, producer: Producer, topic: str, values: list[bytes], mebibytes: int) -> float:
    """The agent's CPU seconds per GiB."""

    def fail(error: KafkaError | None, _: Message) -> None:
        sys.exit(f"A record was refused: {error}")

    before = cpu_seconds(agent.pids["broker"])
    for number in range((mebibytes << 20) // len(values[0])):
        while True:
            try:
                producer.produce(topic, values[number % len(values)], on_delivery=fail)
                break
            except BufferError:
                producer.poll(0.01)
    producer.flush()
    return (cpu_seconds(agent.pids["broker"]) - before) * 1024 / mebibytes


def cells(costs: list[float], added: float) -> dict[str, str]:
    return {
        "agent CPU, s per GiB, median": f"{statistics.median(costs):.2f}",
        "least and most": f"{min(costs):.2f}, {max(costs):.2f}",
        "added to none, median of rounds": f"{added:+.1f}%",
    }
