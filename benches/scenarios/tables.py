"""Measures topics as Iceberg tables, with 1 KiB Avro records of 64 fields. Each run is one part.

speed: the bytes that one CPU second of an agent turns into a table, reading and uploading included.
connect: the same, beside Iceberg's sink for Kafka Connect, which is spared the reading and the uploading.
freshness: how long a record waits to be in the table.
many: the memory that 200 busy tables add to an agent.
levelling: whether files and metadata stop growing under a steady load.
"""

import argparse
import json
import sys
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Producer

import api
import brokers
import counters
import report
import sink
import stores
import usage
from avro_values import records
from brokers import Broker
from flags import positive
from fleet import wait_until
from units import MIB

PAIRS = 32
FIELDS = [{"name": f"{kind}{pair}", "type": kind} for pair in range(PAIRS) for kind in ("long", "string")]
SCHEMA = json.dumps({"type": "record", "name": "Event", "fields": FIELDS})
# With few, Parquet's dictionaries would hold them all, and there would be little to compress or upload.
DIFFERENT_VALUES = 32_768
# Merging would be charged to the tables.
NO_MERGING = ["--merge-after=1h"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--part", choices=list(PARTS), default="speed", help="what to measure")
    add("--size", type=positive, default=512, help="MiB that speed and connect convert in each round")
    add("--rounds", type=positive, default=3, help="rounds of speed and connect")
    add("--seconds", type=positive, default=100, help="how long the other parts write")
    add("--rate", type=positive, default=4096, help="records a second that they write")
    add("--commit-ms", type=positive, default=10_000, help="virga.table.commit.ms, for freshness and many")
    add("--tables", type=positive, default=200, help="tables, for many")
    add("--upkeep-memory", type=positive, default=192, help="in MiB")


def run(arguments: argparse.Namespace) -> None:
    targets = report.Targets()
    PARTS[arguments.part](arguments, targets)
    targets.judge()


class Bench:
    def __init__(self, agent: Broker) -> None:
        self.agent = agent
        self.values: list[bytes] = []
        self.written = 0
        settings = {"bootstrap.servers": agent.address, "linger.ms": 50, "queue.buffering.max.kbytes": 65536}
        failures = {"delivery.report.only.error": True, "on_delivery": lambda error, _: sys.exit(str(error))}
        self.producer = Producer({**settings, **failures, "log_level": 0})

    def call(self, method: str, path: str, body: object = None) -> Any:
        return api.call(self.agent, method, path, body)

    def create(self, topic: str, partitions: int, configs: Mapping[str, str]) -> None:
        self.call("POST", "/virga/v1/topics", {"name": topic, "partitions": partitions, "configs": configs})
        schema_id = api.register_schema(self.agent, topic, SCHEMA)
        self.values = self.values or records(schema_id, PAIRS, DIFFERENT_VALUES)

    def configure(self, topic: str, configs: Mapping[str, str]) -> None:
        self.call("PATCH", f"/virga/v1/topics/{topic}/configs", configs)

    def write(self, topics: Sequence[str], count: int) -> None:
        for number in range(self.written, self.written + count):
            while True:
                try:
                    self.producer.produce(topics[number % len(topics)], self.values[number % len(self.values)])
                    break
                except BufferError:
                    self.producer.poll(0.01)
        self.producer.flush()
        self.written += count

    def steadily(self, topics: Sequence[str], rate: int, seconds: float) -> Iterator[float]:
        """Gives the seconds that have passed, after each write."""
        began, first = time.monotonic(), self.written
        while (passed := time.monotonic() - began) < seconds:
            self.write(topics, first + int(passed * rate) - self.written)
            yield passed
            time.sleep(0.1)

    def total(self, measure: str) -> int:
        return sum(table[measure] for table in self.call("GET", "/virga/v1/tables")["tables"])

    def await_rows(self, rows: int) -> None:
        wait_until("the tables have every record", lambda: self.total("rows") >= rows, every=0.2, patience=120)
        if self.total("rows") != rows or self.total("rejected_rows"):
            sys.exit("The tables do not hold each record once.")


@contextmanager
def started(arguments: argparse.Namespace, flags: Sequence[str]) -> Iterator[Bench]:
    flags = [f"--upkeep-memory={arguments.upkeep_memory}MiB", *flags, *arguments.agent_flag]
    with brokers.virga(arguments.binary, flags) as agent:
        yield Bench(agent)
        if counters.upkeep_errors(counters.metrics(agent)):
            sys.exit("Upkeep failed.")


def on(commit_ms: int) -> dict[str, str]:
    return {"virga.table": "true", "virga.table.commit.ms": str(commit_ms)}


def virga_speeds(arguments: argparse.Namespace) -> list[float]:
    """Records are written first and converted afterwards, so that the agent does nothing else meanwhile."""
    speeds = []
    with started(arguments, [*NO_MERGING, "--upkeep-rate=4GiB"]) as bench:
        for turn in range(arguments.rounds):
            bench.create(topic := f"events{turn}", 16, {})
            bench.write([topic], arguments.size * MIB // len(bench.values[0]))
            before = usage.cpu_seconds(bench.agent.pids["broker"])
            bench.configure(topic, on(60_000))
            bench.await_rows(bench.written)
            speeds.append(arguments.size / (usage.cpu_seconds(bench.agent.pids["broker"]) - before))
    return speeds


def speed(arguments: argparse.Namespace, targets: report.Targets) -> None:
    speeds = virga_speeds(arguments)
    report.table({"Virga": {"MiB for a CPU second": report.spread(speeds, 1)}})
    targets.at_least("MiB for a CPU second, in the slowest round", min(speeds), 25)


def connect(arguments: argparse.Namespace, targets: report.Targets) -> None:
    ours, theirs = virga_speeds(arguments), []
    with started(arguments, NO_MERGING) as bench:
        bench.create("events", 16, {})
        bench.call("POST", "/virga/v1/topics", {"name": "control-iceberg", "partitions": 1})
        with sink.running(bench.agent, "events", SCHEMA, 5000) as worker:
            # The first round is for the JVM to compile.
            for _ in range(arguments.rounds + 1):
                before = usage.cpu_seconds(worker.pid)
                bench.write(["events"], arguments.size * MIB // len(bench.values[0]))
                wait_until("the sink has every record", lambda: worker.rows() >= bench.written, every=0.2, patience=120)
                theirs.append(arguments.size / (usage.cpu_seconds(worker.pid) - before))
    speeds = {"Virga": ours, "Kafka Connect": theirs[1:]}
    report.table({name: {"MiB for a CPU second": report.spread(rounds, 1)} for name, rounds in speeds.items()})
    targets.at_least("Virga's best round over the sink's best", max(ours) / max(theirs), 2)


def freshness(arguments: argparse.Namespace, targets: report.Targets) -> None:
    waiting: deque[tuple[int, float]] = deque()
    longest = 0.0
    with started(arguments, []) as bench:
        bench.create("events", 16, on(arguments.commit_ms))
        for _ in bench.steadily(["events"], arguments.rate, arguments.seconds):
            now, rows = time.monotonic(), bench.total("rows")
            waiting.append((bench.written, now))
            longest = max(longest, now - waiting[0][1])
            while waiting and waiting[0][0] <= rows:
                waiting.popleft()
        bench.await_rows(bench.written)
    targets.at_most("seconds from an acknowledgement to its row", longest, arguments.commit_ms / 1000 + 10)


def many(arguments: argparse.Namespace, targets: report.Targets) -> None:
    topics = [f"events{number}" for number in range(arguments.tables)]
    # Small caches, so that they are full before the tables are turned on.
    with started(arguments, [*NO_MERGING, "--memory=128MiB"]) as bench:
        for topic in topics:
            bench.create(topic, 4, {})
        deque(bench.steadily(topics, arguments.rate, 20), maxlen=0)
        pid = bench.agent.pids["broker"]
        without = usage.memory(pid)
        for topic in topics:
            bench.configure(topic, on(arguments.commit_ms))
        lags = [0]
        for _ in bench.steadily(topics, arguments.rate, arguments.seconds):
            samples = counters.metrics(bench.agent).items()
            lags += [lag for name, lag in samples if name.startswith("virga_table_lag_seconds")]
            time.sleep(0.5)
        bench.await_rows(bench.written)
        peak = usage.memory(pid)
    report.table({"agent": {"peak MiB without tables": f"{without:.0f}", "peak MiB with them": f"{peak:.0f}"}})
    targets.at_most(f"MiB that {arguments.tables} tables add", peak - without, arguments.upkeep_memory)
    targets.at_most("seconds that a table is behind", max(lags), arguments.commit_ms / 1000 + 10)


def levelling(arguments: argparse.Namespace, targets: report.Targets) -> None:
    """Time is compressed: five commits a second, and waits of seconds where the defaults have an hour."""
    configs = on(200) | {"virga.table.history.ms": "5000", "virga.table.retention.ms": "15000"}
    thirds: list[dict[str, int]] = [{}, {}, {}]
    with started(arguments, ["--upkeep-interval=200ms", "--delete-after=2s", "--backup=false"]) as bench:
        bench.create("events", 16, configs)
        for passed in bench.steadily(["events"], arguments.rate, arguments.seconds):
            most = thirds[int(3 * passed / arguments.seconds)]
            for measure, value in stored(bench).items():
                most[measure] = max(most.get(measure, 0), value)
        commits = counters.metrics(bench.agent)['virga_table_commits_total{outcome="appended"}']
    print(f"\nThe most in each third of {commits} appends:\n")
    report.table({f"third {n}": {name: f"{it:,}" for name, it in most.items()} for n, most in enumerate(thirds, 1)})
    for measure, last in thirds[2].items():
        targets.at_most(f"{measure}, the last third over the second", last / thirds[1][measure], 1.3)


def stored(bench: Bench) -> dict[str, int]:
    """By the bucket's own listing."""
    files = stores.objects(bench.agent, "tables/")
    metadata = [size for key, size in files if "/metadata/" in key]
    return {
        "data files in the table": bench.total("files"),
        "data files in the bucket": len(files) - len(metadata),
        "metadata files in the bucket": len(metadata),
        "bytes of metadata": sum(metadata),
    }


PARTS = {part.__name__: part for part in (speed, connect, freshness, many, levelling)}
