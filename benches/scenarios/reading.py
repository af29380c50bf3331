"""Measures consumers that are not at the tail: what they cost, how fast they are, and what they do to the tail.

`behind` reads a full cache's worth from the agent that wrote it. The other parts read from modelled S3 Standard:
`slow` times the tail beside eight slow replays, `wide` a first fetch of many quiet partitions from a distant database,
and `cold` the replay of one partition that was adopted and of one that was merged.
"""

import argparse
import asyncio
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median
from threading import Event
from urllib.parse import urlsplit

import report
import storage
import wire
from counters import DOWNLOADED, GETS, metrics
from distance import Distance
from flags import positive
from fleet import Agent, Fleet, fleet
from load import UNHELD, Load, client
from modelled import modelled_s3
from replaying import Replayer, replayer
from units import MIB
from upkeep import NO_UPKEEP, PROMPT, await_merged

RECORD_BYTES = 16 * 1024
SLOW_REPLAYS, SLOW_PARTITIONS, SLOW_BYTES_PER_SECOND = 8, 32, 2 * MIB
WIDE_PARTITIONS, DATABASE_ROUND_TRIP = 2000, 0.02


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=list(PARTS), default=list(PARTS), help="which to run")
    add("--size", type=positive, default=512, help="MiB stored for behind, twice that for slow, a quarter for cold")
    add("--seconds", type=positive, default=10, help="how long each round of slow lasts")
    add("--rounds", type=positive, default=3, help="rounds of slow and of cold")


def run(arguments: argparse.Namespace) -> None:
    targets = report.Targets()
    for part in arguments.parts:
        print(f"\n{part}\n")
        PARTS[part](arguments, targets)
    targets.judge()


def behind(arguments: argparse.Namespace, targets: report.Targets) -> None:
    """Another zone does the upkeep, so every GET of the writer is for its consumer."""
    columns = {}
    for partitions in (16, 400):
        with fleet(arguments.binary, arguments.agent_flag) as cluster:
            # The cache drops a thirty-second of itself at a time.
            agent = cluster.start("--zone=home", f"--cache-size={arguments.size * 17 // 16}MiB", *NO_UPKEEP)
            cluster.start("--zone=upkeep", *PROMPT)
            fill(agent, partitions, arguments.size)
            await_merged(agent.broker)
            before = metrics(agent.broker)
            seconds, received = replay(agent, range(partitions))
            during = metrics(agent.broker) - before
        by_sendfile = during['virga_sent_bytes_total{by="sendfile"}'] / received
        columns[f"{partitions} partitions"] = {
            "MiB behind": f"{received / MIB:.0f}",
            "GETs": f"{during[GETS]}",
            "sent by sendfile": f"{by_sendfile:.1%}",
            "MiB/s read": f"{received / MIB / seconds:.0f}",
            "MiB that the disk skipped": f"{before['virga_disk_cache_skipped_bytes_total'] / MIB:.0f}",
        }
        targets.at_most(f"GETs of a consumer of {partitions} partitions", during[GETS], 0)
        targets.at_least(f"share of {partitions} partitions sent by sendfile", by_sendfile, 0.9)
    report.table(columns)


def slow(arguments: argparse.Namespace, targets: report.Targets) -> None:
    """The agent has no disk cache, so the replays hold memory for as long as their links take."""
    load = Load(1, arguments.seconds, 5, readers=1, linger=5, producer=UNHELD)
    alone, disturbed = [], []
    with modelled_s3() as s3, fleet(arguments.binary, arguments.agent_flag) as cluster, ExitStack() as stack:
        writer = cluster.start("--cache-size=0", *PROMPT)
        fill(writer, SLOW_REPLAYS * SLOW_PARTITIONS, 2 * arguments.size)
        settle(writer)
        agent = cluster.start("--cache-size=0", *NO_UPKEEP, s3=s3.url)
        shares = (range(first * SLOW_PARTITIONS, (first + 1) * SLOW_PARTITIONS) for first in range(SLOW_REPLAYS))
        replays = [stack.enter_context(replayer(agent.port, share, SLOW_BYTES_PER_SECOND)) for share in shares]
        with client(load, agent.broker) as running:
            running.phase(load.warm_up)
            for _ in range(arguments.rounds):
                alone.append(running.phase(load.size).latencies["end to end"]["p99"])
                with reading(replays):
                    disturbed.append(running.phase(load.size).latencies["end to end"]["p99"])
        served = [replay.received / MIB for replay in replays]
        downloaded = metrics(agent.broker)[DOWNLOADED] / MIB / sum(served)
    beside = {
        "the tail's p99, ms": report.spread(disturbed, 0),
        "MiB that each replay read": report.spread(served, 0),
        "downloaded for each byte replayed": f"{downloaded:.2f}",
    }
    report.table({"alone": {"the tail's p99, ms": report.spread(alone, 0)}, "beside eight slow replays": beside})
    targets.at_most("the tail's p99 beside slow replays, to that alone", median(disturbed) / median(alone), 1.2)
    targets.at_least("the slowest replay, to the fastest", min(served) / max(served), 0.5)
    targets.at_most("downloaded for each byte replayed", downloaded, 1.2)


def wide(arguments: argparse.Namespace, targets: report.Targets) -> None:
    with modelled_s3() as s3, fleet(arguments.binary, arguments.agent_flag) as cluster:
        writer = cluster.start(*PROMPT)
        storage.create_topic(writer.broker, WIDE_PARTITIONS, {})
        storage.Writer(writer.broker).write((partition, None, bytes(100)) for partition in range(WIDE_PARTITIONS))
        settle(writer)
        port = urlsplit(cluster.database).port or 0
        link = cluster.stack.enter_context(Distance(port, DATABASE_ROUND_TRIP / 2))
        database = cluster.database.replace(f":{port}", f":{link.port}", 1)
        seconds, _ = replay(cluster.start(*NO_UPKEEP, database=database, s3=s3.url), range(WIDE_PARTITIONS))
    report.table({f"{WIDE_PARTITIONS:,} partitions": {"until each has answered, s": f"{seconds:.2f}"}})
    targets.at_most("a first fetch of many partitions, s", seconds, 3)


def cold(arguments: argparse.Namespace, targets: report.Targets) -> None:
    """Each batch is an object of its own. Its size decides whether it is adopted or merged."""
    rates, columns = {}, {}
    for name, kib in {"adopted, 300 KiB": 300, "adopted, 900 KiB": 900, "merged": 100}.items():
        with modelled_s3() as s3, fleet(arguments.binary, arguments.agent_flag) as cluster:
            writer = cluster.start("--put-budget=0", "--cache-size=0", *PROMPT)
            storage.create_topic(writer.broker, 1, {})
            asyncio.run(write_objects(writer.port, kib, arguments.size * 256 // kib))
            await_merged(writer.broker)
            was_merged = metrics(writer.broker)['virga_upkeep_written_bytes_total{job="merge"}'] > 0
            if was_merged != (name == "merged"):
                sys.exit(f"The partition that should be {name} is not.")
            writer.stop()
            rounds = [cold_rate(cluster, s3.url) for _ in range(arguments.rounds)]
        rates[name], columns[name] = median(rounds), {"MiB/s": report.spread(rounds, 0)}
    report.table(columns)
    merged = rates.pop("merged")
    for name, rate in rates.items():
        targets.at_least(f"a cold replay, {name}, to a merged one", rate / merged, 1)


def cold_rate(cluster: Fleet, s3: str) -> float:
    agent = cluster.start(*NO_UPKEEP, s3=s3)
    seconds, received = replay(agent, [0])
    agent.stop()
    return received / MIB / seconds


async def write_objects(port: int, kib: int, count: int) -> None:
    request = wire.produce(storage.TOPIC, [0], wire.batch(os.urandom(kib * 1024)))
    async with wire.connect(port) as connection:
        for _ in range(count):
            if not wire.accepted(storage.TOPIC, await connection.call(request)):
                sys.exit("Writing failed.")


def fill(agent: Agent, partitions: int, mebibytes: int) -> None:
    storage.create_topic(agent.broker, partitions, {})
    value, records = os.urandom(RECORD_BYTES), mebibytes * MIB // RECORD_BYTES
    storage.Writer(agent.broker).write((number % partitions, None, value) for number in range(records))


def settle(writer: Agent) -> None:
    await_merged(writer.broker)
    writer.stop()


def replay(agent: Agent, partitions: Sequence[int]) -> tuple[float, int]:
    """The seconds that it takes to read them to their ends, and the bytes."""
    with replayer(agent.port, partitions) as consumer:
        began = time.monotonic()
        consumer.finish()
        return time.monotonic() - began, consumer.received


@contextmanager
def reading(replays: Sequence[Replayer]) -> Iterator[None]:
    done = Event()

    def read(consumer: Replayer) -> None:
        while not done.is_set():
            if not consumer.offsets:
                sys.exit("A replay ran out of records; raise --size.")
            consumer.fetch()

    with ThreadPoolExecutor(len(replays)) as threads:
        running = [threads.submit(read, consumer) for consumer in replays]
        try:
            yield
        finally:
            done.set()
    for thread in running:
        thread.result()


PARTS = {"behind": behind, "slow": slow, "wide": wide, "cold": cold}
