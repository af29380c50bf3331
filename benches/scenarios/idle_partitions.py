"""Measures what one consumer of many idle partitions costs an agent, with and without fetch sessions."""

import argparse
import sys
import time
from typing import NamedTuple

import brokers
import report
from brokers import Broker
from counters import metrics, requests
from flags import positive
from members import members, write_to_each
from topics import create_topic
from usage import bytes_moved, cpu_seconds, memory

TOPIC = "idle"
# The Java client and librdkafka wait this long; franz-go would wait ten times as long.
FETCH_WAIT = "fetch.max.wait.ms=500"
WITH, WITHOUT = "with sessions", "without sessions"
CONSUMERS = {"no consumer": None, WITH: [FETCH_WAIT], WITHOUT: [FETCH_WAIT, "enable.fetch.sessions=false"]}
SETTLE_SECONDS = 12


class Cost(NamedTuple):
    """Each second, apart from the memory."""

    cpu_seconds: float
    fetches: float
    bytes_in: float
    bytes_out: float
    peak_mib: float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--partitions", type=positive, default=10_000, help="partitions that the consumer follows")
    add("--seconds", type=positive, default=30, help="how long to measure each consumer")
    add("--saving", type=positive, default=100, help="fail unless sessions divide the bytes by this much")


def run(arguments: argparse.Namespace) -> None:
    costs = {}
    for name, settings in CONSUMERS.items():
        print(f"Running {name}", file=sys.stderr)
        with brokers.virga(arguments.binary, arguments.agent_flag) as agent:
            costs[name] = measure(agent, arguments.partitions, arguments.seconds, settings)

    print(f"\nOne franz-go consumer of {arguments.partitions:,} idle partitions, with {FETCH_WAIT}.\n")
    report.table({name: cells(cost) for name, cost in costs.items()})
    lean, full = (costs[name].bytes_in + costs[name].bytes_out for name in (WITH, WITHOUT))
    if not costs[WITH].fetches or lean * arguments.saving > full:
        sys.exit(f"Sessions did not divide the bytes by {arguments.saving}.")


def measure(agent: Broker, partitions: int, seconds: int, settings: list[str] | None) -> Cost:
    create_topic(agent, TOPIC, partitions)
    write_to_each(agent, TOPIC, partitions)
    with members(agent) as clients:
        if settings is not None:
            clients.join("reader", "readers", TOPIC, settings)
            clients.wait_until("every partition is read", lambda: clients.events["record"] >= partitions)
        # The consumer's commit, and the checkpoint after it.
        time.sleep(SETTLE_SECONDS)

        def totals() -> list[float]:
            received, sent = bytes_moved(clients.process.pid)
            return [cpu_seconds(agent.pids["broker"]), requests(metrics(agent), "Fetch"), sent, received]

        before = totals()
        time.sleep(seconds)
        cpu, fetches, bytes_in, bytes_out = ((now - then) / seconds for now, then in zip(totals(), before, strict=True))
        return Cost(cpu, fetches, bytes_in, bytes_out, memory(agent.pids["broker"]))


def cells(cost: Cost) -> dict[str, str]:
    return {
        "agent CPU, % of a core": f"{cost.cpu_seconds * 100:.1f}",
        "fetches a second": f"{cost.fetches:.1f}",
        "bytes a second from the consumer": f"{cost.bytes_in:,.0f}",
        "bytes a second to the consumer": f"{cost.bytes_out:,.0f}",
        "agent peak memory, MiB": f"{cost.peak_mib:.0f}",
    }
