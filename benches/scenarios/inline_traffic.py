"""Counts the bytes that PostgreSQL sends for inline records, in a small and a large cluster with the same clients.

Each of three zones has one writer, and one reader of everything. A count lasts until all is spilled and backed up, and
leaves out what the cluster gets in the same time when idle.
"""

import argparse
import asyncio
import random
import sys
import time
from urllib.parse import urlsplit

import pinned
import report
import wire
from brokers import sql
from distance import Distance
from flags import positive
from fleet import PATIENCE_SECONDS, Agent, Fleet, await_roster, fleet, wait_until

ZONES = ("a", "b", "c")
HURRIED = ("--upkeep-interval", "2s", "--backup-interval", "2s")
IDLE_SECONDS = 4
SETTLED = """SELECT number = checkpoint.through AND number = backup.through AND snapshot_time > restarted
    FROM virga.head, virga.checkpoint, virga.backup"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--agents", type=positive, default=12, help="those of the large cluster")
    add("--batch-sizes", nargs="+", type=positive, default=[16384, 1024], help="in bytes")
    add("--rate", type=positive, default=20, help="batches a second of each writer")
    add("--seconds", type=positive, default=8, help="how long each size is written")


def run(arguments: argparse.Namespace) -> None:
    sent = {}
    for size in (len(ZONES), arguments.agents):
        with fleet(arguments.binary, [*HURRIED, *arguments.agent_flag]) as cluster:
            sent[f"{size} agents"] = measure(cluster, size, arguments)
    report.table({name: cells(*counted) for name, counted in sent.items()})
    targets, ((_, small), (_, large)) = report.Targets(), sent.values()
    for size in arguments.batch_sizes:
        targets.at_most(f"large cluster to small, batches of {size:,} bytes", large[size] / small[size], 1.3)
    targets.judge()


def cells(idle: float, per_byte: dict[int, float]) -> dict[str, str]:
    column = {f"bytes sent for each written, batches of {size:,}": f"{sent:.2f}" for size, sent in per_byte.items()}
    return column | {"KiB a second when idle": f"{idle / 1024:.1f}"}


def measure(cluster: Fleet, size: int, arguments: argparse.Namespace) -> tuple[float, dict[int, float]]:
    """The bytes sent in an idle second, and those sent for each byte written, by the size of batches."""
    port = urlsplit(cluster.database).port or 0
    link = cluster.stack.enter_context(Distance(port))
    database = cluster.database.replace(f":{port}", f":{link.port}", 1)
    agents = [cluster.start("--zone", ZONES[number % len(ZONES)], database=database) for number in range(size)]
    for zone in range(len(ZONES)):
        await_roster(agents[zone :: len(ZONES)])
    pinned.create_topic(agents[0])

    def settle() -> tuple[float, int]:
        wait_until("all is spilled and backed up", lambda: sql(cluster.database, SETTLED) == [["t"]], every=0.25)
        return time.monotonic(), sum(link.from_server)

    began, before = settle()
    time.sleep(IDLE_SECONDS)
    ended, after = settle()
    idle, per_byte = (after - before) / (ended - began), {}
    readers = [pinned.Reader(agent) for agent in agents[: len(ZONES)]]
    for batch_size in arguments.batch_sizes:
        began, before, batch = ended, after, wire.batch(random.randbytes(batch_size))
        batches = asyncio.run(write_and_read(agents[: len(ZONES)], readers, batch, arguments))
        ended, after = settle()
        per_byte[batch_size] = (after - before - idle * (ended - began)) / (batches * len(batch))
    pinned.check_all_went_inline(agents)
    return idle, per_byte


async def write_and_read(
    writers: list[Agent], readers: list[pinned.Reader], batch: bytes, arguments: argparse.Namespace
) -> int:
    """Gives the number of batches."""
    start, reading = readers[0].offset, [asyncio.create_task(reader.follow(batch)) for reader in readers]
    writes = (pinned.write(agent, batch, arguments.seconds, arguments.rate) for agent in writers)
    batches, deadline = sum(map(len, await asyncio.gather(*writes))), time.monotonic() + PATIENCE_SECONDS
    while any(reader.offset != start + batches for reader in readers):
        if time.monotonic() > deadline or any(task.done() for task in reading):
            sys.exit("A reader did not get every batch.")
        await asyncio.sleep(0.01)
    return batches
