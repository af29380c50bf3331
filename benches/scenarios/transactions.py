"""Counts what ending a transaction costs, for few partitions and for many.

Journal appends are counted in PostgreSQL, and PUTs on the wire to MinIO. Neither figure comes from the agent.
"""

import argparse
import statistics
import sys
import time
from typing import NamedTuple

from confluent_kafka import Producer

import brokers
import report
from brokers import Broker, sql
from flags import positive
from tap import Tap, tapped_bucket
from topics import create_topic

TOPIC = "transactions"
# Upkeep's appends and PUTs would be counted too. librdkafka sends five partitions at a time, so a budget slows it.
FLAGS = ["--upkeep-interval", "1h", "--put-budget", "0"]
# So that a PUT which merely came late is counted.
SETTLE_SECONDS = 0.5


class Cost(NamedTuple):
    appends: int
    entry_bytes: int
    puts: int
    seconds: float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--partitions", type=positive, nargs="+", default=[1, 1000], help="how many each transaction writes to")
    add("--transactions", type=positive, default=3, help="how many to commit, and how many to abort")


def run(arguments: argparse.Namespace) -> None:
    costs = {}
    for partitions in arguments.partitions:
        with tapped_bucket() as tap, brokers.virga(arguments.binary, FLAGS + arguments.agent_flag) as agent:
            create_topic(agent, TOPIC, partitions)
            producer = Producer({"bootstrap.servers": agent.address, "transactional.id": "bench", "log_level": 0})
            producer.init_transactions()
            for verdict in ("commit", "abort"):
                measured = [measure(agent, tap, producer, partitions, verdict) for _ in range(arguments.transactions)]
                costs[f"{verdict}, {partitions:,}"] = measured

    print(f"\nEnding a transaction, by verdict and partitions: {arguments.transactions} of each, with librdkafka.\n")
    report.table({name: cells(measured) for name, measured in costs.items()})
    if any((cost.appends, cost.puts) != (1, 0) for measured in costs.values() for cost in measured):
        sys.exit("Ending a transaction did not cost exactly one append and no PUT.")


def measure(agent: Broker, tap: Tap, producer: Producer, partitions: int, verdict: str) -> Cost:
    tap.puts.clear()
    producer.begin_transaction()
    for partition in range(partitions):
        producer.produce(TOPIC, b"value", partition=partition)
    producer.flush()
    time.sleep(SETTLE_SECONDS)
    if not tap.puts:
        sys.exit("The PUTs of the records were not counted.")
    tap.puts.clear()
    [[head]] = sql(agent.database, "SELECT number FROM virga.head")

    began = time.monotonic()
    (producer.commit_transaction if verdict == "commit" else producer.abort_transaction)()
    seconds = time.monotonic() - began
    time.sleep(SETTLE_SECONDS)
    entries = sql(agent.database, f"SELECT octet_length(body) FROM virga.journal WHERE number > {head}")
    return Cost(len(entries), sum(int(size) for [size] in entries), len(tap.puts), seconds)


def cells(costs: list[Cost]) -> dict[str, str]:
    return {
        "journal appends, most": str(max(cost.appends for cost in costs)),
        "bytes appended, most": str(max(cost.entry_bytes for cost in costs)),
        "PUTs, most": str(max(cost.puts for cost in costs)),
        "median ms at the client": f"{statistics.median(cost.seconds for cost in costs) * 1000:.1f}",
    }
