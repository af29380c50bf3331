"""Keeps up a steady load with short retention, and checks that bucket, database and memory stop growing."""

import argparse
import os
import sys
import time
from statistics import mean

import brokers
import report
import storage
import stores
from brokers import Broker, sql
from flags import positive
from units import MIB
from usage import mebibytes

RECORD_BYTES = 16 * 1024
FLAGS = ["--upkeep-interval=1s", "--merge-after=3s", "--purge-after=30s", "--delete-after=5s", "--backup=false"]
SLICES = 6
# Between the middle of the run and its end. Unchecked growth would add more than half.
MAX_GROWTH = 1.2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rate", type=positive, default=8, help="MiB a second")
    add("--partitions", type=positive, default=100, help="partitions to write to")
    add("--retention", type=positive, default=20, help="seconds that records are kept")
    add("--seconds", type=positive, default=240, help="how long to run")


def run(arguments: argparse.Namespace) -> None:
    value, samples = os.urandom(RECORD_BYTES), []
    each_second = arguments.rate * MIB // RECORD_BYTES
    with brokers.virga(arguments.binary, [*FLAGS, *arguments.agent_flag]) as agent:
        storage.create_topic(agent, arguments.partitions, {"retention.ms": str(arguments.retention * 1000)})
        writer, began = storage.Writer(agent), time.monotonic()
        for second in range(arguments.seconds):
            writer.write((number % arguments.partitions, None, value) for number in range(each_second))
            if second % 5 == 0:
                samples.append(sample(agent))
            time.sleep(max(0, began + second + 1 - time.monotonic()))

    size = len(samples) // SLICES
    slices = [samples[start : start + size] for start in range(0, size * SLICES, size)]
    means = [{name: mean(each[name] for each in part) for name in part[0]} for part in slices]
    ends = [f"to {arguments.seconds * (place + 1) // SLICES} s" for place in range(SLICES)]
    report.table(
        {end: {name: f"{it:,.1f}" for name, it in part.items()} for end, part in zip(ends, means, strict=True)}
    )
    if growing := [name for name, last in means[-1].items() if last > MAX_GROWTH * means[SLICES // 2][name]]:
        sys.exit(f"Still growing: {', '.join(growing)}.")


def sample(agent: Broker) -> dict[str, float]:
    # Autovacuum comes once a minute, which is not sped up with the rest.
    sql(agent.database, "VACUUM virga.extents, virga.objects, virga.journal, virga.state, virga.partitions")
    return {
        "bucket, MiB": stores.bucket_bytes(agent) / MIB,
        "index rows": stores.number(agent, "SELECT count(*) FROM virga.extents"),
        "all tables on disk, MiB": stores.table_bytes(agent) / MIB,
        "agent memory, MiB": mebibytes(agent.pids["broker"], "status", "VmRSS"),
    }
