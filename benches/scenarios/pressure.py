"""Weighs an agent while clients or the bucket misbehave, and times a real producer once they stop.

Each pressure gets a new cluster of one agent, whose memory caches are filled first.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import report
import wire
from brokers import Broker
from flags import positive
from fleet import fleet
from members import compiled_driver, write_to_each
from topics import create_topic
from units import MIB
from usage import memory
from wire import Connection

FULL, WIDE = "full", "wide"
FULL_PARTITIONS, WIDE_PARTITIONS = 16, 10_000
MEMORY_MIB = 512


@dataclass
class Tally:
    done: int = 0


class Pressure(NamedTuple):
    connections: int
    sender: Callable[[Connection, Tally], Awaitable[None]]
    """What each connection does until it is closed. Then it connects again."""
    tallies: str
    least: int
    """A lower tally means that the pressure was not felt."""
    stalls_bucket: bool = False


class Outcome(NamedTuple):
    tally: int
    peak_mib: float
    recovery_seconds: dict[str, float]


@cache
def large_batch() -> bytes:
    return wire.batch(os.urandom(1_000_000))


async def push(connection: Connection, tally: Tally) -> None:
    request = wire.produce(FULL, [0], large_batch())
    while True:
        await connection.send(request)
        tally.done += 1


async def poll(connection: Connection, tally: Tally) -> None:
    first = tally.done % (WIDE_PARTITIONS - 10)
    while True:
        await connection.call(wire.fetch(WIDE, range(first, first + 10), 0, MIB))
        tally.done += 1


def never_read(request: bytes) -> Callable[[Connection, Tally], Awaitable[None]]:
    async def sender(connection: Connection, tally: Tally) -> None:
        tally.done += 1
        while True:
            await connection.send(request * 4)
            await asyncio.sleep(5)

    return sender


async def trickle(connection: Connection, tally: Tally) -> None:
    """One in ten sends nearly all of its frame first."""
    tally.done += 1
    head_start = 99 if tally.done % 10 == 0 else 1
    await connection.send((100 * MIB).to_bytes(4) + wire.produce(FULL, [], b"")[4:])
    for _ in range(head_start):
        await connection.send(large_batch())
    while True:
        await connection.send(bytes(1024))
        await asyncio.sleep(1)


async def flood(connection: Connection, tally: Tally) -> None:
    while True:
        producer = int.from_bytes((await connection.call(wire.init_producer_id()))[6:14], signed=True)
        first = producer * 100 % WIDE_PARTITIONS
        reply = await connection.call(wire.produce(WIDE, range(first, first + 100), wire.batch(b"x", producer)))
        tally.done += wire.accepted(WIDE, reply)


PRESSURES = {
    "stalled-bucket": Pressure(200, push, "requests of 1 MB sent", 500, stalls_bucket=True),
    "connections": Pressure(5000, poll, "long polls answered", 5000),
    "unread-records": Pressure(1000, never_read(wire.fetch(FULL, range(16), 0, 50 * MIB)), "connections", 1000),
    "unread-metadata": Pressure(5000, never_read(wire.metadata_of_all()), "connections", 5000),
    "trickle": Pressure(1000, trickle, "frames of 100 MiB begun", 1000),
    "producer-ids": Pressure(200, flood, "producer states made", 1_000_000),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pressures", nargs="+", choices=PRESSURES, default=list(PRESSURES), help="which to apply")
    add("--seconds", type=positive, default=40, help="how long each lasts")
    add("--ratio-limit", type=float, default=1.25, help="fail if the agent holds this many times its --memory")
    add("--recovery-limit", type=float, default=5, help="fail if a producer then waits this many seconds")


def run(arguments: argparse.Namespace) -> None:
    compiled_driver()
    outcomes = {name: measure(PRESSURES[name], arguments) for name in arguments.pressures}
    print(f"\nOne agent with --memory {MEMORY_MIB}MiB, under each pressure for {arguments.seconds} s.\n")
    report.table({name: cells(PRESSURES[name], outcome) for name, outcome in outcomes.items()})
    for name, outcome in outcomes.items():
        if outcome.tally < PRESSURES[name].least:
            sys.exit(f"{name} was too weak to tell anything. Give it more --seconds.")
        if outcome.peak_mib > arguments.ratio_limit * MEMORY_MIB:
            sys.exit(f"Under {name}, the agent held more than {arguments.ratio_limit:g} times its budget.")
        for client, seconds in outcome.recovery_seconds.items():
            if seconds >= arguments.recovery_limit:
                sys.exit(f"After {name}, {client} waited {arguments.recovery_limit:g} s or more.")


def measure(pressure: Pressure, arguments: argparse.Namespace) -> Outcome:
    with fleet(arguments.binary, [f"--memory={MEMORY_MIB}MiB", *arguments.agent_flag]) as cluster:
        link, s3 = cluster.link_to(cluster.s3)
        agent = cluster.start(s3=s3 if pressure.stalls_bucket else "")
        create_topic(agent.broker, FULL, FULL_PARTITIONS)
        create_topic(agent.broker, WIDE, WIDE_PARTITIONS)
        asyncio.run(fill_caches(agent.port))
        link.cut()
        tally = asyncio.run(apply(pressure, agent.port, arguments.seconds))
        link.heal()
        ended = time.monotonic()
        with ThreadPoolExecutor() as beside:
            librdkafka = beside.submit(write_with_librdkafka, agent.broker)
            write_to_each(agent.broker, FULL, FULL_PARTITIONS)
            asyncio.run(read_back(agent.port, 1))
            recovery = {"franz-go": time.monotonic() - ended, "librdkafka": librdkafka.result() - ended}
        return Outcome(tally, memory(agent.process.pid), recovery)


def write_with_librdkafka(agent: Broker) -> float:
    """Gives the time of the acknowledgement."""
    kcat = [f"{os.environ['VIRGA_TOOLS']}/kcat/bin/kcat", "-b", agent.address, "-t", FULL, "-P", "-q"]
    # Without -E, kcat gives up when its only connection is closed.
    subprocess.run([*kcat, "-E", "-X", "enable.idempotence=true"], input=b"x", check=True)
    return time.monotonic()


async def fill_caches(port: int) -> None:
    async with wire.connect(port) as connection:
        for _ in range(16):
            reply = await connection.call(wire.produce(FULL, range(FULL_PARTITIONS), large_batch()))
            assert wire.accepted(FULL, reply) == FULL_PARTITIONS
    await read_back(port, 16)


async def read_back(port: int, offsets: int) -> None:
    async with wire.connect(port) as connection:
        await connection.call(wire.metadata_of_all())
        for offset in range(offsets):
            for partition in range(FULL_PARTITIONS):
                assert large_batch()[-1000:] in await connection.call(wire.fetch(FULL, [partition], offset, MIB))


async def apply(pressure: Pressure, port: int, seconds: int) -> int:
    tally = Tally()

    async def keep_sending() -> None:
        while True:
            with suppress(ConnectionError):
                async with wire.connect(port) as connection:
                    await pressure.sender(connection, tally)
            await asyncio.sleep(0.1)

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), asyncio.TaskGroup() as senders:
            for _ in range(pressure.connections):
                senders.create_task(keep_sending())
                # Connections that overflow the listener's backlog would wait a second or more.
                await asyncio.sleep(0.001)
    return tally.done


def cells(pressure: Pressure, outcome: Outcome) -> dict[str, str]:
    return {
        "applied": f"{outcome.tally:,} {pressure.tallies}",
        "peak memory, MiB": f"{outcome.peak_mib:.0f}",
        "times the budget": f"{outcome.peak_mib / MEMORY_MIB:.2f}",
        **{f"until {client} is served, s": f"{seconds:.1f}" for client, seconds in outcome.recovery_seconds.items()},
    }
