"""Drains a topic through a share group with Kafka's own ShareConsumerPerformance, on Kafka and on Virga.

Each round reads the same records as a new group. Virga counts with its PostgreSQL. The rate is taken from the broker's
side, between the first and the last movement of the group's start offsets, so the JVM's start and the wait for an
assignment do not count.
"""

import argparse
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from statistics import median
from typing import NamedTuple

import brokers
import report
from brokers import Broker
from counters import metrics, requests
from flags import positive
from usage import cpu_seconds, every
from wire import frame

TOPIC = "jobs"
KAFKA, VIRGA = "Kafka", "Virga"
TOOLS = "org.apache.kafka.tools"
QUIET = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
DESCRIBE_SHARE_GROUP_OFFSETS = 90
SAMPLE_SECONDS = 0.1


class Round(NamedTuple):
    records_per_second: float
    cpu_per_million: float
    entries: int = 0
    entry_bytes: int = 0
    acknowledging_requests: int = 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--records", type=positive, default=1_000_000, help="in the topic")
    add("--record-size", type=positive, default=256, help="bytes")
    add("--partitions", type=positive, default=4)
    add("--members", type=positive, default=4, help="threads of the tool")
    add("--rounds", type=positive, default=3, help="rounds that are measured")
    add("--warm-up", type=int, default=2, help="rounds before those, for Kafka's JVM; Virga gets at most one")


def run(arguments: argparse.Namespace) -> None:
    contenders: dict[str, Callable[[], AbstractContextManager[Broker]]] = {
        KAFKA: brokers.kafka,
        VIRGA: partial(brokers.virga, arguments.binary, arguments.agent_flag),
    }
    results = {}
    for name, start in contenders.items():
        print(f"Running on {name}", file=sys.stderr)
        with start() as broker:
            fill(broker, arguments)
            warm_up = min(arguments.warm_up, 1) if broker.http else arguments.warm_up
            rounds = [drain(broker, f"group-{number}", arguments) for number in range(warm_up + arguments.rounds)]
            results[name] = rounds[warm_up:]
            if broker.http:
                wide = drain(broker, "wide", arguments, "--command-property", "max.poll.records=2000")
    print(f"\n{arguments.records:,} records of {arguments.record_size} bytes, for {arguments.members} members.\n")
    columns = {name: cells(rounds) for name, rounds in results.items()}
    report.table(columns | {"Virga, 2,000 records a poll": cells([wide])})

    targets = report.Targets()
    rate = {name: median(it.records_per_second for it in rounds) for name, rounds in results.items()}
    cpu = {name: median(it.cpu_per_million for it in rounds) for name, rounds in results.items()}
    usual = results[VIRGA][-1]
    targets.at_least("records a second, to Kafka's", rate[VIRGA] / rate[KAFKA], 1)
    targets.at_most("CPU, to Kafka's", cpu[VIRGA] / cpu[KAFKA], 1)
    targets.at_most("journal entries for each request", usual.entries / usual.acknowledging_requests, 1)
    growth = (wide.entry_bytes / wide.entries) / (usual.entry_bytes / usual.entries)
    targets.at_most("size of an entry, with four times the records in a poll", growth, 1.25)
    targets.judge()


def tool(name: str, *words: object) -> str:
    command = ["java", "-cp", f"{os.environ['VIRGA_TOOLS']}/kafka/libs/*", QUIET, f"{TOOLS}.{name}"]
    return subprocess.check_output([*command, *map(str, words)], text=True)


def fill(broker: Broker, arguments: argparse.Namespace) -> None:
    server = ("--bootstrap-server", broker.address)
    tool("TopicCommand", *server, "--create", "--topic", TOPIC, "--partitions", arguments.partitions)
    size = ("--num-records", arguments.records, "--record-size", arguments.record_size, "--throughput", -1)
    batching = ("--command-property", "batch.size=65536", "linger.ms=20", "enable.idempotence=false")
    tool(
        "ProducerPerformance", *server, "--topic", TOPIC, *size, *batching, "max.in.flight.requests.per.connection=100"
    )


def drain(broker: Broker, group: str, arguments: argparse.Namespace, *more: str) -> Round:
    server = ("--bootstrap-server", broker.address, "--group", group)
    tool("ConfigCommand", *server, "--alter", "--add-config", "share.auto.offset.reset=earliest")
    load = ("--topic", TOPIC, "--num-records", arguments.records, "--threads", arguments.members, "--timeout", 60_000)
    billed = [pid for name, pid in broker.pids.items() if name != "MinIO"]
    before = metrics(broker) if broker.http else None
    cpu = sum(map(cpu_seconds, billed))
    with watch(broker, group) as samples:
        output = tool("ShareConsumerPerformance", *server, *load, *more)
    if "WARNING" in output:
        sys.exit(output)
    measured = Round(
        rate_of(samples, arguments.records), (sum(map(cpu_seconds, billed)) - cpu) * 1e6 / arguments.records
    )
    if before is None:
        return measured
    counted = metrics(broker) - before
    return measured._replace(
        entries=counted["virga_journal_appends_total"],
        entry_bytes=counted["virga_journal_appended_bytes_total"],
        acknowledging_requests=requests(counted, "ShareFetch", "ShareAcknowledge"),
    )


@contextmanager
def watch(broker: Broker, group: str) -> Iterator[list[tuple[float, int]]]:
    """Samples the time, and the sum of the group's start offsets."""
    samples: list[tuple[float, int]] = []
    # No tagged fields in the header, one group, and a null list of topics, which asks for all.
    request = frame(DESCRIBE_SHARE_GROUP_OFFSETS, 0, bytes([0, 2, len(group) + 1]) + group.encode() + bytes(3))
    with socket.create_connection(("127.0.0.1", broker.port)) as connection:
        replies = connection.makefile("rb")

        def sample() -> None:
            connection.sendall(request)
            samples.append((time.monotonic(), finished(replies.read(int.from_bytes(replies.read(4))))))

        with every(SAMPLE_SECONDS, sample):
            yield samples


def finished(reply: bytes) -> int:
    """Adds up the start offsets in a reply of version 0."""
    _, found, rest = reply.partition(TOPIC.encode())
    total, place = 0, 17
    for _ in range(rest[16] - 1 if found else 0):
        _, start, _, _, message = struct.unpack_from(">iqihB", rest, place)
        total += max(start, 0)
        place += 19 + max(message, 1)
    return total


def rate_of(samples: list[tuple[float, int]], records: int) -> float:
    """The tool stops without acknowledging its last records, so the last twentieth is left out."""
    under_way = [sample for sample in samples if 0 < sample[1] < 0.95 * records]
    if len(under_way) < 2:
        sys.exit("A round was too short to time. Give more --records.")
    (began, first), (ended, last) = under_way[0], under_way[-1]
    return (last - first) / (ended - began)


def cells(rounds: list[Round]) -> dict[str, str]:
    column = {
        "records a second": report.spread([it.records_per_second for it in rounds], 0),
        "CPU s for a million records": report.spread([it.cpu_per_million for it in rounds]),
    }
    if not rounds[0].entries:
        return column
    return column | {
        "journal entries": report.spread([it.entries for it in rounds], 0),
        "bytes in an entry": report.spread([it.entry_bytes / it.entries for it in rounds], 0),
    }
