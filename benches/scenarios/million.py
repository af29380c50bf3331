"""Creates, writes, checkpoints, reads, backs up and restores very many partitions, and then ten times as many.

A tenth of the partitions get a record. Each step that reads starts a new agent, so it includes loading the checkpoint.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import report
import stores
import wide
from brokers import sql
from flags import positive
from fleet import Agent, Fleet, fleet, wait_until
from topics import create_topic
from usage import memory

TOPIC_PARTITIONS = 10_000
GROWTH, MAX_COST = 10, 12
WITHOUT_BACKUP = ["--upkeep-interval=1s", "--merge-after=1h", "--backup=false"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--topics", type=positive, default=10, help="of 10,000 partitions, in the smaller cluster")


def run(arguments: argparse.Namespace) -> None:
    columns, totals = {}, []
    for topics in (arguments.topics, GROWTH * arguments.topics):
        with fleet(arguments.binary, arguments.agent_flag) as cluster:
            seconds, peaks = measure(cluster, topics)
        totals.append((sum(seconds.values()), max(peaks.values())))
        column = {f"{step}, s": f"{taken:.1f}" for step, taken in seconds.items()}
        column |= {f"peak memory of {process}, MiB": f"{peak:.0f}" for process, peak in peaks.items()}
        columns[f"{topics * TOPIC_PARTITIONS:,} partitions"] = column
    report.table(columns)
    targets = report.Targets()
    for what, smaller, larger in zip(("time", "memory"), *totals, strict=True):
        targets.at_most(f"{what}, to that of the smaller cluster", larger / smaller, MAX_COST)
    targets.judge()


def measure(cluster: Fleet, topics: int) -> tuple[dict[str, float], dict[str, float]]:
    seconds: dict[str, float] = {}
    peaks: dict[str, float] = {}

    @contextmanager
    def step(name: str) -> Iterator[None]:
        print(f"{topics} topics: {name}", file=sys.stderr)
        began = time.monotonic()
        yield
        seconds[name] = time.monotonic() - began

    def stop(name: str, agent: Agent) -> None:
        peaks[name] = memory(agent.process.pid)
        agent.stop()

    written = [(f"t{topic}", range(0, TOPIC_PARTITIONS, 10)) for topic in range(topics)]
    writer = cluster.start(*WITHOUT_BACKUP)
    limit = ["limit", "set", "partitions", str(topics * TOPIC_PARTITIONS)]
    command(cluster, limit, VIRGA_URL=f"http://{writer.broker.http}")
    with step("create"):
        for topic, _ in written:
            create_topic(writer.broker, topic, TOPIC_PARTITIONS)
    with step("write"):
        wide.write(writer.broker, written)
    with step("checkpoint"):
        wide.await_checkpoint(writer.broker)
    stop("the writer", writer)

    with step("start and back up"):
        reader = cluster.start("--merge-after=1h")
        snapshots = "SELECT count(*) FROM virga.backup WHERE snapshot_head > 0"
        wait_until("a snapshot is taken", lambda: stores.number(reader.broker, snapshots) == 1, patience=600)
    with step("read"):
        wide.read(reader.broker, written)
    stop("the reader", reader)

    sql(cluster.database, "SET client_min_messages = warning; DROP SCHEMA virga CASCADE")
    with step("restore"):
        restore = ["restore", "--bucket", f"s3://{cluster.name}", "--metadata", cluster.database]
        peaks["the restore"] = command(cluster, restore)
    with step("start and read again"):
        restored = cluster.start(*WITHOUT_BACKUP)
        wide.read(restored.broker, written)
    stop("the restored agent", restored)
    return seconds, peaks


def command(cluster: Fleet, words: list[str], **environment: str) -> float:
    """Runs `virga`, and gives its peak memory in MiB."""
    process = subprocess.Popen([cluster.binary, *words], env=cluster.environment | environment, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`virga {words[0]}` failed.")
    return usage.ru_maxrss / 1024
